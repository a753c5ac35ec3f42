import re
import runpy

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
def test_two_pass_example_meets_recall_only_with_rescoring(capsys):
    runpy.run_path(str(ROOT / "examples" / "two_pass.py"))
    recalls = re.findall(r": recall@10 (0\.\d+|1\.0+)$", capsys.readouterr().out, re.MULTILINE)
    one_pass_recall, two_pass_recall = map(float, recalls)
    assert one_pass_recall < 0.98 <= two_pass_recall
