"""The pytest suite that every adapter must pass. Subclass `AdapterContract` and define one fixture:

class TestMyAdapter(AdapterContract):
    @pytest.fixture
    def location(self):
        return {"target": "mydb://localhost", "collection": generate_unique_name()}

`location` is the arguments of `slimvec.open` for a collection that does not exist yet.
"""

import pkgutil

import pytest

# pytest reports the operands of a failed assertion only in modules registered before their import.
pytest.register_assert_rewrite(*(module.name for module in pkgutil.iter_modules(__path__, f"{__name__}.")))

from slimvec.contract.fork import ForkContract  # noqa: E402
from slimvec.contract.lifecycle import LifecycleContract  # noqa: E402
from slimvec.contract.paging import PagingContract  # noqa: E402
from slimvec.contract.rows import RowsContract  # noqa: E402
from slimvec.contract.search import SearchContract  # noqa: E402
from slimvec.contract.values import ValuesContract  # noqa: E402


class AdapterContract(
    RowsContract, SearchContract, ValuesContract, PagingContract, ForkContract, LifecycleContract
):
    """All contract tests. A subclass defines the `location` fixture."""
