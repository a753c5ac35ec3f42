"""The SQL for a filter selects the rows that `matches_filter` does."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slimvec
from slimvec.model.filters import matches_filter, parse_filter

SCALARS = [
    0,
    1,
    1.0,
    -2,
    2.5,
    0.1,
    2**62,
    True,
    False,
    "",
    "a",
    "B",
    "é",
    "1",
    "it's \"$%s\\",
    "\U0001f600",
    None,
]
KEYS = ["a", "b", "a.b", "q\"'$"]


def create_filter_strategy(fields):
    scalars = st.sampled_from(SCALARS)
    bounds = scalars.filter(lambda value: value is not None and not isinstance(value, bool))
    operators = st.one_of(
        st.dictionaries(st.sampled_from(["$eq", "$ne"]), scalars, min_size=1, max_size=1),
        st.dictionaries(st.sampled_from(["$lt", "$lte", "$gt", "$gte"]), bounds, min_size=1, max_size=2),
        st.dictionaries(
            st.sampled_from(["$in", "$nin"]), st.lists(scalars, max_size=4), min_size=1, max_size=1
        ),
        st.lists(scalars, max_size=3).map(lambda values: {"$in": [*values, *range(100, 120)]}),
    )
    leaves = st.dictionaries(
        st.sampled_from(fields), operators, min_size=1, max_size=2
    ) | st.fixed_dictionaries({"$id": st.lists(st.integers(0, 90) | st.just("7"), max_size=30)})
    return st.recursive(
        leaves,
        lambda inner: (
            st.fixed_dictionaries({"$not": inner})
            | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3), min_size=1)
        ),
        max_leaves=4,
    )


def generate_json_value(generator, depth=0):
    value_kind = generator.integers(3 if depth < 3 else 1) if depth else 2
    if value_kind == 1:
        return [generate_json_value(generator, depth + 1) for _ in range(generator.integers(3))]
    if value_kind == 2:
        return {key: generate_json_value(generator, depth + 1) for key in KEYS if generator.random() < 0.6}
    return SCALARS[generator.integers(len(SCALARS))]


@pytest.fixture(scope="module")
def tables(create_database):
    generator = np.random.default_rng(0)
    columns = {
        "n int": [0, 1, -2],
        "d numeric": [1, 2.5, 0.1],
        "f float8": [1, 2.5, 0.1],
        "s text": ["", "a", "B", "é", "1"],
        "flag boolean": [True, False],
        "tags text[]": [[], ["a"], ["B", "é", None]],
        "meta jsonb": [generate_json_value(generator) for _ in range(40)],
    }
    column_payloads = [
        {
            name.split()[0]: [*values, None][generator.integers(len(values) + 1)]
            for name, values in columns.items()
        }
        for _ in range(80)
    ]
    with create_database() as db:
        db.execute(f"CREATE TABLE own (id int PRIMARY KEY, embedding vector(2), {', '.join(columns)})")
        with db.open("made", dim=2) as managed, db.open("own") as existing:
            collections = {
                "managed": (managed, [generate_json_value(generator) for _ in range(80)]),
                "existing": (existing, column_payloads),
            }
            for docs, payloads in collections.values():
                docs.upsert(range(80), generator.normal(size=(80, 2)), payloads)
                assert [row.payload for row in docs.get(range(80))] == payloads
            yield collections


def matches_reference(docs, payloads, where):
    expected_ids = {
        key
        for key, payload in enumerate(payloads)
        if parse_filter(where) is None or matches_filter(parse_filter(where), key, payload)
    }
    return {hit.id for hit in docs.search([1, 0], 100, where=where)} == expected_ids


@settings(max_examples=300)
@given(create_filter_strategy([*KEYS, "a.a", "b.a.b", "a.b.a", "absent"]))
@pytest.mark.slow
def test_json_filters_match_reference(tables, where):
    assert matches_reference(*tables["managed"], where)


@settings(max_examples=300)
@given(create_filter_strategy(["n", "d", "f", "s", "flag", "tags", "meta", "meta.a", "meta.a.b", "s.x"]))
@pytest.mark.slow
def test_column_filters_match_reference(tables, where):
    assert matches_reference(*tables["existing"], where)


def test_time_columns_compare_as_times_and_unknown_field_is_rejected(db):
    db.execute("CREATE TABLE docs (id int PRIMARY KEY, embedding vector(2), day date, at timestamptz)")
    db.execute(
        "INSERT INTO docs VALUES (1, '[1,0]', '2020-01-01', '2020-01-01 23:00-05'), (2, "
        "'[0,1]', '2021-01-01', NULL)"
    )
    with db.open() as docs:
        assert [hit.id for hit in docs.search([1, 1], where={"day": {"$gt": date(2020, 6, 1)}})] == [2]
        assert [hit.id for hit in docs.search([1, 1], where={"at": datetime(2020, 1, 2, 4, tzinfo=UTC)})] == [
            1
        ]
        with pytest.raises(slimvec.InputError, match="no column for the field 'dya'"):
            docs.search([1, 1], where={"dya": 1})


TENANT = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
TENANT_SPELLINGS = [
    TENANT,
    str(TENANT).upper(),
    TENANT.hex,
    f"{{{TENANT}}}",
    "a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11",
]
NOON = datetime(2024, 3, 1, 4, tzinfo=timezone(timedelta(hours=-8)))
# For each column: its type, and its values in the rows 1 and 2. Row 3 is NULL.
TYPED_COLUMNS = {
    "tenant": ("uuid", TENANT, UUID(int=2**127 + 2**126)),
    "tenants": ("uuid[]", f"{{{TENANT}}}", "{}"),
    "owner": ("nested_uuid", TENANT, UUID(int=1)),
    "email": ("extensions.citext", "Ann@example.com", "bob@example.com"),
    "emails": ("extensions.citext[]", "{Ann}", "{Bob}"),
    "name": ("text COLLATE case_insensitive", "ann", "Bob"),
    "code": ("char(4)", "ab", "cd"),
    "level": ("level", "low", "high"),
    "levels": ("level[]", "{low}", "{high}"),
    "rank": ("level_domain", "low", "high"),
    "day": ("date", "2024-03-01", "infinity"),
    "naive": ("timestamp", "2024-03-01 12:00", "2024-03-01 04:00"),
    "aware": ("timestamptz", "2024-03-01 12:00Z", "2024-03-01 12:00+09"),
    "time_text": ("text COLLATE case_insensitive", "2024-03-01T21:00:00+09:00", "2024-02-30T12:00:00Z"),
    "ratio": ("real", "0.1", "NaN"),
    "amount": ("numeric", "0.12345678901234567890123", "NaN"),
    "big": ("int8", 2**63 - 1, 2**63 - 2),
    "duration": ("interval", "2 days", "10 days"),
    "address": ("inet", "192.0.2.9", "192.0.2.10"),
}


@pytest.fixture(scope="module")
def typed_table(create_database):
    with create_database() as db:
        db.execute(
            "CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;"
            "CREATE COLLATION case_insensitive (provider = icu, locale = 'und-u-ks-level2', "
            "deterministic = false);"
            "CREATE TYPE level AS ENUM ('low', 'medium', 'high'); CREATE DOMAIN level_domain AS level;"
            "CREATE DOMAIN uuid_domain AS uuid; CREATE DOMAIN nested_uuid AS uuid_domain"
        )
        columns = ", ".join(f"{name} {column[0]}" for name, column in TYPED_COLUMNS.items())
        db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, embedding vector(2), {columns})")
        for key in (1, 2):
            literals = ", ".join(f"'{column[key]}'" for column in TYPED_COLUMNS.values())
            db.execute(f"INSERT INTO docs VALUES ({key}, '[1,0]', {literals})")
        db.execute("INSERT INTO docs VALUES (3, '[1,0]')")
        with (
            psycopg.connect(db.url, autocommit=True, options="-c TimeZone=Asia/Tokyo") as connection,
            slimvec.open(connection, table="docs") as docs,
        ):
            yield docs


def select_ids(docs, where):
    return sorted(hit.id for hit in docs.search([1, 0], where=where))


@pytest.mark.parametrize("field", ["tenant", "tenants", "owner"])
@pytest.mark.parametrize("tenant", TENANT_SPELLINGS, ids=repr)
def test_uuid_columns_accept_every_sql_spelling(typed_table, field, tenant):
    assert select_ids(typed_table, {field: [tenant, "invalid", 7]}) == [1]
    assert select_ids(typed_table, {field: {"$ne": tenant}}) == [2, 3]
    assert select_ids(typed_table, {field: {"$gte": tenant, "$lte": tenant}}) == [1]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"email": "ANN@EXAMPLE.COM"}, [1]),
        ({"email": {"$ne": "ann@example.com"}}, [2, 3]),
        ({"email": {"$lt": "B"}}, [1]),
        ({"emails": "BOB"}, [2]),
        ({"name": "BOB"}, [2]),
        ({"name": {"$lt": "b"}}, [1]),
        ({"code": "ab"}, [1]),
        ({"level": ["low", "invalid"]}, [1]),
        ({"level": {"$gt": "medium"}}, [2]),
        ({"level": {"$gt": "invalid"}}, []),
        ({"levels": {"$lt": "medium"}}, [1]),
        ({"rank": {"$gte": "medium"}}, [2]),
        ({"day": np.datetime64("2024-03-01", "ns")}, [1]),
        ({"day": {"$gt": NOON}}, [2]),
        ({"day": ["infinity", "invalid"]}, [2]),
        ({"naive": NOON}, [1]),
        ({"aware": {"$gte": NOON}}, [1]),
        ({"aware": datetime(2024, 3, 1, 12)}, [2]),
        ({"time_text": {"$lte": NOON}}, [1]),
        ({"ratio": np.float32(0.1)}, [1]),
        ({"ratio": {"$gte": np.float32(0.1)}}, [1]),
        ({"amount": Decimal("0.12345678901234567890123")}, [1]),
        ({"amount": {"$gt": Decimal("0.12345678901234567890122")}}, [1]),
        ({"big": {"$gt": 2**63 - 2, "$lt": 2**63}}, [1]),
        ({"duration": {"$gt": "3 days"}}, [2]),
        ({"duration": timedelta(days=2)}, [1]),
        ({"address": {"$gt": "192.0.2.9"}}, [2]),
        ({"tenants": None}, [2, 3]),
    ],
    ids=repr,
)
def test_columns_compare_with_their_own_operators(typed_table, where, expected):
    assert select_ids(typed_table, where) == expected
