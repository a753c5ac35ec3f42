-- The objects of one version. The name of each starts with {version_prefix}: the schema and the version name.

-- name: create_weights
CREATE TABLE {version_prefix}_weights (name text PRIMARY KEY, matrix {extension_schema}.vector[], archive bytea);
ALTER TABLE {version_prefix}_weights ALTER matrix SET STORAGE EXTERNAL, ALTER archive SET STORAGE EXTERNAL

-- name: copy_weights
-- Frozen rows are visible to a writer whose snapshot is older than the version.
COPY {version_prefix}_weights FROM STDIN (FORMAT binary, FREEZE)

-- name: select_transform
SELECT archive FROM {version_prefix}_readable_weights WHERE name = 'transform'

-- name: create_version
-- Identical codes disconnect an HNSW graph, so duplicates beyond {max_duplicates} are marked `crowded`: they are
-- excluded from the index and scanned separately. `norm` is the norm of a sign-bit code, and NULL for a float code.
CREATE TYPE {version_prefix}_coded AS (norm real, code {code_base_type});
CREATE TABLE {version_prefix}_codes (
  {key_field_definitions}, norm real, crowded boolean NOT NULL, code {code_type} NOT NULL, PRIMARY KEY ({key_fields}))
WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE {version_prefix}_codes ALTER code SET STORAGE MAIN;
CREATE INDEX {version_name}_twins ON {version_prefix}_codes (hashtext(md5({send_function}(code))));
CREATE INDEX {version_name}_crowd ON {version_prefix}_codes (crowded) WHERE crowded;
CREATE TABLE {version_prefix}_partitions (partition regclass PRIMARY KEY);

CREATE VIEW {version_prefix}_readable_weights AS SELECT * FROM {version_prefix}_weights WHERE {slimvec_schema}.readable();
CREATE VIEW {version_prefix}_readable_codes AS SELECT * FROM {version_prefix}_codes
WHERE {slimvec_schema}.readable() AND NOT row_security_active({slimvec_schema}.source());
GRANT SELECT ON {version_prefix}_readable_weights, {version_prefix}_readable_codes TO PUBLIC;

CREATE FUNCTION {version_prefix}_gain() RETURNS float8 LANGUAGE sql IMMUTABLE RETURN {gain};

-- IMMUTABLE, so that a generic plan reads the weights once per connection. NULL after a schema-only restore.
CREATE FUNCTION {version_prefix}_matrix(wanted text) RETURNS {extension_schema}.vector[] LANGUAGE plpgsql IMMUTABLE AS $slimvec$
BEGIN
  RETURN (SELECT matrix[:] FROM {version_prefix}_readable_weights WHERE name = wanted);
END $slimvec$;

CREATE FUNCTION {version_prefix}_code(given {extension_schema}.vector) RETURNS {version_prefix}_coded LANGUAGE plpgsql IMMUTABLE STRICT
SET plan_cache_mode = force_generic_plan AS $slimvec$
DECLARE
  projected {extension_schema}.vector;
  projected_norm float8;
BEGIN
  IF {extension_schema}.vector_dims(given) <> {dimension} OR {version_prefix}_matrix('mean') IS NULL THEN RETURN NULL; END IF;
  {document_steps}
END $slimvec$;

CREATE FUNCTION {version_prefix}_query(given {extension_schema}.vector) RETURNS {extension_schema}.vector LANGUAGE plpgsql IMMUTABLE STRICT
SET plan_cache_mode = force_generic_plan AS $slimvec$
DECLARE
  projected {extension_schema}.vector;
BEGIN
  IF {extension_schema}.vector_dims(given) <> {dimension} OR {version_prefix}_matrix('mean') IS NULL THEN RETURN NULL; END IF;
  {query_steps}
END $slimvec$;

-- The rows of an attached partition fired no trigger, so its first rows show whether codes are missing.
CREATE FUNCTION {version_prefix}_complete() RETURNS boolean LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $slimvec$
DECLARE
  leaf_partition regclass;
  has_missing_code boolean;
BEGIN
  FOR leaf_partition IN SELECT relid FROM pg_partition_tree({slimvec_schema}.source())
                        WHERE isleaf AND relid NOT IN (SELECT partition FROM {version_prefix}_partitions) LOOP
    EXECUTE format({partition_probe}, leaf_partition) INTO has_missing_code;
    IF has_missing_code THEN RETURN false; END IF;
  END LOOP;
  RETURN true;
END $slimvec$;

