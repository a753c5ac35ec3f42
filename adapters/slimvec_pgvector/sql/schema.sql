-- The slimvec schema of one vector column. Its functions run as the caller, so the table's privileges and policies
-- apply to searches. The names of the objects and of their parameters are a stored format.

-- name: create_schema
CREATE SCHEMA {slimvec_schema} AUTHORIZATION {owner}

-- name: create_accessor
CREATE FUNCTION {slimvec_schema}.{field_name}(d {table}) RETURNS {column_type} LANGUAGE sql IMMUTABLE RETURN (d).{column_name}

-- name: create_schema_objects
GRANT USAGE ON SCHEMA {slimvec_schema} TO PUBLIC;
CREATE TYPE {slimvec_schema}.candidate AS ({key_field_definitions}, _product float8);
CREATE TYPE {slimvec_schema}.hit AS ({hit_fields}, distance float8, score float8);

-- Only the accessors and these two functions reference the table. They are stored parsed, so they follow a rename.
CREATE FUNCTION {slimvec_schema}.source() RETURNS regclass LANGUAGE sql STABLE RETURN {table_name}::regclass;
CREATE FUNCTION {slimvec_schema}.rows() RETURNS TABLE({result_fields}, _v {vector_type}) LANGUAGE sql STABLE
BEGIN ATOMIC SELECT {key_columns}, {vector_column} FROM {table} d; END;

-- Raises an error for a role that cannot read the vectors.
CREATE FUNCTION {slimvec_schema}.readable() RETURNS boolean LANGUAGE plpgsql STABLE AS $slimvec$
BEGIN
  PERFORM FROM {slimvec_schema}.rows() LIMIT 0;
  RETURN true;
END $slimvec$;

CREATE FUNCTION {slimvec_schema}.nothing() RETURNS SETOF {slimvec_schema}.candidate[] LANGUAGE plpgsql STABLE ROWS 1e7
AS $slimvec$ BEGIN END $slimvec$;

-- Uses double precision, because pgvector's multiplication raises an error on underflow.
CREATE FUNCTION {slimvec_schema}.scaled(v {extension_schema}.vector, factor float8, bound float8) RETURNS {extension_schema}.vector
LANGUAGE plpgsql IMMUTABLE STRICT AS $slimvec$
BEGIN
  RETURN ARRAY(SELECT greatest(-bound, least(bound, unnested * factor)) FROM (SELECT unnest(v::real[])) u(unnested))::{extension_schema}.vector;
END $slimvec$;

-- Sets the HNSW search settings for the transaction, and returns the previous values.
CREATE FUNCTION {slimvec_schema}.swap_settings(wanted text[]) RETURNS text[] LANGUAGE plpgsql AS $slimvec$
DECLARE
  setting_names CONSTANT text[] := ARRAY['hnsw.ef_search', 'hnsw.iterative_scan', 'hnsw.max_scan_tuples', 'hnsw.scan_mem_multiplier'];
  previous_settings text[];
  ignored text;
BEGIN
  FOR i IN 1..4 LOOP
    previous_settings[i] := current_setting(setting_names[i]);
    ignored := set_config(setting_names[i], wanted[i], true);
  END LOOP;
  RETURN previous_settings;
END $slimvec$;

-- A scan that reaches pgvector's limits returns poor candidates, so only LIMIT may end it.
CREATE FUNCTION {slimvec_schema}.walk_settings(effort int) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY[greatest(1, least(effort, 1000))::text, 'relaxed_order', '2147483647', '1000'];

-- Serves searches while no version is active, through the table's original index if it has one.
CREATE FUNCTION {slimvec_schema}.original_walk(query {extension_schema}.vector, pool int, effort int) RETURNS {slimvec_schema}.candidate[]
LANGUAGE plpgsql STABLE AS $slimvec$
DECLARE
  previous_settings text[];
  candidates {slimvec_schema}.candidate[];
BEGIN
  IF {extension_schema}.vector_dims(query) <> {dimension} THEN RETURN NULL; END IF;
  previous_settings := {slimvec_schema}.swap_settings({slimvec_schema}.walk_settings(effort));
  candidates := ARRAY(SELECT ROW({key_fields}, -(_v OPERATOR({extension_schema}.{distance_operator}) query::{vector_type}))::{slimvec_schema}.candidate
                FROM {slimvec_schema}.rows() WHERE {field_has_vector} ORDER BY _v OPERATOR({extension_schema}.{distance_operator}) query::{vector_type} LIMIT pool);
  previous_settings := {slimvec_schema}.swap_settings(previous_settings);
  RETURN CASE WHEN cardinality(candidates) = pool THEN candidates END;
END $slimvec$

