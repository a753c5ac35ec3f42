"""The adapter contract and the state machine, on Qdrant."""

import pytest

from slimvec.contract import AdapterContract
from tests.qdrant.helpers import run_on
from tests.state_machine import StateMachine


@pytest.fixture
def location(qdrant):
    return {
        "target": qdrant.client_options["url"] if qdrant.client_options else qdrant.plain_client,
        "collection": qdrant.name,
    }


@run_on("engine", "rest")
class TestContract(AdapterContract):
    pass


@run_on("engine", "rest")
class TestStateMachine(StateMachine):
    pass
