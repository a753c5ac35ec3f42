"""The names that the docs of release 0.1.0 show. Never remove one, or regenerate protocols-0.1.0.json."""

import inspect
import json
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

import pytest

import slimvec
import slimvec.adapter
from slimvec.contract import AdapterContract
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from tests.command_line import collect_flags

RELEASED_PROTOCOLS = json.loads(Path(__file__).with_name("protocols-0.1.0.json").read_text())

# Import path: (the leading positional parameters in order, further keyword parameters).
RELEASED_SIGNATURES = {
    "slimvec:fit": ("vectors recipe", "metric queries seed"),
    "slimvec:tune": (
        "vectors queries recall",
        "k max_bytes recipes backend qrels slices transform compare compare_queries thorough ids query_ids",
    ),
    "slimvec:Collection.shrink": (
        "self recall",
        "queries recipe transform k max_bytes dry_run workers rows_per_second seed progress",
    ),
    "slimvec:Collection.check": ("self", "queries repair refit progress"),
    "slimvec:Collection.finalize": ("self", "force"),
    "slimvec:Collection.export": ("self path", ""),
    "slimvec:Transform.save": ("self path", ""),
    "slimvec:Transform.load": ("path", ""),
    "slimvec:Transform.from_pca": ("pca", "metric"),
    "slimvec:TuneReport.save": ("self path", ""),
    "slimvec.sklearn:Shrinker": ("recipe", ""),
    "slimvec.files:open_file": ("", "id_column vector_column"),
    "slimvec.files:read_qrels": ("path", ""),
    "slimvec.files:read_slices": ("path", ""),
    **{
        f"slimvec:{class_name}.{method_name}": (f"self {positional}", "")
        for class_name in ("Collection", "AsyncCollection")
        for method_name, positional in {
            "upsert": "ids vectors payloads",
            "get": "ids",
            "delete": "ids",
            "search": "query k",
            "search_batch": "queries k",
        }.items()
    },
}
RELEASED_IMPORT_PATHS = [
    "slimvec:open",
    "slimvec:open_async",
    "slimvec:AsyncCollection.count",
    "slimvec:Transform.documents",
    "slimvec:Transform.queries",
    "slimvec:TuneReport.to_dict",
    "slimvec.files:export",
    "slimvec.sklearn:Shrinker.transform_queries",
    "slimvec_pgvector:register",
    "slimvec_pgvector:rewrite",
    "slimvec_qdrant:QdrantClient",
    "slimvec_qdrant:AsyncQdrantClient",
    "slimvec_qdrant.haystack:QdrantDocumentStore",
    # What `slimvec.adapter` defined, and what the docstrings of its protocols name.
    "slimvec.adapter:Audit",
    "slimvec.adapter:Size",
    "slimvec.adapter:Rows",
    "slimvec.adapter:State.written",
    "slimvec.adapter:State.first_pass",
    "slimvec.adapter:Version.cursor",
]
LOCATION_FLAGS = "--table --collection --vector --json"
RELEASED_FLAGS = {
    "shrink": "--to --recall --k --queries --recipe --max-bytes --dry-run --rows-per-second --workers "
    "--id-column --vector-column",
    "tune": "--queries --qrels --slices --recipe --report --recall --k --max-bytes --backend --transform "
    "--compare --compare-queries --thorough --id-column --vector-column",
    "search": "--queries --k --where --exact",
    "check": "--queries --repair --refit",
    "export": "--to",
    "status": "",
    "revert": "",
    "finalize": "--force",
    "unshrink": "",
}


def list_missing_attributes(value, names):
    return [name for name in names.split() if not hasattr(value, name)]


def list_parameters(function, *kinds):
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind in kinds]


