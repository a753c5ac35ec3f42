"""Reads the user's queries, and matches relevance labels (qrels) and slices to them by id."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from slimvec import files
from slimvec.errors import InputError
from slimvec.evaluation.corpus import Corpus, SourceLike, create_source
from slimvec.filesystem import parse_path
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.rows import Id
from slimvec.model.types import IdsLike, PathLike
from slimvec.model.validation import validate_ids, validate_vectors

type Grades = dict[str, int]  # one query's relevance grade by document id
type QrelsLike = PathLike | Mapping[str, Mapping[str, int]] | Mapping[int, Mapping[int, int]]
type SlicesLike = PathLike | Mapping[str, IdsLike]


@dataclass(frozen=True)
class UserQueries:
    """The real queries that `tune` was given, of which there may be none."""

    ids: list[Id]
    vectors: Float32Array  # (m, D)
    grades: dict[int, Grades]  # by query index, for the labeled queries
    slices: dict[str, Int64Array]  # query indices by slice name
    warnings: list[str]


def read_user_queries(
    corpus: Corpus,
    queries: SourceLike | None,
    *,
    query_ids: IdsLike | None,
    qrels: QrelsLike | None,
    slices: SlicesLike | None,
) -> UserQueries:
    """Read and validate `queries`. Ids in `qrels` and `slices` are compared with theirs as strings."""
    ids: list[Id] = []
    batches = [np.empty((0, corpus.dim), np.float32)]
    if queries is not None:
        for batch in create_source(queries, ids=query_ids, role="queries").scan():
            ids += batch.ids
            batches.append(
                validate_vectors(
                    batch.vectors, dim=corpus.dim, metric=corpus.metric, ids=batch.ids, role="query"
                )
            )
    indices_by_id = {} if qrels is None and slices is None else _index_query_ids(ids)
    grades: dict[int, Grades] = {}
    slice_indices: dict[str, Int64Array] = {}
    warnings: list[str] = []
    if qrels is not None:
        grades_by_id = _read_qrels(qrels)
        warnings += _check_referenced_ids("qrels", grades_by_id, indices_by_id)
        for query_id, query_grades in grades_by_id.items():
            if query_id in indices_by_id:
                grades[indices_by_id[query_id]] = query_grades
    if slices is not None:
        ids_by_slice = _read_slices(slices)
        sliced_ids = [query_id for member_ids in ids_by_slice.values() for query_id in member_ids]
        warnings += _check_referenced_ids("slices", sliced_ids, indices_by_id)
        for name, member_ids in ids_by_slice.items():
            if indices := [indices_by_id[query_id] for query_id in member_ids if query_id in indices_by_id]:
                slice_indices[name] = np.unique(indices)
    return UserQueries(ids, np.concatenate(batches), grades, slice_indices, warnings)


def _index_query_ids(ids: list[Id]) -> dict[str, int]:
    """Map each id, as a string, to its index. Raise `InputError` if there is none or a duplicate."""
    if not ids:
        raise InputError("qrels and slices refer to queries, but there are none; pass queries too")
    indices_by_id: dict[str, int] = {}
    for index, query_id in enumerate(ids):
        if indices_by_id.setdefault(str(query_id), index) != index:
            raise InputError(f"query id {query_id!r:.80} appears more than once; query ids must be unique")
    return indices_by_id


def _check_referenced_ids(
    parameter: str, referenced_ids: Iterable[str], indices_by_id: Mapping[str, int]
) -> list[str]:
    """Return a warning if some of `referenced_ids` match no query. Raise `InputError` if none matches."""
    distinct_ids = list(dict.fromkeys(referenced_ids))
    unknown_count = sum(query_id not in indices_by_id for query_id in distinct_ids)
    if unknown_count == len(distinct_ids):
        raise InputError(
            f"no query id in {parameter} ({distinct_ids[:3]!r:.120}) is among the queries "
            f"({list(indices_by_id)[:3]!r:.120})"
        )
    if unknown_count:
        return [f"{unknown_count:,} queries in {parameter} have no vector, and were ignored."]
    return []


def _read_qrels(qrels: QrelsLike) -> dict[str, Grades]:
    if isinstance(qrels, str | os.PathLike):
        qrels = files.read_qrels(parse_path("qrels", qrels))
    try:
        return {
            str(query_id): {str(document_id): int(grade) for document_id, grade in grades.items()}
            for query_id, grades in qrels.items()
        }
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"qrels is {qrels!r:.60}; expected a path or {{query id: {{document id: grade}}}}"
        ) from error


def _read_slices(slices: SlicesLike) -> dict[str, list[str]]:
    if isinstance(slices, str | os.PathLike):
        slices = files.read_slices(parse_path("slices", slices))
    if not isinstance(slices, Mapping):
        raise InputError(f"slices is {slices!r:.60}; expected a path or {{name: [query ids]}}")
    return {str(name): [str(query_id) for query_id in validate_ids(ids)] for name, ids in slices.items()}
