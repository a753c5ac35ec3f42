"""A collection's lifecycle state, which is stored in its database as JSON."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from slimvec.errors import FormatError, StateError, validate_format_version
from slimvec.model.search import FirstPass, SearchRequest
from slimvec.model.serialization import declare_json_keys, deserialize_object, serialize_object
from slimvec.model.version import Baseline, Plan, Version

STATE_FORMAT = 2
_VERSION_NAME_PATTERN = re.compile(r"v[0-9]+_[0-9a-f]{12}")

Step = Literal["shrink", "revert", "finalize", "unshrink"]


@declare_json_keys("active previous pending retired finalized serial step")
@dataclass(frozen=True)
class State:
    """The versions of a collection. The default is a collection that was never shrunk.

    Attributes:
        active: The version that serves searches.
        previous: The version that `revert` returns to.
        pending: The version that is being built.
        retired: Versions that are neither searched nor written, and will be dropped.
        finalized: Whether the original index has been dropped, or is being dropped.
        serial: The number in the name of the latest version.
        step: The lifecycle step that has started and not finished.
    """

    active: Version | None = None
    previous: Version | None = None
    pending: Version | None = None
    retired: tuple[Version, ...] = ()
    finalized: bool = False
    serial: int = 0
    step: Step | None = None

    @property
    def written(self) -> tuple[Version, ...]:
        """The versions for which every write must store a code."""
        return tuple(version for version in (self.active, self.previous, self.pending) if version)

    def first_pass(self, search: SearchRequest, rows: int, *, filtered: bool = False) -> FirstPass | None:
        """Return the first pass for `search` over about `rows` rows, or None if the search must be exact.

        `filtered` declares a restriction outside `search.where`, such as a row security policy.
        Raise `StateError` for `rescore=False` if there are no codes.
        """
        version = search.version or self.active
        if version is None and not search.rescore and not search.exact:
            raise StateError("rescore=False scores codes, and this collection has none; shrink it first")
        if version is None or search.exact:
            return None
        hit_count, plan = search.k + search.offset, version.plan
        is_verified = plan is not None and hit_count <= (plan.max_k or hit_count)
        if not is_verified and search.shortlist is None and search.rescore:
            return None
        if plan is None:
            shortlist, effort = hit_count, 0
        else:
            shortlist, effort = plan.compute_depth(
                hit_count, rows, filtered=filtered or search.where is not None
            )
        if search.shortlist is not None:
            # An index needs a higher effort to return more candidates.
            effort = math.ceil(effort * math.sqrt(max(1.0, search.shortlist / shortlist)))
            shortlist = search.shortlist
        candidate_count = max(hit_count, shortlist) if search.rescore else hit_count
        return FirstPass(version, candidate_count, search.effort or effort)

    def to_json(self) -> str:
        """Serialize the state in its stored format."""
        return json.dumps({"format": STATE_FORMAT, **serialize_object(self)})

    @classmethod
    def from_json(cls, text: str) -> State:
        """Deserialize the output of `to_json`. Raise `FormatError` if it is corrupt or has a later format."""
        try:
            data = json.loads(text)
            validate_format_version("the stored state", data.pop("format"), STATE_FORMAT)
            for key in ("active", "previous", "pending"):
                data[key] = data[key] and _deserialize_version(data[key])
            data["retired"] = tuple(map(_deserialize_version, data["retired"]))
            return deserialize_object(cls, data)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise FormatError(f"the stored state is corrupt: {error!r}") from error


def _deserialize_version(data: dict[str, Any]) -> Version:
    if not _VERSION_NAME_PATTERN.fullmatch(data["name"]):
        raise ValueError(f"{data['name']!r} is not a valid version name")
    plan, baseline = data["plan"], data["baseline"]
    if plan:
        k_factors = tuple(map(tuple, plan.get("k_factors", ())))
        plan = deserialize_object(Plan, {**plan, "k_factors": k_factors})
    if baseline:
        baseline = deserialize_object(Baseline, baseline)
    # Format 1 recorded neither the budget nor who chose the recipe. Keeping the recipe respects both.
    return deserialize_object(Version, {"fixed_recipe": True, **data, "plan": plan, "baseline": baseline})