def assert_accepts_parameters(function, positional_names, keyword_names):
    positional = list_parameters(function, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    keyword_only = list_parameters(function, inspect.Parameter.KEYWORD_ONLY)
    assert positional[: len(positional_names)] == positional_names
    assert set(keyword_names) <= {*positional, *keyword_only}


@pytest.mark.parametrize("import_path", RELEASED_IMPORT_PATHS)
def test_import_path_resolves(import_path):
    resolve_name(import_path)


@pytest.mark.parametrize("import_path", RELEASED_SIGNATURES)
def test_function_accepts_released_parameters(import_path):
    positional_names, keyword_names = RELEASED_SIGNATURES[import_path]
    assert_accepts_parameters(resolve_name(import_path), positional_names.split(), keyword_names.split())


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_command_accepts_released_flags(command):
    assert set(f"{RELEASED_FLAGS[command]} {LOCATION_FLAGS}".split()) <= collect_flags()[command]


@pytest.mark.parametrize("name", ["InputError", "StateError", "RecallError", "FormatError", "BackendError"])
def test_exception_derives_from_error(name):
    assert issubclass(getattr(slimvec, name), slimvec.Error)


def test_input_error_is_value_error():
    assert issubclass(slimvec.InputError, ValueError)


def test_hit_and_row_keep_their_fields():
    assert slimvec.Hit._fields == ("id", "score", "payload")
    assert slimvec.Row._fields == ("id", "vector", "payload")


def test_search_accepts_released_options():
    vectors = create_embeddings(20)
    with slimvec.open(":memory:", dim=DIMENSION, metric="cosine", text_field="text") as collection:
        collection.upsert(range(20), vectors, [{"text": f"word{index}"} for index in range(20)])
        options = {"where": {"$id": [3]}, "offset": 0, "shortlist": 10, "exact": False, "rescore": True}
        assert [hit.id for hit in collection.search(vectors[3], threshold=0.9, **options)] == [3]
        assert [hit.id for hit in collection.search_batch(vectors[:1], text=["word3"], **options)[0]] == [3]


def test_reports_have_released_attributes():
    with slimvec.open(":memory:", dim=DIMENSION) as collection:
        collection.upsert(range(600), create_embeddings(600))
        report = collection.shrink(recipe="balanced16")
        health = collection.check()
        statuses = [collection.status(), collection.revert()]
        collection.shrink(recipe="balanced16")
        statuses += [collection.finalize(), collection.unshrink()]
    report_names = "switched verdict recipe code_bytes shortlist effort recall lower_bound measured skipped"
    assert list_missing_attributes(report, f"{report_names} notes to_dict") == []
    for size in (report.before, report.after):
        assert list_missing_attributes(size, "ram disk") == []
    assert list_missing_attributes(health, "status reasons recall interval drift codes refit to_dict") == []
    for status in statuses:
        status_names = "rows shrunk finalized active previous pending sizes to_dict"
        assert list_missing_attributes(status, status_names) == []


@pytest.mark.parametrize("class_name", RELEASED_PROTOCOLS)
def test_protocol_keeps_released_members(class_name):
    protocol, released = getattr(slimvec.adapter, class_name), RELEASED_PROTOCOLS[class_name]
    declared_attributes = {name for base in protocol.__mro__ for name in inspect.get_annotations(base)}
    assert set(released["attributes"]) <= declared_attributes
    for name, signature in released["methods"].items():
        method = getattr(protocol, name)
        assert_accepts_parameters(method, signature["positional"], signature["keyword_only"])
        assert inspect.iscoroutinefunction(method) == signature["is_async"], name


@pytest.mark.parametrize("class_name", RELEASED_PROTOCOLS)
def test_protocol_adds_no_abstract_method(class_name):
    methods = RELEASED_PROTOCOLS[class_name]["methods"]
    released_abstract = {name for name, signature in methods.items() if signature["is_abstract"]}
    assert getattr(slimvec.adapter, class_name).__abstractmethods__ <= released_abstract


def test_backends_are_registered_in_entry_point_group():
    assert {"embedded", "pgvector", "qdrant"} <= entry_points(group="slimvec.adapters").names


def test_contract_requires_only_location_fixture():
    required_fixtures = set()
    for name, member in inspect.getmembers(AdapterContract, callable):
        if name.startswith("_"):
            continue
        marks = [mark for mark in getattr(member, "pytestmark", ()) if mark.name == "parametrize"]
        parametrized = {name for mark in marks for name in parse_parameter_names(mark.args[0])}
        required_fixtures |= set(inspect.signature(member).parameters) - parametrized
    provided_fixtures = {"self", "tmp_path", "monkeypatch", *dir(AdapterContract)}
    assert required_fixtures - provided_fixtures == {"location"}


def parse_parameter_names(names):
    return names.replace(",", " ").split() if isinstance(names, str) else names
