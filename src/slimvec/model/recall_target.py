"""The recall and the RAM budget that a plan must meet."""

import numbers
from dataclasses import dataclass

from slimvec.errors import InputError
from slimvec.model import limits

_MIN_RECALL = 0.5
_MAX_RECALL = 0.999
_MAX_K = 1000
_MAX_SEED = 2**31 - 1
_MAX_BYTES_PER_VECTOR = 2**31
_SELECTION_MISS_FRACTION = 0.7  # of the allowed misses; the rest is the margin for the confidence bound


@dataclass(frozen=True)
class RecallTarget:
    """Reach `recall` at `k`, in at most `max_bytes` of RAM per vector if that is given."""

    recall: float = 0.98
    k: int = 10
    max_bytes: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.recall, numbers.Real) or not _MIN_RECALL <= float(self.recall) <= _MAX_RECALL:
            raise InputError(
                f"recall is {self.recall!r:.60}; expected a number from {_MIN_RECALL} to {_MAX_RECALL} "
                "(for a recall of 1, search with exact=True)"
            )
        object.__setattr__(self, "recall", float(self.recall))
        object.__setattr__(self, "k", limits.validate_integer("k", self.k, 1, _MAX_K))
        limits.validate_integer("seed", self.seed, 0, _MAX_SEED)
        if self.max_bytes is not None:
            limits.validate_integer("max_bytes", self.max_bytes, 1, _MAX_BYTES_PER_VECTOR)

    @property
    def selection_recall(self) -> float:
        """The recall for which to select a search depth, so that its lower bound meets the target."""
        return 1 - _SELECTION_MISS_FRACTION * (1 - self.recall)
