"""Joins the tuning dataset's query splits with the user's query ids, relevance labels and slices."""

from dataclasses import dataclass

import numpy as np

from slimvec.evaluation.labeled_queries import Grades, UserQueries
from slimvec.model.arrays import BoolArray, Float32Array, Int64Array
from slimvec.model.rows import Id
from slimvec.tuning.confidence import can_verify_target
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.query_sets import QuerySet

_QUICK_VALIDATION_QUERY_COUNT = 200
_QUICK_TEST_QUERY_COUNT = 750
_QUICK_SAFETY_FACTOR = 4  # a quick run keeps at least this many times the queries that verification requires


@dataclass(frozen=True)
class EvaluationQuerySet:
    """Every query that is searched. The index arrays and the keys of `grades` are indices into `queries`."""

    queries: QuerySet
    ids: list[Id]  # a real query's id, or that of the row from which a synthetic query was derived
    validation_indices: Int64Array
    test_indices: Int64Array
    required_indices: Int64Array
    is_training_query: BoolArray  # such a query must be searched under a cross-fitted transform
    grades: dict[int, Grades]
    slices: dict[str, Int64Array]

    @classmethod
    def from_dataset(
        cls, dataset: TuningDataset, user_queries: UserQueries, *, quick: bool
    ) -> EvaluationQuerySet:
        """Take the dataset's splits, truncated if `quick`, then each other query with a label or a slice."""
        validation_queries, test_queries = dataset.validation_queries, dataset.test_queries
        if quick and _can_truncate_splits(dataset):
            validation_queries = validation_queries.take_first(_QUICK_VALIDATION_QUERY_COUNT)
            test_queries = test_queries.take_first(_QUICK_TEST_QUERY_COUNT)
        split_queries = validation_queries + test_queries + dataset.required_queries
        split_ends = np.cumsum([len(validation_queries), len(test_queries)])
        validation_indices, test_indices, required_indices = np.split(
            np.arange(len(split_queries)), split_ends
        )

        index_map = _locate_user_queries(split_queries, user_queries.vectors)
        sliced_indices = (indices.tolist() for indices in user_queries.slices.values())
        referenced_indices = set(user_queries.grades).union(*sliced_indices)
        extra_indices = sorted(referenced_indices - index_map.keys())
        index_map |= {user_index: index for index, user_index in enumerate(extra_indices, len(split_queries))}
        extra_vectors = user_queries.vectors[extra_indices]
        queries = split_queries + QuerySet.from_real_queries(extra_vectors)

        ids = [origin.ids[0] if origin.ids else index for index, origin in enumerate(queries.origins)]
        for user_index, index in index_map.items():
            ids[index] = user_queries.ids[user_index]
        is_training_query = np.zeros(len(queries), bool)
        is_training_query[len(split_queries) :] = find_training_queries(dataset, extra_vectors)
        return cls(
            queries=queries,
            ids=ids,
            validation_indices=validation_indices,
            test_indices=test_indices,
            required_indices=required_indices,
            is_training_query=is_training_query,
            grades={index_map[user_index]: grades for user_index, grades in user_queries.grades.items()},
            slices={
                name: np.array([index_map[user_index] for user_index in user_indices.tolist()])
                for name, user_indices in user_queries.slices.items()
            },
        )

    @classmethod
    def from_user_queries(cls, user_queries: UserQueries) -> EvaluationQuerySet:
        """Take the user's queries without splits, for exact search only."""
        no_indices = np.empty(0, np.int64)
        return cls(
            queries=QuerySet.from_real_queries(user_queries.vectors),
            ids=user_queries.ids,
            validation_indices=no_indices,
            test_indices=no_indices,
            required_indices=no_indices,
            is_training_query=np.zeros(len(user_queries.ids), bool),
            grades=user_queries.grades,
            slices=user_queries.slices,
        )

    def __len__(self) -> int:
        return len(self.queries)


def find_training_queries(dataset: TuningDataset, vectors: Float32Array) -> BoolArray:
    """Return which real queries (m, D) are in no held-out split of `dataset`, and so may be fitted: (m,)."""
    held_out = dataset.validation_queries + dataset.test_queries + dataset.required_queries
    held_out_keys = set(_compute_vector_keys(held_out.vectors))
    return np.array([key not in held_out_keys for key in _compute_vector_keys(vectors)], bool)


def _can_truncate_splits(dataset: TuningDataset) -> bool:
    target = dataset.target
    return len(dataset.test_queries) > _QUICK_TEST_QUERY_COUNT and can_verify_target(
        _QUICK_TEST_QUERY_COUNT // _QUICK_SAFETY_FACTOR, target.k, target.recall
    )


def _locate_user_queries(split_queries: QuerySet, user_vectors: Float32Array) -> dict[int, int]:
    """Map indices into `user_vectors` (m, D) to indices into `split_queries`, which has no ids or repeats."""
    keys = _compute_vector_keys(split_queries.vectors)
    unmatched = {key: index for index, key in enumerate(keys) if not split_queries.origins[index].ids}
    return {
        user_index: unmatched.pop(key)
        for user_index, key in enumerate(_compute_vector_keys(user_vectors))
        if key in unmatched
    }


def _compute_vector_keys(vectors: Float32Array) -> list[bytes]:
    return [vector.tobytes() for vector in vectors + np.float32(0)]  # adding 0 turns −0 into 0