-- name: create_search_functions
CREATE FUNCTION {slimvec_schema}.shortlist(query {extension_schema}.vector, wanted numeric, version text, depth int, effort int)
RETURNS {slimvec_schema}.candidate[] LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan
AS $slimvec$
DECLARE
  is_row_security_active boolean := row_security_active({slimvec_schema}.source());
  settings record;
  candidates {slimvec_schema}.candidate[];
BEGIN
  -- A policy filters rows, and a detached partition leaves its codes behind: both require checking each candidate.
  IF NOT is_row_security_active AND NOT {is_partitioned} THEN
    settings := {slimvec_schema}.plan(query, wanted, false, depth, effort);
    IF cardinality(settings._walks) > 0 THEN
      candidates := {slimvec_schema}.walk(version, query, greatest(settings._shortlist, least(settings._effort, {pool_factor} * settings._shortlist))::int,
                          settings._effort, settings._shortlist::int);
    END IF;
    IF candidates IS NOT NULL THEN RETURN candidates; END IF;
  END IF;
  RETURN {checked_shortlist};
END $slimvec$;

CREATE FUNCTION {slimvec_schema}.search(query {extension_schema}.vector, k int DEFAULT 10, filter jsonb DEFAULT NULL)
RETURNS SETOF {slimvec_schema}.hit LANGUAGE plpgsql STABLE ROWS 10 AS $slimvec$
DECLARE
  condition text := 'true';
  field text;
  operand jsonb;
  column_type regtype;
