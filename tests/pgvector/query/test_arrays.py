"""Array columns are unchanged by a read followed by a write, under any session settings."""

import pytest

import slimvec


def assert_round_trips(db, column_type, expression, settings):
    db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, embedding vector(2), field {column_type})")
    db.execute(f"INSERT INTO docs VALUES (1, '[1,0]', {expression})")
    with db.connect(options=settings) as connection, slimvec.open(connection, table="docs") as docs:
        [row] = docs.get([1])
        docs.upsert([2], [row.vector], [row.payload])
    original, copy = db.execute("SELECT to_jsonb(field)::text FROM docs ORDER BY id")
    assert copy == original


@pytest.mark.parametrize("output_format", ["hex", "escape"])
def test_bytea_array_round_trips(db, output_format):
    expression = rf"ARRAY['abcd', '', NULL, '\x5c783431', '\x{bytes(range(256)).hex()}']::bytea[]"
    assert_round_trips(db, "bytea[]", expression, f"-c bytea_output={output_format}")


@pytest.mark.parametrize("column_type", ["float4[]", "float8[]"])
@pytest.mark.parametrize(
    "literal", ["'{{0.30000000000000004,NULL,1.2345678e30},{NaN,-Infinity,-1.0000001}}'", "'{}'", "NULL"]
)
def test_float_array_round_trips(db, column_type, literal):
    assert_round_trips(db, column_type, literal, "-c extra_float_digits=0")
