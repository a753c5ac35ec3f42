"""Verifies a built version on the real index, before any search is switched to it."""

from dataclasses import replace
from typing import NamedTuple

from slimvec.adapter.protocols import Adapter
from slimvec.model.progress import ProgressCallback
from slimvec.model.version import Plan, Version
from slimvec.tuning.confidence import Z_SCORE_99, can_verify_target, compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.ground_truth import GroundTruth, compute_ground_truth
from slimvec.tuning.index_calibration import IndexCalibrator

_LARGER_KS = (10, 100, 1000)
_HITS_PER_LARGER_K = 5000
_MIN_QUERIES_PER_LARGER_K = 20
_STEP_COUNT = 4


class VerificationData(NamedTuple):
    """The ground truth of each query set that verification searches for."""

    validation: GroundTruth
    test: GroundTruth
    required: GroundTruth
    documents: GroundTruth
    outliers: GroundTruth
    by_larger_k: dict[int, GroundTruth]

    @classmethod
    def compute(
        cls, adapter: Adapter, dataset: TuningDataset, progress: ProgressCallback
    ) -> VerificationData:
        """Compute all of it in one scan."""
        k = dataset.target.k
        query_sets = (
            dataset.validation_queries,
            dataset.test_queries,
            dataset.required_queries,
            dataset.document_queries,
            dataset.outlier_queries,
        )
        requests = [(queries, k) for queries in query_sets]
        capped_ks = {min(larger_k, dataset.row_count // 2) for larger_k in _LARGER_KS}
        larger_ks = sorted(larger_k for larger_k in capped_ks if larger_k > k)
        for larger_k in larger_ks:
            count = max(_MIN_QUERIES_PER_LARGER_K, _HITS_PER_LARGER_K // larger_k)
            queries = dataset.test_queries.take_first(count)
            if not dataset.measured:
                queries = queries.take_first(count // 2) + dataset.document_queries.take_first(count // 2)
            requests.append((queries, larger_k))
        validation, test, required, documents, outliers, *larger = compute_ground_truth(
            adapter.scan(),
            adapter.metric,
            requests,
            max_group_size=dataset.max_group_size,
            progress=progress,
            row_count=dataset.row_count,
        )
        return cls(validation, test, required, documents, outliers, dict(zip(larger_ks, larger, strict=True)))


def verify_version(
    adapter: Adapter,
    version: Version,
    dataset: TuningDataset,
    data: VerificationData,
    expected_shortlist: int,
    max_shortlist: int,
    progress: ProgressCallback,
) -> tuple[Plan, list[str]]:
    """Return a verified plan for a built version, and warnings about what it does not serve.

    Raises:
        RecallError: No depth reaches the target, or none with a shortlist of at most `max_shortlist`.
    """
    target, calibrator = dataset.target, IndexCalibrator(adapter, version, dataset, max_shortlist)
    progress("verify", 0, _STEP_COUNT)
    depth = calibrator.select_initial_depth(data.validation, expected_shortlist)
    progress("verify", 1, _STEP_COUNT)
    depth, recalls, _ = calibrator.reach_target(data.test, depth, z_score=Z_SCORE_99)
    calibrator.check_speed(calibrator.apply_margin(depth))
    filter_factor = calibrator.measure_filter_factor(depth)
    progress("verify", 2, _STEP_COUNT)
    depth, region = calibrator.cover_regions(data.documents + data.outliers, depth)
    progress("verify", 3, _STEP_COUNT)
    k_scaling = calibrator.measure_k_scaling(data.by_larger_k, depth)
    depth = calibrator.apply_margin(depth)
    if not dataset.measured:
        # Where neighbors are dense, a document is a harder query than a synthetic one.
        z_score = Z_SCORE_99 if can_verify_target(len(data.documents), target.k, target.recall) else 0.0
        depth, document_recalls, _ = calibrator.reach_target(data.documents, depth, z_score=z_score)
        if z_score:
            recalls = min(
                recalls, document_recalls, key=lambda values: compute_recall_interval(values, target.k)
            )
    if data.required:
        depth = calibrator.reach_target(data.required, depth).depth
    if target.k > 1:
        depth = calibrator.reach_target(data.test, depth, k=1).depth
    calibrator.check_speed(depth)
    progress("verify", _STEP_COUNT, _STEP_COUNT)

    warnings = []
    if region:
        region = replace(
            region, recall=float(calibrator.measure_recall(region.truth, depth, target.k).mean())
        )
        reason = (
            "The plan is tuned to the given queries"
            if dataset.measured
            else "No plan faster than exact search reaches the target there"
        )
        warnings.append(
            f"{region.describe_recall(target.k)}. {reason}; search that region with exact=True or "
            "store it in a separate collection."
        )
    if k_scaling.max_k:
        warnings.append(
            f"Searches for more than {k_scaling.max_k:,} hits are exact, as the index misses the target."
        )
    plan = Plan(
        shortlist=depth.shortlist,
        effort=depth.effort,
        filter_factor=filter_factor,
        rows=dataset.row_count,
        k=target.k,
        target=target.recall,
        recall=float(recalls.mean()),
        lower_bound=compute_recall_interval(recalls, target.k)[0],
        measured=dataset.measured,
        probes=len(recalls),
        k_factors=k_scaling.factors,
        max_k=k_scaling.max_k,
        worst_region_recall=min(region.recall, target.recall) if region else None,
    )
    return plan, warnings
