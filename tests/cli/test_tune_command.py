import shlex

import numpy as np
import pytest


@pytest.mark.slow
def test_tune_reads_files_and_writes_json_text_and_html(run_cli, sample, tmp_path):
    vectors, queries = sample.vectors[:3000], sample.queries[:300]
    np.save("docs.npy", vectors)
    np.save("queries.npy", queries)
    nearest_rows = (queries @ vectors.T).argmax(axis=1)
    (tmp_path / "qrels.txt").write_text(
        "".join(f"{query} 0 {row} 1\n" for query, row in enumerate(nearest_rows))
    )
    (tmp_path / "slices.tsv").write_text("query-id\tslice\n0\t[bold]\x1b[2J\n")
    command = (
        "tune docs.npy --queries queries.npy --qrels qrels.txt --slices slices.tsv "
        "--recipe truncate256 --recipe balanced64,int8"
    )
    report = run_cli(f"{command} --json --report out.html")
    assert report["baseline"]["ndcg"] == 1
    assert [candidate["recipe"] for candidate in report["candidates"]] == ["truncate256", "balanced64,int8"]
    for candidate in report["candidates"]:
        assert candidate["recall_one_pass"] < 0.98 < candidate["recall"]
        assert candidate["shortlist"] > 10
        assert candidate["ndcg_one_pass"] < candidate["ndcg"]
    assert report["verdict"] in (tmp_path / "out.html").read_text(encoding="utf-8")
    stdout = run_cli(command)
    assert report["verdict"] in stdout
    assert "[bold]" in stdout and "\x1b" not in stdout


@pytest.mark.parametrize("report_path", ["docs.npz", "missing/out.html"])
def test_invalid_report_path_is_rejected_before_sampling(run_cli, report_path):
    stderr = run_cli(f"tune docs.npz --report {report_path}", exit_code=1)
    assert "report" in stderr and "sample" not in stderr


def test_suggested_command_runs_as_printed(run_cli, tmp_path):
    source = (tmp_path / "docs.npz").rename(tmp_path / "it's $my docs.npz").name
    report = run_cli(["tune", source, "--recipe", "balanced16", "--metric", "dot", "--json"])
    program, *arguments = shlex.split(report["command"])
    shrink_report = run_cli([*arguments, "--json"])
    assert (program, shrink_report["switched"], shrink_report["recipe"]) == ("slimvec", True, "balanced16")
    assert run_cli(["status", "it's $my docs-store", "--json"])["metric"] == "dot"
