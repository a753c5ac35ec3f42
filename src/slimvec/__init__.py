"""Vector search on compressed codes, with rescoring on the full vectors and a verified recall.

`open` and `open_async` return a collection, `fit` returns a standalone transform, and `tune` compares plans.
"""

from slimvec.api.async_collection import AsyncCollection, open_async
from slimvec.api.collection import Collection, open
from slimvec.api.operations import SearchOptions
from slimvec.compression.fitting import fit
from slimvec.compression.transform import Transform
from slimvec.errors import BackendError, Error, FormatError, InputError, RecallError, StateError
from slimvec.evaluation import TuneReport, tune
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.reports import Audit, Drift, Health, ShrinkReport, Size, Status
from slimvec.model.rows import Hit, Id, Payload, Row
from slimvec.model.types import IdsLike, PayloadsLike, Target, VectorLike, VectorsLike, Where
from slimvec.model.version import Plan, Version

__all__ = [
    "AsyncCollection",
    "Audit",
    "BackendError",
    "Collection",
    "Drift",
    "Error",
    "FormatError",
    "Health",
    "Hit",
    "Id",
    "IdsLike",
    "InputError",
    "Metric",
    "Payload",
    "PayloadsLike",
    "Plan",
    "ProgressCallback",
    "RecallError",
    "Row",
    "SearchOptions",
    "ShrinkReport",
    "Size",
    "StateError",
    "Status",
    "Target",
    "Transform",
    "TuneReport",
    "VectorLike",
    "VectorsLike",
    "Version",
    "Where",
    "fit",
    "open",
    "open_async",
    "tune",
]
