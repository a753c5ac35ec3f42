"""`check`: audits the codes, and measures live recall and drift."""

from collections import deque
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import SyncAdapter
from slimvec.migration import drift
from slimvec.migration.options import ShrinkOptions
from slimvec.migration.shrink import run_shrink
from slimvec.model.arrays import Float32Array
from slimvec.model.progress import ProgressCallback
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Audit, Health
from slimvec.model.rows import Rows
from slimvec.model.search import SearchRequest
from slimvec.model.types import VectorsLike
from slimvec.model.validation import validate_vectors
from slimvec.model.version import Plan, Version
from slimvec.tuning.confidence import compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.ground_truth import compute_ground_truth
from slimvec.tuning.measurement import measure_recall
from slimvec.tuning.query_classification import classify_queries
from slimvec.tuning.query_sets import QuerySet
from slimvec.tuning.regions import find_low_recall_region

_SAMPLE_ROW_COUNT = 4000
_MAX_REAL_QUERIES = 2000
_MAX_SYNTHETIC_QUERIES = 500
_REGION_TOLERANCE = 0.05  # larger than verification's, so that a refit clears what check reports
_MIN_GROWTH_FOR_NEW_INDEX = 2


def check_health(
    adapter: Adapter, queries: VectorsLike | None, *, repair: bool, refit: bool, progress: ProgressCallback
) -> Health:
    """Inspect a collection. Repair or refit it where that is requested and needed."""
    vectors = None
    if queries is not None:
        vectors = validate_vectors(queries, dim=adapter.dim, metric=adapter.metric, role="query")
    health, version = _inspect_collection(adapter, vectors, repair=repair, progress=progress)
    if not refit or health.status != "drifted" or version is None or version.plan is None:
        return health
    target = RecallTarget(version.plan.target, version.plan.k, version.max_bytes)
    recipe = version.recipe if version.fixed_recipe else None
    report = run_shrink(adapter, ShrinkOptions(target=target, queries=vectors, recipe=recipe), progress)
    health, _ = _inspect_collection(adapter, vectors, repair=False, progress=progress)
    return replace(health, refit=report)


def _inspect_collection(
    adapter: Adapter, queries: Float32Array | None, *, repair: bool, progress: ProgressCallback
) -> tuple[Health, Version | None]:
    """Return the collection's health, and its active version."""
    progress("audit", 0, None)
    with adapter.lock() if repair else nullcontext():
        state = adapter.load_state()
        audits = [
            adapter.audit(version, repair=repair) for version in state.written if version.phase != "backfill"
        ]
    codes = sum(audits, Audit())
    has_invalid_codes = codes != Audit()
    health = Health("healthy", (), SyncAdapter(adapter).count(), codes, repaired=repair and has_invalid_codes)
    version = state.active
    if version is None:
        deque(adapter.scan(payloads=True), maxlen=0)  # raises FormatError for a corrupt row
        remedy = "run shrink to resume the unfinished one" if state.pending else "run shrink first"
        health = replace(health, status="not shrunk", reasons=(f"The collection is not shrunk; {remedy}.",))
    elif version.plan:
        sample = adapter.sample(_SAMPLE_ROW_COUNT, 0)
        if len(sample) > 2 * version.plan.k:
            health = _add_recall(health, adapter, version.plan, sample, queries, progress)
            health = _add_drift(health, adapter, version, version.plan, sample)
            health = replace(health, status="drifted" if health.reasons else "healthy")
    if has_invalid_codes and not repair:
        reason = f"Codes need repair: {codes.missing} missing, {codes.stale} stale, {codes.orphan} orphaned."
        health = replace(health, status="broken", reasons=(reason, *health.reasons))
    return health, version


def _add_recall(
    health: Health,
    adapter: Adapter,
    plan: Plan,
    sample: Rows,
    queries: Float32Array | None,
    progress: ProgressCallback,
) -> Health:
    """Return `health` with the live recall, and a reason if it is below the plan's target."""
    target = RecallTarget(plan.target, plan.k)
    dataset = TuningDataset.from_sample(sample, health.rows, adapter.metric, None, target)
    groups = classify_queries(
        queries, sample, adapter.scan(), adapter.metric, max_count=_MAX_REAL_QUERIES, seed=0
    )
    measured = len(groups.real) > 0
    if measured:
        main_queries = QuerySet.from_real_queries(groups.real)
    else:
        # A plan verified on real queries has no margin, so it need not serve the harder synthetic ones.
        main_queries = dataset.test_queries.take_first(0 if plan.measured else _MAX_SYNTHETIC_QUERIES)
    document_queries = dataset.document_queries or QuerySet.from_documents(sample)
    main_truth, document_truth, outlier_truth = compute_ground_truth(
        adapter.scan(),
        adapter.metric,
        [(main_queries, plan.k), (document_queries, plan.k), (dataset.outlier_queries, plan.k)],
        max_group_size=dataset.max_group_size,
        progress=progress,
        row_count=health.rows,
    )
    # An explicit shortlist lets the measurement add the excluded near copies to it, and no more.
    shortlist, effort = plan.compute_depth(plan.k, health.rows, filtered=False)
    search = SearchRequest(plan.k, shortlist=shortlist, effort=effort)
    truths = [main_truth] if measured else [main_truth, document_truth]
    recalls = min((measure_recall(adapter, truth, search) for truth in truths if truth), key=np.mean)
    recall, interval = float(recalls.mean()), compute_recall_interval(recalls, plan.k)
    region_target = plan.target if plan.worst_region_recall is None else plan.worst_region_recall
    reasons = []
    if interval[1] < plan.target:
        reasons.append(f"Recall@{plan.k} is {recall:.4f}, below the target of {plan.target}; refit.")
    elif region := find_low_recall_region(
        adapter, dataset, document_truth + outlier_truth, search, region_target - _REGION_TOLERANCE
    ):
        reasons.append(f"{region.describe_recall(plan.k)}, below the target of {plan.target}; refit.")
    return replace(
        health,
        reasons=tuple(reasons),
        target=plan.target,
        recall=recall,
        interval=interval,
        measured=measured,
    )


def _add_drift(health: Health, adapter: Adapter, version: Version, plan: Plan, sample: Rows) -> Health:
    """Return `health` with the drift of the rows, and a reason for each change that calls for a refit."""
    reasons, found = list(health.reasons), None
    if _has_outgrown_index(adapter, version, plan, health.rows):
        reasons.append(
            f"The collection grew from {plan.rows:,} rows, so a partitioned index is faster; refit."
        )
    if version.baseline is not None:
        new_row_fraction = max(0.0, 1 - plan.rows / health.rows)
        transform = adapter.load_transform(version)
        found = drift.assess_drift(transform, version.baseline, sample.vectors, new_row_fraction)
        if found.drifted:
            reasons.append(
                f"Newer rows differ: {found.above:.0%} exceed the fit's 95th-percentile reconstruction "
                f"error, and their mean has moved by {found.shift:.0%} of the standard deviation; refit."
            )
    return replace(health, reasons=tuple(reasons), drift=found)


def _has_outgrown_index(adapter: Adapter, version: Version, plan: Plan, row_count: int) -> bool:
    """Return whether the version is a plain scan only because the collection was small when it was built."""
    recipe = Recipe.parse(version.recipe)
    was_plain_scan = len(adapter.backend.efforts(recipe, plan.rows)) == 1
    has_index_now = len(adapter.backend.efforts(recipe, row_count)) > 1
    return was_plain_scan and has_index_now and row_count >= _MIN_GROWTH_FOR_NEW_INDEX * plan.rows
