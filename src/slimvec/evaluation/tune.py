"""`slimvec.tune`: validates its arguments, opens the inputs and builds the report."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from slimvec.adapter import registry
from slimvec.adapter.protocols import Backend
from slimvec.adapter.waiting import WaitPolicy, use_wait_policy
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.evaluation.comparison import compare_models, evaluate_other_model
from slimvec.evaluation.corpus import Corpus, CorpusLike, open_corpus
from slimvec.evaluation.labeled_queries import QrelsLike, SlicesLike, UserQueries, read_user_queries
from slimvec.evaluation.report import TuneReport
from slimvec.evaluation.report_builder import build_report
from slimvec.evaluation.shrink_command import build_shrink_command
from slimvec.model.progress import ProgressCallback, ignore_progress
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.types import IdsLike, PathLike, VectorsLike
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.query_sets import QuerySet
from slimvec.tuning.selection import validate_choice

_MAX_RECIPE_COUNT = 200
_MIN_ROWS_FACTOR = 3  # times k


def tune(
    vectors: CorpusLike,
    queries: VectorsLike | PathLike | None = None,
    recall: float = 0.98,
    *,
    k: int = 10,
    metric: str | None = None,
    backend: str | None = None,
    recipes: Sequence[str] | str | None = None,
    transform: Transform | None = None,
    max_bytes: int | None = None,
    ids: IdsLike | None = None,
    query_ids: IdsLike | None = None,
    qrels: QrelsLike | None = None,
    slices: SlicesLike | None = None,
    compare: CorpusLike | None = None,
    compare_queries: VectorsLike | PathLike | None = None,
    thorough: bool = False,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> TuneReport:
    """Compare recipes by recall, size and cost, and recommend the plan that `shrink` would build.

    The source is only read, and its rows are streamed.

    Args:
        vectors: An (n, D) array, a vector file, a store directory or an open collection.
        queries: Real queries, as an (m, D) array or a vector file. With a few hundred, recall is measured.
            Without them it is estimated from the documents, with a margin.
        recall: The target recall@k against exact search, from 0.5 to 0.999.
        k: The number of hits per search.
        metric: "cosine", "dot" or "l2". Defaults to the source's own metric, or else "cosine".
        backend: The backend to plan for: "embedded", "pgvector" or "qdrant". Defaults to the source's own
            backend, or else "embedded".
        recipes: Evaluate only these recipes, such as "balanced384,q2". At most 200.
        transform: Evaluate this fitted transform, and its recipe fitted to `vectors` for comparison.
        max_bytes: A RAM budget in bytes per vector. The fastest plan within it is recommended.
        ids: The n ids of an array's rows. Defaults to their indices.
        query_ids: The m ids of an array of queries. Defaults to their indices.
        qrels: Relevance labels, as a BEIR or TREC file or `{query id: {document id: grade}}`. They add nDCG,
            recall, MRR and mAP to the report.
        slices: Subsets of the queries to report separately, as a file with the columns query id and slice
            name, or `{name: [query ids]}`.
        compare: Another model's vectors of the same corpus. Requires `compare_queries` and `qrels`.
        compare_queries: That model's vectors of the same queries.
        thorough: Measure every recipe, and time the finalists, on all rows.
        seed: The random seed for sampling and fitting.
        progress: Called with (step name, completed count, total count or None).

    Returns:
        The report. Its `recommended` is None if no plan reaches `recall`, or none is worth building.

    Raises:
        InputError: An argument or a file is invalid, or there are too few rows.
        RecallError: No plan fits in `max_bytes`.
        BackendError: The source or the temporary directory failed.
    """
    target = RecallTarget(recall=recall, k=k, max_bytes=max_bytes, seed=seed)
    if (compare is None) != (compare_queries is None) or (compare is not None and qrels is None):
        raise InputError("a comparison needs compare, compare_queries and qrels together")
    # Under a wait policy, a full count is exempt from the application's statement timeout.
    with use_wait_policy(WaitPolicy(progress=progress)), ExitStack() as stack:
        corpus = stack.enter_context(open_corpus(vectors, ids=ids, metric=metric))
        target_backend = corpus.get_default_backend() if backend is None else registry.load_backend(backend)
        user_choices = _validate_user_choices(corpus, target_backend, recipes, transform)
        user_queries = read_user_queries(corpus, queries, query_ids=query_ids, qrels=qrels, slices=slices)
        dataset = _create_dataset(corpus, user_queries, target, progress)
        extra_recipes = []
        if compare is not None:
            # The other model's arrays share this model's ids. Its files have their own.
            other_ids = ids if _is_array(compare) else None
            other_query_ids = query_ids if _is_array(compare_queries) else None
            other_corpus = stack.enter_context(open_corpus(compare, ids=other_ids, metric=metric))
            other_queries = read_user_queries(
                other_corpus, compare_queries, query_ids=other_query_ids, qrels=qrels, slices=None
            )
            other_metrics = evaluate_other_model(other_corpus, other_queries, dataset, user_queries, progress)
            if other_corpus.dim < corpus.dim:
                extra_recipes.append(Recipe("balanced", other_corpus.dim))
        report = build_report(
            corpus,
            target_backend,
            dataset,
            user_queries,
            user_choices=user_choices,
            extra_recipes=extra_recipes,
            thorough=thorough,
            progress=progress,
        )
        if compare is not None:
            comparison = compare_models(report.detailed, other_corpus, other_metrics, target.k)
            report = replace(report, comparison=comparison)
    if not isinstance(vectors, str | os.PathLike):
        return report
    query_path = os.fspath(queries) if isinstance(queries, str | os.PathLike) else None
    shrink_options = {"queries": query_path, "metric": metric, "max_bytes": max_bytes, "seed": seed or None}
    return replace(report, command=build_shrink_command(report, os.fspath(vectors), shrink_options))


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") or isinstance(value, list)


def _validate_user_choices(
    corpus: Corpus, backend: Backend, recipes: Sequence[str] | str | None, transform: Transform | None
) -> list[Recipe | Transform]:
    """Return the distinct parsed `recipes`, then `transform`."""
    recipe_names = [recipes] if isinstance(recipes, str) else list(recipes or ())
    if len(recipe_names) > _MAX_RECIPE_COUNT:
        raise InputError(f"recipes has {len(recipe_names):,} entries; the limit is {_MAX_RECIPE_COUNT}")
    choices = [validate_choice(backend, corpus.dim, corpus.metric, name, None) for name in recipe_names]
    choices.append(validate_choice(backend, corpus.dim, corpus.metric, None, transform))
    return list(dict.fromkeys(choice for choice in choices if choice is not None))


def _create_dataset(
    corpus: Corpus, user_queries: UserQueries, target: RecallTarget, progress: ProgressCallback
) -> TuningDataset:
    """Sample `corpus`, and split the sample and the queries as `shrink` does."""
    sample, row_count = corpus.draw_sample(target.seed, progress)
    if len(sample) <= (min_rows := _MIN_ROWS_FACTOR * target.k):
        raise InputError(f"got {len(sample):,} rows; tuning for k={target.k} needs more than {min_rows:,}")
    query_vectors = user_queries.vectors if user_queries.ids else None
    dataset = TuningDataset.from_sample(
        sample, row_count, corpus.metric, query_vectors, target, corpus.scan_rows
    )
    if len(dataset.validation_queries):
        return dataset
    if query_vectors is None:
        raise InputError(
            f"got {row_count:,} rows, too few to derive synthetic queries from; pass queries, or 256 rows"
        )
    # There are too few rows and queries to split. No plan can be verified, so all queries measure recall.
    real_queries = QuerySet.from_real_queries(query_vectors)
    dataset = TuningDataset.from_sample(sample, row_count, corpus.metric, None, target)
    return replace(dataset, validation_queries=real_queries, test_queries=real_queries, measured=True)
