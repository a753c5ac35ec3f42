-- Backfill and audit. `d` is a row of the user's table, `c` its code, and `s` a row of the batch in $1, $2, ...

-- name: select_key_page
SELECT {key_texts} FROM {table} d WHERE {has_vector} AND {page_condition} AND {condition} ORDER BY {key_order} LIMIT {page_size}

-- name: code_is_missing
NOT EXISTS (SELECT FROM {version_prefix}_codes c WHERE {row_matches_code} OFFSET 0)

-- name: read_batch
SELECT {key_texts}, d.xmin::text, {extension_schema}.vector_send({vector_column}::{extension_schema}.vector), stored.*
FROM unnest({key_arrays}) s({key_fields}) JOIN {table} d ON {row_matches_input}
LEFT JOIN LATERAL (SELECT c.norm, {send_function}(c.code) FROM {version_prefix}_codes c WHERE {row_matches_code} OFFSET 0) stored ON true
WHERE {has_vector}

-- name: write_batch
-- The row lock prevents a change until the code is written. A row that changed since it was read is projected again
-- here. A row that a writer has locked is skipped, so the backfill never waits while it holds locks.
WITH locked AS (
  SELECT {input_keys},
    CASE WHEN d.xmin::text = s.row_version THEN ROW(s.norm, s.code)::{version_prefix}_coded ELSE {version_prefix}_code({vector_column}::{extension_schema}.vector) END AS new_code
  FROM unnest({key_arrays}, {row_versions}::text[], {norms}::real[], {codes}::{code_base_type}[]) s({key_fields}, row_version, norm, code)
  JOIN {table} d ON {row_matches_input}
  FOR SHARE OF d SKIP LOCKED)
INSERT INTO {version_prefix}_codes
SELECT {key_fields}, norm, row_number() OVER (PARTITION BY code_hash) + (
    SELECT count(*) FROM (SELECT FROM {version_prefix}_codes c WHERE hashtext(md5({send_function}(c.code))) = code_hash LIMIT {max_duplicates}) duplicates
  ) > {max_duplicates}, code
FROM (
  SELECT {key_fields}, (new_code).*, hashtext(md5({send_function}((new_code).code))) AS code_hash FROM locked WHERE (new_code).code IS NOT NULL) hashed
ORDER BY {key_fields}
ON CONFLICT ({key_fields}) DO UPDATE SET norm = excluded.norm, crowded = excluded.crowded, code = excluded.code

-- name: lock_rows
SELECT FROM unnest({key_arrays}) s({key_fields}) JOIN {table} d ON {row_matches_input} FOR SHARE OF d

-- name: select_orphans
SELECT {key_fields}, c.xmin::text AS row_version FROM {version_prefix}_codes c
WHERE NOT EXISTS (SELECT FROM {table} d WHERE {row_matches_code} AND {has_vector} AND {is_scorable})

-- name: delete_orphans
-- A code that a writer has replaced since it was selected is not an orphan.
WITH s AS MATERIALIZED ({orphans}) DELETE FROM {version_prefix}_codes c USING s WHERE {code_matches_input} AND c.xmin::text = s.row_version

-- name: mark_partitions_complete
INSERT INTO {version_prefix}_partitions SELECT unnest($1::bigint[])::oid ON CONFLICT DO NOTHING