BEGIN
  IF query IS NULL OR {extension_schema}.vector_dims(query) <> {dimension} THEN
    RAISE invalid_parameter_value USING MESSAGE =
      format('the query has %s dimensions; expected {dimension}', coalesce({extension_schema}.vector_dims(query), 0));
  ELSIF {is_cosine} AND {extension_schema}.vector_norm(query) = 0 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the query is a zero vector, which has no cosine';
  ELSIF k IS NULL OR k NOT BETWEEN 1 AND {max_k} THEN
    RAISE invalid_parameter_value USING MESSAGE = format('k is %s; expected 1 to {max_k}', quote_nullable(k));
  ELSIF jsonb_typeof(filter) <> 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the filter must be a JSON object of columns and values';
  ELSIF filter IS NULL OR filter = '{{}}' THEN
    RETURN QUERY {unfiltered_search};
    RETURN;
  END IF;
  FOR field, operand IN SELECT * FROM jsonb_each(filter) LOOP
    SELECT atttypid INTO column_type FROM pg_attribute
    WHERE attrelid = {slimvec_schema}.source() AND attname = field AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
      RAISE undefined_column USING MESSAGE = format('the filter names %L, which is not a column of %s', field, {slimvec_schema}.source());
    END IF;
    WHILE EXISTS (SELECT FROM pg_type WHERE oid = column_type AND typtype = 'd') LOOP
      SELECT typbasetype INTO column_type FROM pg_type WHERE oid = column_type;
    END LOOP;
    IF column_type NOT IN ('jsonb'::regtype, 'json'::regtype) AND (jsonb_typeof(operand) = 'object'
        OR column_type::text NOT LIKE '%[]' AND operand @? '$[*] ? (@.type() == "object")') THEN
      RAISE invalid_parameter_value USING MESSAGE = format(
        'the filter on %L contains an object; expected a value, a list of values or null. For operators, use slimvec_pgvector.rewrite', field);
    END IF;
    condition := condition || ' AND ' || CASE
      WHEN operand = 'null' THEN format('d.%I IS NULL', field)
      WHEN column_type IN ('jsonb'::regtype, 'json'::regtype) THEN format('d.%I::jsonb @> %L', field, operand)
      WHEN column_type::text LIKE '%[]' THEN format('to_jsonb(d.%I) @> %L', field, operand)
      WHEN jsonb_typeof(operand) = 'array' THEN
        format('d.%I = ANY (%L)', field, ARRAY(SELECT jsonb_array_elements_text(operand)))
      ELSE format('d.%I = %L', field, operand #>> '{{}}') END;
  END LOOP;
  RETURN QUERY EXECUTE format({filtered_search}, {slimvec_schema}.source(), condition) USING query, k;
END $slimvec$;

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {slimvec_schema} TO PUBLIC

-- name: rescore_shortlist
SELECT {key_fields}, _distance, {score} FROM (
  SELECT s.*, d._distance FROM unnest({shortlist}) s, LATERAL (
    SELECT {distance} AS _distance FROM {slimvec_schema}.rows() d WHERE {fields_match_input} AND {field_has_vector} OFFSET 0) d
  ORDER BY _distance LIMIT $2) best
WHERE _distance <> 'NaN' ORDER BY _distance

-- name: save_record
CREATE OR REPLACE FUNCTION {slimvec_schema}.slimvec_state() RETURNS text LANGUAGE sql STABLE RETURN {record};
GRANT EXECUTE ON FUNCTION {slimvec_schema}.slimvec_state TO PUBLIC

-- name: switch_version
-- Replacing these three functions is the switch. A search projects its query and reads codes inside one version's
-- function, so two transforms are never mixed. `_walks` lists the candidate counts of successive graph traversals.
-- `_few` is the number of matching rows at which a traversal costs as much as ranking them all.
CREATE OR REPLACE FUNCTION {slimvec_schema}.plan(
  INOUT _query {extension_schema}.vector, wanted numeric, filtered boolean, depth int, effort int,
  OUT _shortlist bigint, OUT _effort int, OUT _few bigint, OUT _walks int[])
LANGUAGE plpgsql STABLE AS $slimvec$
DECLARE
  code_count float8 := coalesce(({estimated_row_count}), 0);
  k_ratio float8 := greatest(1, wanted::float8 / {plan_k});
  depth_factor float8 := greatest(1, code_count / {plan_row_count}) ^ {growth_exponent} * CASE WHEN filtered THEN {filter_factor} ELSE 1 END
    * {k_factor};
  pool bigint;
BEGIN
  _walks := '{{}}';
  IF wanted IS NULL OR wanted > {max_candidates} OR depth IS NULL AND ({is_unverified} OR wanted > {max_k}) THEN
    -- Without a traversal or a ranking, the search is exact.
    _shortlist := CASE WHEN wanted < 1e18 THEN wanted END;
    _few := 0;
    RETURN;
  END IF;
  _shortlist := greatest(wanted, coalesce(depth, ceil({plan_shortlist} * k_ratio * depth_factor)));
  _effort := coalesce(effort, ceil({plan_effort} * sqrt(k_ratio) * depth_factor));
  pool := greatest(_effort, {pool_factor} * _shortlist);
  _few := CASE WHEN filtered THEN sqrt(6 * _shortlist * code_count) ELSE 0 END;
  WHILE pool < {max_candidates} AND (_walks = '{{}}' OR pool <= greatest(_few, 5000)) LOOP
    _walks := _walks || pool::int;
    pool := 4 * pool;
  END LOOP;
END $slimvec$;

-- The best `keep` of the `pool` nearest codes, or NULL if the graph traversal returns fewer than `pool`.
CREATE OR REPLACE FUNCTION {slimvec_schema}.walk(version text, query {extension_schema}.vector, pool int, effort int, keep int)
RETURNS {slimvec_schema}.candidate[] LANGUAGE plpgsql STABLE AS $slimvec$
BEGIN
  CASE coalesce(version, {active_version})
    WHEN 'original' THEN RETURN {slimvec_schema}.original_walk(query, pool, effort);
    {traversal_cases}
    ELSE RETURN NULL;
  END CASE;
END $slimvec$;

-- The best `keep` of the `given` rows by their codes, and all of them that have no code.
CREATE OR REPLACE FUNCTION {slimvec_schema}.rank(version text, query {extension_schema}.vector, given {slimvec_schema}.candidate[], keep bigint)
RETURNS {slimvec_schema}.candidate[] LANGUAGE plpgsql STABLE AS $slimvec$
BEGIN
  CASE coalesce(version, {active_version})
    WHEN 'original' THEN RETURN NULL;
    {ranking_cases}
    ELSE RETURN NULL;
  END CASE;
END $slimvec$

-- name: is_schema_in_use
-- NULL if the schema does not exist; false if it is a slimvec schema whose table was dropped.
SELECT NOT (pg_has_role(n.nspowner, 'USAGE')
            AND coalesce(array_agg(p.proname::text) @> ARRAY['slimvec_state', 'swap_settings'], false)
            AND NOT 'source' = ANY (array_agg(p.proname::text)))
FROM pg_namespace n LEFT JOIN pg_proc p ON p.pronamespace = n.oid WHERE n.nspname = {schema_name} GROUP BY n.nspowner

-- name: list_schema_dependents
-- The user's views and functions that DROP SCHEMA CASCADE would drop.
SELECT string_agg(DISTINCT pg_describe_object(d.classid, d.objid, 0), ', ')
FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
WHERE d.deptype = 'n' AND d.classid <> 'pg_trigger'::regclass AND o.identity !~ '(^| ){slimvec_schema}\.'
  AND (d.refclassid, d.refobjid) IN (
    SELECT 'pg_proc'::regclass, oid FROM pg_proc WHERE pronamespace = '{slimvec_schema}'::regnamespace UNION ALL
    SELECT 'pg_type'::regclass, oid FROM pg_type WHERE typnamespace = '{slimvec_schema}'::regnamespace)
