"""Keyword search with PostgreSQL's full-text search."""

import hashlib
import logging
import re
import unicodedata

from psycopg.sql import Composable, Identifier

from slimvec.adapter import Filter, Hit
from slimvec.errors import BackendError
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import BoundStatement, Database
from slimvec_pgvector.query.filters import locate_field, translate_filter
from slimvec_pgvector.query.parameters import ParameterList
from slimvec_pgvector.query.payloads import get_payload_codec
from slimvec_pgvector.sql import compose_fragment, join_list

logger = logging.getLogger("slimvec")

_MAX_PARSED_CHARACTERS = 200_000  # keeps any text within the size limit of a tsvector


async def prepare_text_field(database: Database, table: Table, field: str) -> None:
    """Validate `field`, and add an indexed tsvector column for it to a table that slimvec created."""
    locate_field(field, table)
    column_name = _get_tsvector_column_name(field)
    if database.read_only or not table.is_managed or column_name in table.columns:
        return
    statement = table.compose_statement(
        "add_tsvector_column",
        column_name=Identifier(column_name),
        index_name=Identifier(f"slimvec_{table.description['oid']}_{column_name}"),
        tsvector=_build_json_tsvector(Identifier("payload"), field),
    )
    try:
        await database.execute_transaction([BoundStatement(statement)], maintenance=True)
    except BackendError as error:  # A role that cannot alter the table can search without the index.
        logger.warning("could not index the text field %r: %s", field, error)


async def search_keywords(
    database: Database, table: Table, *, field: str, text: str, k: int, where: Filter | None
) -> list[Hit]:
    """Return the best `k` rows whose `field` contains any word of `text`."""
    codec = get_payload_codec(table)
    params = ParameterList([_expand_query(table, text)])
    query = table.compose_statement(
        "search_text",
        condition=translate_filter(where, table, params),
        tsvector=_build_tsvector(table, field),
        payload=codec.expression,
        k=k,
    )
    rows = await database.fetch_rows(query, params)
    return [
        Hit(table.key.decode_id(tuple(key)), score, codec.decode_payload(payload))
        for *key, score, payload in rows
    ]


def _build_tsvector(table: Table, field: str) -> Composable:
    column, path = locate_field(field, table)
    if table.is_managed and (stored_column := table.columns.get(_get_tsvector_column_name(field))):
        return stored_column.build_reference()
    if column.type_name == "tsvector":
        return column.build_reference()
    if path is None:  # This form matches the usual expression index.
        return compose_fragment(t"to_tsvector('english', {column.build_reference()}::text)")
    return _build_json_tsvector(compose_fragment(t"to_jsonb({column.build_reference()})"), path)


def _build_json_tsvector(document: Composable, path: str) -> Composable:
    segments = join_list(path.split("."))
    text = compose_fragment(
        t"coalesce({document} ->> {path}, jsonb_extract_path_text({document}, {segments}))"
    )
    return compose_fragment(t"to_tsvector('english', left({text}, {_MAX_PARSED_CHARACTERS}))")


def _get_tsvector_column_name(field: str) -> str:
    return f"words_{hashlib.sha256(field.encode()).hexdigest()[:8]}"


def _expand_query(table: Table, text: str) -> str:
    """Return `text` with the other spellings under which its words may be stored.

    PostgreSQL's parser does not normalize Unicode, and under the C locale it folds only ASCII case.
    Expanding the query, rather than normalizing the documents, keeps existing text indexes usable.
    """
    text = text.replace("\0", " ").encode(errors="replace").decode()
    if table.description["encoding"] != "UTF8":
        return text
    composed = unicodedata.normalize("NFC", text)
    lowercase = composed.replace("İ", "i").lower()
    cases = (composed, lowercase, lowercase.title(), lowercase.upper(), re.sub(r"\bi", "İ", lowercase))
    forms = (unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD"))
    return " ".join(dict.fromkeys((text, *forms)))