CREATE FUNCTION {version_prefix}_walk(query {extension_schema}.vector, pool int, effort int, keep int) RETURNS {slimvec_schema}.candidate[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $slimvec$
DECLARE
  projected {extension_schema}.vector := {version_prefix}_query(query);
  {query_variables}
  previous_settings text[];
  candidates {slimvec_schema}.candidate[];
BEGIN
  IF projected IS NULL OR {is_partitioned} AND NOT {version_prefix}_complete() THEN RETURN NULL; END IF;
  previous_settings := {slimvec_schema}.swap_settings({slimvec_schema}.walk_settings(effort));
  WITH nearest AS MATERIALIZED (
    SELECT {key_fields}, {index_distance} AS code_distance, {estimated_product} AS product FROM {version_prefix}_visible() WHERE NOT crowded
    ORDER BY code_distance LIMIT pool)
  SELECT ARRAY(
    SELECT ROW({key_fields}, product)::{slimvec_schema}.candidate FROM (
      SELECT {key_fields}, product FROM nearest UNION ALL
      SELECT {key_fields}, {estimated_product} FROM {version_prefix}_visible() WHERE crowded AND {index_distance} <= (SELECT max(code_distance) FROM nearest)) c
    ORDER BY product DESC LIMIT keep)
  INTO candidates WHERE (SELECT count(*) FROM nearest) = pool;
  previous_settings := {slimvec_schema}.swap_settings(previous_settings);
  RETURN candidates;
END $slimvec$;

CREATE FUNCTION {version_prefix}_rank(query {extension_schema}.vector, given {slimvec_schema}.candidate[], keep bigint) RETURNS {slimvec_schema}.candidate[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $slimvec$
DECLARE
  projected {extension_schema}.vector := {version_prefix}_query(query);
  {query_variables}
BEGIN
  IF projected IS NULL OR cardinality(given) >= {max_candidates} THEN RETURN NULL; END IF;
  RETURN (
    WITH scored AS MATERIALIZED (
      SELECT s.*, {estimated_product} AS product FROM (SELECT DISTINCT {key_fields} FROM unnest(given)) s
      LEFT JOIN {version_prefix}_visible() c ON {code_matches_input})
    SELECT ARRAY(SELECT ROW({key_fields}, product)::{slimvec_schema}.candidate FROM (
      (SELECT * FROM scored WHERE product IS NOT NULL ORDER BY product DESC LIMIT keep)
      UNION ALL SELECT * FROM scored WHERE product IS NULL) c));
END $slimvec$;

-- The row is read again because a deferrable key or another trigger can make NEW stale.
CREATE FUNCTION {version_prefix}_sync({key_types}) RETURNS void LANGUAGE plpgsql AS $slimvec$
DECLARE
  new_code {version_prefix}_coded := (SELECT {version_prefix}_code(d._v::{extension_schema}.vector) FROM {slimvec_schema}.rows() d WHERE {row_matches_arguments} LIMIT 1);
BEGIN
  IF new_code.code IS NULL THEN
    DELETE FROM {version_prefix}_codes c WHERE {code_matches_arguments};
  ELSE
    INSERT INTO {version_prefix}_codes VALUES ({key_arguments}, new_code.norm, EXISTS (
      SELECT FROM {version_prefix}_codes c WHERE hashtext(md5({send_function}(c.code))) = hashtext(md5({send_function}(new_code.code))) OFFSET {max_duplicates} - 1),
      new_code.code)
    ON CONFLICT ({key_fields}) DO UPDATE SET norm = excluded.norm, crowded = excluded.crowded, code = excluded.code;
  END IF;
END $slimvec$;

-- With enable_seqscan on, a plan cached for an empty table would be used throughout a bulk COPY.
CREATE FUNCTION {version_prefix}_trigger() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $slimvec$
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    BEGIN
      -- An index build locks this table and waits for writers, so waiting for the lock would deadlock.
      LOCK {version_prefix}_codes NOWAIT;
      TRUNCATE {version_prefix}_codes;
    EXCEPTION WHEN lock_not_available OR object_in_use THEN
      DELETE FROM {version_prefix}_codes;
    END;
  ELSIF TG_OP = 'DELETE' THEN
    PERFORM {version_prefix}_sync({old_key});
  ELSE
    IF TG_OP = 'UPDATE' THEN
      IF record_image_ne(ROW({old_key}), ROW({new_key})) THEN PERFORM {version_prefix}_sync({old_key}); END IF;
    END IF;
    PERFORM {version_prefix}_sync({new_key});
  END IF;
  RETURN NULL;
END $slimvec$;
REVOKE EXECUTE ON FUNCTION {version_prefix}_trigger, {version_prefix}_sync FROM PUBLIC;
GRANT EXECUTE ON FUNCTION {version_prefix}_matrix, {version_prefix}_query, {version_prefix}_complete, {version_prefix}_walk, {version_prefix}_rank TO PUBLIC

-- name: probe_partition
-- Whether one of the first rows of the partition %s has no code.
SELECT EXISTS (SELECT FROM (SELECT {accessor_calls} FROM %s d WHERE {slimvec_schema}._v(d) IS NOT NULL LIMIT 4) s({key_fields}, _v)
WHERE CASE WHEN NOT EXISTS (SELECT FROM {version_prefix}_codes c WHERE {code_matches_input} OFFSET 0) THEN ({version_prefix}_code(_v::{extension_schema}.vector)).code IS NOT NULL END)

-- name: create_visible_codes_function
CREATE OR REPLACE FUNCTION {version_prefix}_visible() RETURNS SETOF {version_prefix}_codes LANGUAGE sql STABLE
BEGIN ATOMIC SELECT * FROM {version_prefix}_{relation_suffix}; END;
GRANT EXECUTE ON FUNCTION {version_prefix}_visible TO PUBLIC

-- name: enable_code_security
-- Only for a table with policies: pg_dump rejects a secured table for a role that cannot bypass them.
ALTER TABLE {version_prefix}_codes ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS follows_table ON {version_prefix}_codes;
CREATE POLICY follows_table ON {version_prefix}_codes FOR SELECT
USING (EXISTS (SELECT FROM {table} d WHERE {row_matches_code} AND {vector_column} IS NOT NULL OFFSET 0));
GRANT SELECT ON {version_prefix}_codes TO PUBLIC

-- name: create_triggers
-- WHEN is used because UPDATE OF misses a vector that a BEFORE trigger sets.
CREATE TRIGGER slimvec_{version_name}_write AFTER INSERT OR DELETE ON {table}
FOR EACH ROW EXECUTE FUNCTION {version_prefix}_trigger();
CREATE TRIGGER slimvec_{version_name}_update AFTER UPDATE ON {table}
FOR EACH ROW WHEN (record_image_ne(ROW({old_values}), ROW({new_values}))) EXECUTE FUNCTION {version_prefix}_trigger();
CREATE TRIGGER slimvec_{version_name}_truncate AFTER TRUNCATE ON {table} EXECUTE FUNCTION {version_prefix}_trigger()

-- name: enable_triggers
ALTER TABLE {table} ENABLE ALWAYS TRIGGER slimvec_{version_name}_write, ENABLE ALWAYS TRIGGER slimvec_{version_name}_update,
  ENABLE ALWAYS TRIGGER slimvec_{version_name}_truncate

-- name: select_required_repairs
-- Whether a trigger is disabled, and whether row-level security was enabled after the version was created.
SELECT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = '{version_prefix}_trigger'::regproc AND tgenabled <> 'A'),
  (SELECT relrowsecurity FROM pg_class WHERE oid = {table_oid})
  AND NOT (SELECT relrowsecurity FROM pg_class WHERE oid = '{version_prefix}_codes'::regclass)

-- name: create_hnsw_index
CREATE INDEX CONCURRENTLY {version_name}_graph ON {version_prefix}_codes USING hnsw (code {extension_schema}.{operator_class})
WITH (m = {hnsw_m}, ef_construction = {hnsw_ef_construction}) WHERE NOT crowded

-- name: drop_version
-- Every search and write locks the table first, so none is using the version once this lock is held.
LOCK {table};
DROP FUNCTION IF EXISTS {version_prefix}_trigger, {version_prefix}_sync, {version_prefix}_walk, {version_prefix}_rank, {version_prefix}_complete, {version_prefix}_visible, {version_prefix}_query,
  {version_prefix}_code, {version_prefix}_matrix, {version_prefix}_gain CASCADE;
DROP TABLE IF EXISTS {version_prefix}_codes, {version_prefix}_weights, {version_prefix}_partitions CASCADE;
DROP TYPE IF EXISTS {version_prefix}_coded

-- name: select_version_bytes
SELECT coalesce(pg_total_relation_size(to_regclass('{version_prefix}_codes')), 0),
       coalesce(pg_total_relation_size(to_regclass('{version_prefix}_weights')), 0)
