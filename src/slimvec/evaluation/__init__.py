"""`slimvec.tune`: measures and presents the plans that `slimvec.tuning` selects."""

from slimvec.evaluation.report import TuneReport
from slimvec.evaluation.tune import tune

__all__ = ["TuneReport", "tune"]
