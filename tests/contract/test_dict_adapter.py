import pytest

from examples.dict_adapter import DictBackend
from slimvec.contract import AdapterContract
from tests.conftest import ROOT


class TestDictAdapter(AdapterContract):
    @pytest.fixture
    def location(self):
        return {"target": DictBackend()}


def test_example_adapter_has_fewer_than_100_lines():
    assert len((ROOT / "examples" / "dict_adapter.py").read_text().splitlines()) < 100
