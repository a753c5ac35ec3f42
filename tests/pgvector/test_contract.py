import secrets

import pytest

from slimvec.contract import AdapterContract
from tests.state_machine import StateMachine


@pytest.fixture(scope="module")
def database(create_database):
    with create_database(schema='"Vector Types"') as created:  # off the search path, as on hosted services
        yield created


@pytest.fixture
def location(database):
    return {"target": database.url, "table": f"t{secrets.token_hex(4)}"}


class TestContract(AdapterContract):
    pass


class TestModel(StateMachine):
    pass
