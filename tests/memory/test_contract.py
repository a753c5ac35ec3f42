import pytest

from slimvec.contract import AdapterContract
from tests.state_machine import StateMachine


class TestEmbedded(AdapterContract, StateMachine):
    @pytest.fixture
    def location(self, tmp_path):
        return {"target": tmp_path / "store"}
