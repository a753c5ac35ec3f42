-- Reads and writes. `d` is a row of the user's table, and `s` a row of the input.

-- name: lock_table_creation
SELECT pg_advisory_xact_lock(hashtextextended('slimvec create', 0))

-- name: create_table
CREATE TABLE IF NOT EXISTS {table} (
  {key_name} {key_type} PRIMARY KEY,
  {vector_name} {extension_schema}.vector({dimension}),
  payload jsonb NOT NULL DEFAULT '{{}}'
);
COMMENT ON COLUMN {table}.{vector_name} IS {comment}

-- name: count_rows
SELECT count(*) FROM {table} d WHERE {has_vector}

-- name: scan_rows
SELECT {key_texts}, {extension_schema}.vector_send({vector_column}::{extension_schema}.vector), {payload} FROM {table} d {sample_clause}
WHERE {condition} AND {has_vector} {order_clause}

-- name: get_rows
SELECT s._position, {extension_schema}.vector_send({vector_column}::{extension_schema}.vector), {payload}
FROM unnest({key_arrays}) WITH ORDINALITY s({key_fields}, _position) JOIN {table} d ON {row_matches_input} WHERE {has_vector}

-- name: sort_keys
-- The index of the last occurrence of each distinct key, in key order. Only the server can compare keys.
SELECT array_agg(_position - 1) FROM (
  SELECT DISTINCT ON ({distinct_keys}) _position FROM unnest({key_arrays}) WITH ORDINALITY s({key_fields}, _position)
  ORDER BY {input_order}, _position DESC) sorted

-- name: upsert_rows
WITH s({key_fields}, _v, _payload) AS (
  SELECT * FROM unnest({key_arrays}, {vectors}::{extension_schema}.vector[], {payloads}::text[]::jsonb[]))
INSERT INTO {table} AS d ({target_columns}) OVERRIDING SYSTEM VALUE
SELECT {values} FROM s {payload_record}
ON CONFLICT ({key_names}) DO UPDATE SET {assignments}

-- name: delete_rows
-- Rows are locked in key order, as in an upsert, so that concurrent batches cannot deadlock.
WITH locked({key_fields}) AS MATERIALIZED (
  SELECT {key_columns} FROM unnest({key_arrays}) s({key_fields}) JOIN {table} d ON {row_matches_input} ORDER BY {key_order} {locking_clause})
DELETE FROM {table} d USING locked s WHERE {row_matches_input}

-- name: search_exact
SELECT {key_texts}, _distance, NULL::float8, {payload} FROM (
  SELECT {selected_columns}, {distance} AS _distance FROM {table} d WHERE {has_vector} AND {condition}
  ORDER BY _distance, {key_columns} LIMIT {k}) d
ORDER BY _distance, {key_columns}

-- name: search_two_pass
SELECT {key_texts}, _distance, _product, {payload} FROM (
  SELECT d.*, s._product FROM unnest({shortlist}) s, LATERAL (
    SELECT {selected_columns}, {distance} AS _distance FROM {table} d WHERE {row_matches_input} AND {has_vector} OFFSET 0) d
  ORDER BY {order}, {key_columns} LIMIT {k}) d
ORDER BY {order}, {key_columns}

-- name: add_tsvector_column
SET LOCAL lock_timeout = '2s';
ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {column_name} tsvector GENERATED ALWAYS AS ({tsvector}) STORED;
CREATE INDEX IF NOT EXISTS {index_name} ON {table} USING gin ({column_name})

-- name: search_text
-- Query words are never parsed as operators. ts_rank ignores document frequency, so each term is weighted by its IDF.
WITH terms AS MATERIALIZED (
  SELECT array_to_tsvector(ARRAY[word])::text AS term
  FROM unnest(tsvector_to_array(to_tsvector('english', $1::text))) word LIMIT 1000),
matched({key_fields}, words) AS MATERIALIZED (
  SELECT {key_columns}, {tsvector} FROM {table} d
  WHERE {tsvector} @@ (SELECT string_agg(term, ' | ')::tsquery FROM terms) AND {has_vector} AND {condition}),
ranked AS (
  SELECT {key_fields}, ts_rank(words, query, 1) AS rank, count(*) OVER (PARTITION BY term) AS document_count
  FROM matched JOIN (SELECT term, term::tsquery AS query FROM terms OFFSET 0) t ON words @@ query),
best AS (
  SELECT {key_fields}, sum(rank * ln(1 + (total - document_count + 0.5) / (document_count + 0.5))) AS _score
  FROM ranked, (SELECT greatest(reltuples, (SELECT count(*) FROM matched))::float8 AS total
               FROM pg_class WHERE oid = {table_oid}) t
  GROUP BY {key_fields} ORDER BY _score DESC, {key_fields} LIMIT {k})
SELECT {key_texts}, s._score, {payload} FROM best s JOIN {table} d ON {row_matches_input} ORDER BY s._score DESC, {key_columns}
