-- pg_dump of a small shrunk table in format 1. Every later release must open it, so never regenerate it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA slimvec_docs;
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TYPE slimvec_docs.candidate AS (
	_k1 bigint,
	_product double precision
);
CREATE TYPE slimvec_docs.hit AS (
	id bigint,
	distance double precision,
	score double precision
);
CREATE TYPE slimvec_docs.v1_bbe11561f572_coded AS (
	norm real,
	code bit varying
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.docs (
    id bigint NOT NULL,
    embedding public.vector(8)
);
CREATE FUNCTION slimvec_docs._k1(d public.docs) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (d).id;
CREATE FUNCTION slimvec_docs._v(d public.docs) RETURNS public.vector
    LANGUAGE sql IMMUTABLE
    RETURN (d).embedding;
CREATE FUNCTION slimvec_docs.nothing() RETURNS SETOF slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE ROWS 1e+07
    AS $$ BEGIN END $$;
CREATE FUNCTION slimvec_docs.original_walk(query public.vector, pool integer, effort integer) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  saved text[];
  best slimvec_docs.candidate[];
BEGIN
  IF public.vector_dims(query) <> 8 THEN RETURN NULL; END IF;
  saved := slimvec_docs.swap_settings(slimvec_docs.walk_settings(effort));
  best := ARRAY(SELECT ROW(_k1, -(_v OPERATOR(public.<=>) query::public.vector))::slimvec_docs.candidate
                FROM slimvec_docs.rows() WHERE _v IS NOT NULL ORDER BY _v OPERATOR(public.<=>) query::public.vector LIMIT pool);
  saved := slimvec_docs.swap_settings(saved);
  RETURN CASE WHEN cardinality(best) = pool THEN best END;
END $$;
CREATE FUNCTION slimvec_docs.plan(INOUT _query public.vector, wanted numeric, filtered boolean, depth integer, effort integer, OUT _shortlist bigint, OUT _effort integer, OUT _few bigint, OUT _walks integer[]) RETURNS record
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  held float8 := coalesce((SELECT (CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages ELSE 30 END
        * pg_relation_size(oid) / current_setting('block_size')::int)::float8
FROM pg_class WHERE oid = to_regclass('slimvec_docs.v1_bbe11561f572_codes')), 0);
  more float8 := greatest(1, wanted::float8 / 10);
  harder float8 := greatest(1, held / 400) ^ 0.5 * CASE WHEN filtered THEN 3.0 ELSE 1 END;
  pool bigint;
BEGIN
  _walks := '{}';
  IF wanted IS NULL OR wanted > 1000000 OR depth IS NULL AND False THEN
    _shortlist := CASE WHEN wanted < 1e18 THEN wanted END;
    _few := 0;
    RETURN;
  END IF;
  _shortlist := greatest(wanted, coalesce(depth, ceil(28 * more * harder)));
  _effort := coalesce(effort, ceil(96 * sqrt(more) * harder));
  pool := greatest(_effort, 5 * _shortlist);
  _few := CASE WHEN filtered THEN sqrt(6 * _shortlist * held) ELSE 0 END;
  WHILE pool < 1000000 AND (_walks = '{}' OR pool <= greatest(_few, 5000)) LOOP
    _walks := _walks || pool::int;
    pool := 4 * pool;
  END LOOP;
END $$;
CREATE FUNCTION slimvec_docs.rank(version text, query public.vector, given slimvec_docs.candidate[], keep bigint) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  CASE coalesce(version, 'v1_bbe11561f572')
    WHEN 'original' THEN RETURN NULL;
    WHEN 'v1_bbe11561f572' THEN RETURN slimvec_docs.v1_bbe11561f572_rank(query, given, keep);
    ELSE RETURN NULL;
  END CASE;
END $$;
CREATE FUNCTION slimvec_docs.readable() RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  PERFORM FROM slimvec_docs.rows() LIMIT 0;
  RETURN true;
END $$;
CREATE FUNCTION slimvec_docs.rows() RETURNS TABLE(_k1 bigint, _v public.vector)
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT d.id,
     d.embedding
    FROM public.docs d;
END;
CREATE FUNCTION slimvec_docs.scaled(v public.vector, factor double precision, bound double precision) RETURNS public.vector
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
BEGIN
  RETURN ARRAY(SELECT greatest(-bound, least(bound, unnested * factor)) FROM (SELECT unnest(v::real[])) u(unnested))::public.vector;
END $$;
CREATE FUNCTION slimvec_docs.search(query public.vector, k integer DEFAULT 10, filter jsonb DEFAULT NULL::jsonb) RETURNS SETOF slimvec_docs.hit
    LANGUAGE plpgsql STABLE ROWS 10
    AS $_$
DECLARE
  condition text := 'true';
  field text;
  wanted jsonb;
  kind regtype;
BEGIN
  IF query IS NULL OR public.vector_dims(query) <> 8 THEN
    RAISE invalid_parameter_value USING MESSAGE =
      format('the query has %s dimensions; expected 8', coalesce(public.vector_dims(query), 0));
  ELSIF True AND public.vector_norm(query) = 0 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the query is a zero vector, which has no cosine';
  ELSIF k IS NULL OR k NOT BETWEEN 1 AND 100000 THEN
    RAISE invalid_parameter_value USING MESSAGE = format('k is %s; expected 1 to 100000', quote_nullable(k));
  ELSIF jsonb_typeof(filter) <> 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the filter must be a JSON object of columns and values';
  ELSIF filter IS NULL OR filter = '{}' THEN
    RETURN QUERY SELECT _k1, _distance, 1 - _distance FROM (
  SELECT s.*, d._distance FROM unnest((SELECT slimvec_docs.shortlist($1, $2, NULL, NULL, NULL))) s, LATERAL (
    SELECT ((d._v::public.vector OPERATOR(public.<=>) $1) + 0) AS _distance FROM slimvec_docs.rows() d WHERE d._k1 OPERATOR(pg_catalog.=) s._k1 AND d._v IS NOT NULL OFFSET 0) d
  ORDER BY _distance LIMIT $2) best
WHERE _distance <> 'NaN' ORDER BY _distance;
    RETURN;
  END IF;
  FOR field, wanted IN SELECT * FROM jsonb_each(filter) LOOP
    SELECT atttypid INTO kind FROM pg_attribute
    WHERE attrelid = slimvec_docs.source() AND attname = field AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
      RAISE undefined_column USING MESSAGE = format('the filter names %L, which is no column of %s', field, slimvec_docs.source());
    END IF;
    condition := condition || ' AND ' || CASE
      WHEN wanted = 'null' THEN format('d.%I IS NULL', field)
      WHEN kind IN ('jsonb'::regtype, 'json'::regtype) THEN format('d.%I::jsonb @> %L', field, wanted)
      WHEN kind::text LIKE '%[]' THEN format('to_jsonb(d.%I) @> %L', field, wanted)
      WHEN jsonb_typeof(wanted) = 'array' THEN
        format('d.%I = ANY (%L)', field, ARRAY(SELECT jsonb_array_elements_text(wanted)))
      ELSE format('d.%I = %L', field, wanted #>> '{}') END;
  END LOOP;
  RETURN QUERY EXECUTE format('SELECT _k1, _distance, 1 - _distance FROM (
  SELECT s.*, d._distance FROM unnest((SELECT (SELECT _found FROM (
    SELECT _found FROM slimvec_docs.nothing() _found
  UNION ALL (
    WITH _slimvec_matching AS MATERIALIZED (
      SELECT ROW(slimvec_docs._k1(d), NULL)::slimvec_docs.candidate FROM %1$s d WHERE (slimvec_docs._v(d) IS NOT NULL AND %2$s) LIMIT 1000000)
    (
      SELECT _found[:_plan._shortlist] FROM unnest(_plan._walks) _pool, LATERAL (
        SELECT array_agg(_c ORDER BY _c._product DESC) AS _found
        FROM unnest(slimvec_docs.walk(NULL, _plan._query, _pool, _plan._effort, 1000000)) _c
        WHERE EXISTS (SELECT FROM %1$s d WHERE slimvec_docs._k1(d) OPERATOR(pg_catalog.=) _c._k1 AND ((slimvec_docs._v(d) IS NOT NULL AND %2$s)) IS TRUE OFFSET 0)) _walked
      WHERE cardinality(_found) >= 2 * _plan._shortlist
        AND EXISTS (SELECT FROM _slimvec_matching OFFSET least(_plan._few, 1000000 - 1))
      OFFSET 0)
    UNION ALL (
      SELECT _found FROM (
        SELECT slimvec_docs.rank(NULL, _plan._query, ARRAY(TABLE _slimvec_matching), _plan._shortlist) AS _found
        WHERE _plan._effort IS NOT NULL OFFSET 0) _ranked
      WHERE _found IS NOT NULL OFFSET 0)
    OFFSET 0)
  UNION ALL (
    SELECT ARRAY(SELECT ROW(slimvec_docs._k1(d), NULL)::slimvec_docs.candidate FROM %1$s d WHERE (slimvec_docs._v(d) IS NOT NULL AND %2$s)
                 ORDER BY ((slimvec_docs._v(d)::public.vector OPERATOR(public.<=>) _plan._query) + 0) LIMIT _plan._shortlist)
    OFFSET 0)
  ) _ways LIMIT 1)
FROM slimvec_docs.plan($1, $2, true, NULL, NULL) _plan)) s, LATERAL (
    SELECT ((d._v::public.vector OPERATOR(public.<=>) $1) + 0) AS _distance FROM slimvec_docs.rows() d WHERE d._k1 OPERATOR(pg_catalog.=) s._k1 AND d._v IS NOT NULL OFFSET 0) d
  ORDER BY _distance LIMIT $2) best
WHERE _distance <> ''NaN'' ORDER BY _distance', slimvec_docs.source(), condition) USING query, k;
END $_$;
CREATE FUNCTION slimvec_docs.shortlist(query public.vector, wanted numeric, version text, depth integer, effort integer) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  restricted boolean := row_security_active(slimvec_docs.source());
  settings record;
  best slimvec_docs.candidate[];
BEGIN
  IF NOT restricted AND NOT False THEN
    settings := slimvec_docs.plan(query, wanted, false, depth, effort);
    IF cardinality(settings._walks) > 0 THEN
      best := slimvec_docs.walk(version, query, greatest(settings._shortlist, least(settings._effort, 5 * settings._shortlist))::int,
                          settings._effort, settings._shortlist::int);
    END IF;
    IF best IS NOT NULL THEN RETURN best; END IF;
  END IF;
  RETURN (SELECT (SELECT _found FROM (
    SELECT _found FROM slimvec_docs.nothing() _found
  UNION ALL (
    WITH _slimvec_matching AS MATERIALIZED (
      SELECT ROW(d._k1, NULL)::slimvec_docs.candidate FROM slimvec_docs.rows() d WHERE (true) LIMIT 1000000)
    (
      SELECT _found[:_plan._shortlist] FROM unnest(_plan._walks) _pool, LATERAL (
        SELECT array_agg(_c ORDER BY _c._product DESC) AS _found
        FROM unnest(slimvec_docs.walk(version, _plan._query, _pool, _plan._effort, 1000000)) _c
        WHERE EXISTS (SELECT FROM slimvec_docs.rows() d WHERE d._k1 OPERATOR(pg_catalog.=) _c._k1 AND ((true)) IS TRUE OFFSET 0)) _walked
      WHERE cardinality(_found) >= 2 * _plan._shortlist
        AND EXISTS (SELECT FROM _slimvec_matching OFFSET least(_plan._few, 1000000 - 1))
      OFFSET 0)
    UNION ALL (
      SELECT _found FROM (
        SELECT slimvec_docs.rank(version, _plan._query, ARRAY(TABLE _slimvec_matching), _plan._shortlist) AS _found
        WHERE _plan._effort IS NOT NULL OFFSET 0) _ranked
      WHERE _found IS NOT NULL OFFSET 0)
    OFFSET 0)
  UNION ALL (
    SELECT ARRAY(SELECT ROW(d._k1, NULL)::slimvec_docs.candidate FROM slimvec_docs.rows() d WHERE (true)
                 ORDER BY ((d._v::public.vector OPERATOR(public.<=>) _plan._query) + 0) LIMIT _plan._shortlist)
    OFFSET 0)
  ) _ways LIMIT 1)
FROM slimvec_docs.plan(query, wanted, restricted, depth, effort) _plan);
END $$;
CREATE FUNCTION slimvec_docs.slimvec_state() RETURNS text
    LANGUAGE sql STABLE
    RETURN '{"format": 1, "dim": 8, "metric": "cosine", "state": "{\"format\": 1, \"active\": {\"name\": \"v1_bbe11561f572\", \"recipe\": \"balanced8,bit32\", \"transform\": \"bbe1156166d236ac5c96d6cacf7d1e9c\", \"phase\": \"ready\", \"cursor\": null, \"plan\": {\"shortlist\": 28, \"effort\": 96, \"filter_factor\": 3.0, \"rows\": 400, \"k\": 10, \"target\": 0.6, \"recall\": 0.7269662921348314, \"lower_bound\": 0.6824362557569311, \"measured\": false, \"probes\": 89}, \"baseline\": {\"error\": 1.0715859096060263, \"offset\": 0.09165370444004121, \"rows\": 133}}, \"previous\": null, \"pending\": null, \"retired\": [], \"finalized\": false, \"serial\": 1}", "scans": {}}'::text;
CREATE FUNCTION slimvec_docs.source() RETURNS regclass
    LANGUAGE sql STABLE
    RETURN 'public.docs'::regclass;
CREATE FUNCTION slimvec_docs.swap_settings(wanted text[]) RETURNS text[]
    LANGUAGE plpgsql
    AS $$
DECLARE
  names CONSTANT text[] := ARRAY['hnsw.ef_search', 'hnsw.iterative_scan', 'hnsw.max_scan_tuples', 'hnsw.scan_mem_multiplier'];
  saved text[];
  ignored text;
BEGIN
  FOR i IN 1..4 LOOP
    saved[i] := current_setting(names[i]);
    ignored := set_config(names[i], wanted[i], true);
  END LOOP;
  RETURN saved;
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_code(given public.vector) RETURNS slimvec_docs.v1_bbe11561f572_coded
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  y public.vector;
  length float8;
BEGIN
  IF public.vector_dims(given) <> 8 OR slimvec_docs.v1_bbe11561f572_matrix('mean') IS NULL THEN RETURN NULL; END IF;
  y := public.l2_normalize(given);
  IF public.vector_norm(y) = 0 THEN RETURN NULL; END IF;
  y := y OPERATOR(public.-) (slimvec_docs.v1_bbe11561f572_matrix('mean'))[1];
  y := ARRAY(SELECT public.inner_product(y, unnest(slimvec_docs.v1_bbe11561f572_matrix('basis'))))::public.vector;
  length := public.vector_norm(y);
  y := public.subvector(y, 1, 8);
  y := slimvec_docs.scaled(public.l2_normalize(y), length, 1e30);
  y := ARRAY(SELECT public.inner_product(y, unnest(slimvec_docs.v1_bbe11561f572_matrix('rotation'))))::public.vector;
  RETURN ROW(public.vector_norm(y), public.binary_quantize(y))::slimvec_docs.v1_bbe11561f572_coded;
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_complete() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
  leaf regclass;
  lacking boolean;
BEGIN
  FOR leaf IN SELECT relid FROM pg_partition_tree(slimvec_docs.source())
              WHERE isleaf AND relid NOT IN (SELECT partition FROM slimvec_docs.v1_bbe11561f572_partitions) LOOP
    EXECUTE format('SELECT EXISTS (SELECT FROM (SELECT slimvec_docs._k1(d), slimvec_docs._v(d) FROM %s d WHERE slimvec_docs._v(d) IS NOT NULL LIMIT 4) s(_k1, _v)
WHERE CASE WHEN NOT EXISTS (SELECT FROM slimvec_docs.v1_bbe11561f572_codes c WHERE c._k1 OPERATOR(pg_catalog.=) s._k1 OFFSET 0) THEN (slimvec_docs.v1_bbe11561f572_code(_v::public.vector)).code IS NOT NULL END)', leaf) INTO lacking;
    IF lacking THEN RETURN false; END IF;
  END LOOP;
  RETURN true;
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_gain() RETURNS double precision
    LANGUAGE sql IMMUTABLE
    RETURN 1.0;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_matrix(wanted text) RETURNS public.vector[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
  RETURN (SELECT matrix[:] FROM slimvec_docs.v1_bbe11561f572_readable_weights WHERE name = wanted);
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_query(given public.vector) RETURNS public.vector
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  y public.vector;
BEGIN
  IF public.vector_dims(given) <> 8 OR slimvec_docs.v1_bbe11561f572_matrix('mean') IS NULL THEN RETURN NULL; END IF;
  y := public.l2_normalize(given);
  IF public.vector_norm(y) = 0 THEN RETURN NULL; END IF;
  y := y OPERATOR(public.-) (slimvec_docs.v1_bbe11561f572_matrix('query_mean'))[1];
  y := ARRAY(SELECT public.inner_product(y, unnest(slimvec_docs.v1_bbe11561f572_matrix('query_basis'))))::public.vector;
  RETURN y;
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_rank(query public.vector, given slimvec_docs.candidate[], keep bigint) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  y public.vector := slimvec_docs.v1_bbe11561f572_query(query);
  length float8 := public.vector_norm(y);
  unit public.vector := public.l2_normalize(y);
  probe varbit := public.binary_quantize(y);
  probe0 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(-0.259296056661107::real, ARRAY[32])::public.vector);
  probe1 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(-0.1296480283305535::real, ARRAY[32])::public.vector);
  probe2 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(0.1296480283305535::real, ARRAY[32])::public.vector);
  probe3 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(0.259296056661107::real, ARRAY[32])::public.vector);
BEGIN
  IF y IS NULL OR cardinality(given) >= 1000000 THEN RETURN NULL; END IF;
  RETURN (
    WITH scored AS MATERIALIZED (
      SELECT s.*, length * 0.030580638118385628::float8 * norm * (80.0::float8 - ((code OPERATOR(public.<~>) probe) + (code OPERATOR(public.<~>) probe0) + (code OPERATOR(public.<~>) probe1) + (code OPERATOR(public.<~>) probe2) + (code OPERATOR(public.<~>) probe3))) AS product FROM (SELECT DISTINCT _k1 FROM unnest(given)) s
      LEFT JOIN slimvec_docs.v1_bbe11561f572_visible() c ON c._k1 OPERATOR(pg_catalog.=) s._k1)
    SELECT ARRAY(SELECT ROW(_k1, product)::slimvec_docs.candidate FROM (
      (SELECT * FROM scored WHERE product IS NOT NULL ORDER BY product DESC LIMIT keep)
      UNION ALL SELECT * FROM scored WHERE product IS NULL) c));
END $$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_sync(bigint) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  fresh slimvec_docs.v1_bbe11561f572_coded := (SELECT slimvec_docs.v1_bbe11561f572_code(d._v::public.vector) FROM slimvec_docs.rows() d WHERE d._k1 OPERATOR(pg_catalog.=) $1 LIMIT 1);
BEGIN
  IF fresh.code IS NULL THEN
    DELETE FROM slimvec_docs.v1_bbe11561f572_codes c WHERE c._k1 OPERATOR(pg_catalog.=) $1;
  ELSE
    INSERT INTO slimvec_docs.v1_bbe11561f572_codes VALUES ($1, fresh.norm, EXISTS (
      SELECT FROM slimvec_docs.v1_bbe11561f572_codes c WHERE hashtext(md5(pg_catalog.varbit_send(c.code))) = hashtext(md5(pg_catalog.varbit_send(fresh.code))) OFFSET 4 - 1),
      fresh.code)
    ON CONFLICT (_k1) DO UPDATE SET norm = excluded.norm, crowded = excluded.crowded, code = excluded.code;
  END IF;
END $_$;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_trigger() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    BEGIN
      LOCK slimvec_docs.v1_bbe11561f572_codes NOWAIT;
      TRUNCATE slimvec_docs.v1_bbe11561f572_codes;
    EXCEPTION WHEN lock_not_available OR object_in_use THEN
      DELETE FROM slimvec_docs.v1_bbe11561f572_codes;
    END;
  ELSIF TG_OP = 'DELETE' THEN
    PERFORM slimvec_docs.v1_bbe11561f572_sync(slimvec_docs._k1(OLD));
  ELSE
    IF TG_OP = 'UPDATE' THEN
      IF record_image_ne(ROW(slimvec_docs._k1(OLD)), ROW(slimvec_docs._k1(NEW))) THEN PERFORM slimvec_docs.v1_bbe11561f572_sync(slimvec_docs._k1(OLD)); END IF;
    END IF;
    PERFORM slimvec_docs.v1_bbe11561f572_sync(slimvec_docs._k1(NEW));
  END IF;
  RETURN NULL;
END $$;
CREATE TABLE slimvec_docs.v1_bbe11561f572_codes (
    _k1 bigint NOT NULL,
    norm real,
    crowded boolean NOT NULL,
    code bit(32) NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_codes ALTER COLUMN code SET STORAGE MAIN;
CREATE VIEW slimvec_docs.v1_bbe11561f572_readable_codes AS
 SELECT _k1,
    norm,
    crowded,
    code
   FROM slimvec_docs.v1_bbe11561f572_codes
  WHERE (slimvec_docs.readable() AND (NOT row_security_active((slimvec_docs.source())::oid)));
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_visible() RETURNS SETOF slimvec_docs.v1_bbe11561f572_codes
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT v1_bbe11561f572_readable_codes._k1,
     v1_bbe11561f572_readable_codes.norm,
     v1_bbe11561f572_readable_codes.crowded,
     v1_bbe11561f572_readable_codes.code
    FROM slimvec_docs.v1_bbe11561f572_readable_codes;
END;
CREATE FUNCTION slimvec_docs.v1_bbe11561f572_walk(query public.vector, pool integer, effort integer, keep integer) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  y public.vector := slimvec_docs.v1_bbe11561f572_query(query);
  length float8 := public.vector_norm(y);
  unit public.vector := public.l2_normalize(y);
  probe varbit := public.binary_quantize(y);
  probe0 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(-0.259296056661107::real, ARRAY[32])::public.vector);
  probe1 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(-0.1296480283305535::real, ARRAY[32])::public.vector);
  probe2 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(0.1296480283305535::real, ARRAY[32])::public.vector);
  probe3 varbit := public.binary_quantize(unit OPERATOR(public.-) array_fill(0.259296056661107::real, ARRAY[32])::public.vector);
  saved text[];
  best slimvec_docs.candidate[];
BEGIN
  IF y IS NULL OR False AND NOT slimvec_docs.v1_bbe11561f572_complete() THEN RETURN NULL; END IF;
  saved := slimvec_docs.swap_settings(slimvec_docs.walk_settings(effort));
  WITH near AS MATERIALIZED (
    SELECT _k1, (code OPERATOR(public.<~>) probe) AS rough, length * 0.030580638118385628::float8 * norm * (80.0::float8 - ((code OPERATOR(public.<~>) probe) + (code OPERATOR(public.<~>) probe0) + (code OPERATOR(public.<~>) probe1) + (code OPERATOR(public.<~>) probe2) + (code OPERATOR(public.<~>) probe3))) AS product FROM slimvec_docs.v1_bbe11561f572_visible() WHERE NOT crowded
    ORDER BY rough LIMIT pool)
  SELECT ARRAY(
    SELECT ROW(_k1, product)::slimvec_docs.candidate FROM (
      SELECT _k1, product FROM near UNION ALL
      SELECT _k1, length * 0.030580638118385628::float8 * norm * (80.0::float8 - ((code OPERATOR(public.<~>) probe) + (code OPERATOR(public.<~>) probe0) + (code OPERATOR(public.<~>) probe1) + (code OPERATOR(public.<~>) probe2) + (code OPERATOR(public.<~>) probe3))) FROM slimvec_docs.v1_bbe11561f572_visible() WHERE crowded AND (code OPERATOR(public.<~>) probe) <= (SELECT max(rough) FROM near)) c
    ORDER BY product DESC LIMIT keep)
  INTO best WHERE (SELECT count(*) FROM near) = pool;
  saved := slimvec_docs.swap_settings(saved);
  RETURN best;
END $$;
CREATE FUNCTION slimvec_docs.walk(version text, query public.vector, pool integer, effort integer, keep integer) RETURNS slimvec_docs.candidate[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  CASE coalesce(version, 'v1_bbe11561f572')
    WHEN 'original' THEN RETURN slimvec_docs.original_walk(query, pool, effort);
    WHEN 'v1_bbe11561f572' THEN RETURN slimvec_docs.v1_bbe11561f572_walk(query, pool, effort, keep);
    ELSE RETURN NULL;
  END CASE;
END $$;
CREATE FUNCTION slimvec_docs.walk_settings(effort integer) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    RETURN ARRAY[(GREATEST(1, LEAST(effort, 1000)))::text, 'relaxed_order'::text, '2147483647'::text, '1000'::text];
CREATE TABLE slimvec_docs.v1_bbe11561f572_partitions (
    partition regclass NOT NULL
);
CREATE TABLE slimvec_docs.v1_bbe11561f572_weights (
    name text NOT NULL,
    matrix public.vector[],
    archive bytea
);
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_weights ALTER COLUMN matrix SET STORAGE EXTERNAL;
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_weights ALTER COLUMN archive SET STORAGE EXTERNAL;
CREATE VIEW slimvec_docs.v1_bbe11561f572_readable_weights AS
 SELECT name,
    matrix,
    archive
   FROM slimvec_docs.v1_bbe11561f572_weights
  WHERE slimvec_docs.readable();
COPY public.docs (id, embedding) FROM stdin;
0	[-0.22,0.52,0.44,0.06,0.12,-0.42,0.38,-0.38]
1	[0.25,0.51,0.13,0.46,-0.36,-0.01,0.54,-0.19]
10	[-0.28,0.6,0.3,0.21,0.4,-0.14,0.47,0.17]
100	[0.05,-0.53,-0.69,-0.11,0.04,-0.4,0.26,0.07]
101	[0.07,-0.61,-0.59,0.11,0.41,-0.25,-0.01,-0.18]
102	[-0.28,0.01,-0.12,0.61,-0.69,-0.12,0.23,-0.02]
103	[-0.22,0.58,0.02,0.12,0.12,-0.33,0.68,-0.12]
104	[-0.02,0.64,0.19,0.33,0.43,-0.17,0.39,-0.29]
105	[0.01,-0.19,0.08,0.23,0.49,-0.36,0.65,-0.35]
106	[0.05,-0.11,0.3,0.2,0.3,0,0.88,0.04]
107	[0.52,0.08,-0.02,-0.32,-0.47,0.59,0.24,0.03]
108	[0.65,-0.49,-0.01,0.34,-0.32,-0.23,0.19,0.13]
109	[-0.08,0.38,-0.59,-0.15,-0.45,-0.14,0.39,0.32]
11	[0.09,0.11,-0.29,0.81,-0.23,-0.19,-0.12,-0.37]
110	[-0.58,0.3,-0.06,-0.04,-0.25,-0.56,0.13,0.42]
111	[-0.07,-0.3,0.26,0.58,-0.22,-0.63,0.07,-0.21]
112	[-0.09,0.1,-0.47,0.35,-0.76,-0.23,-0.03,0.1]
113	[-0.34,0.72,-0.05,-0.15,0.18,-0.4,0,-0.38]
114	[-0.16,-0.07,-0.12,0.34,-0.77,0.36,0.18,-0.29]
115	[0.16,0.43,-0.12,-0.18,-0.19,0.37,0.75,0.09]
116	[-0.15,0.17,-0.59,-0.15,-0.29,-0.15,0.21,0.65]
117	[-0.53,0.19,-0.46,-0.04,-0.01,0.19,0.64,0.14]
118	[0.16,0.16,0.02,0.85,0.03,0.22,0.35,0.21]
119	[0.01,0.3,-0.02,0.45,0.2,0.07,0.81,-0.12]
12	[-0.26,0.36,0.51,-0.04,0.03,-0.44,-0.44,0.4]
120	[0.23,-0.17,-0.43,0.06,0.7,-0.45,0.16,-0.05]
121	[0.42,0.08,-0.19,0.02,-0.75,0.14,0.38,-0.22]
122	[-0.34,0.03,-0.34,-0.68,-0.29,-0.38,-0.09,0.25]
123	[-0.3,0.28,-0.38,0.14,-0.59,-0.16,0.48,-0.25]
124	[0.23,-0.03,0.06,0.52,0.24,-0.06,0.66,-0.43]
125	[-0.4,0.52,0.07,0.18,-0.59,0.14,0.4,0.02]
126	[-0.46,-0.09,-0.55,0.02,-0.06,0.08,0.65,0.22]
127	[0.44,0.43,0.1,0.28,-0.18,0.59,-0.05,-0.38]
128	[-0.5,0.28,0.17,0.05,-0.47,0.48,0.39,-0.21]
129	[-0.58,-0.22,-0.27,0.22,0.12,0.64,0.1,0.24]
13	[0.12,0.33,-0.32,0.4,0.54,-0.17,0.54,-0.03]
130	[0.06,-0.02,-0.61,-0.51,-0.22,-0.09,0.37,-0.42]
131	[-0.48,0.2,0.08,0.23,-0.55,-0.35,-0.22,0.44]
132	[0.5,0.45,-0.16,0.24,-0.16,-0.17,0.64,-0.02]
133	[0.1,0.52,-0.04,-0.12,0.22,0.59,-0.51,-0.19]
134	[-0.25,-0.11,0.48,-0.62,-0.3,0.46,-0.04,-0.07]
135	[-0.35,0.27,0.2,0.09,0.16,-0.23,0.38,0.73]
136	[0.06,0.6,-0.48,-0.31,0,-0.12,-0.53,-0.11]
137	[-0.34,0.46,-0.22,0.57,0.19,-0.39,0.1,0.31]
138	[0.06,-0.41,-0.06,0.1,0.27,0.51,0.11,-0.68]
139	[-0.25,0.62,-0.42,0.04,0.21,-0.48,0.19,-0.23]
14	[0.07,-0.35,-0.19,-0.11,0.43,-0.39,0.25,-0.65]
140	[-0.65,0.71,0.08,-0.17,-0.13,0.17,-0.01,0.08]
141	[0.27,-0.53,-0.49,-0.26,-0.31,-0.13,0.46,-0.15]
142	[0.31,0.46,-0.25,0.47,-0.14,-0.42,0.02,-0.45]
143	[-0.12,0.19,-0.14,0.22,-0.66,-0.55,-0.06,0.38]
144	[-0.4,0.24,-0.21,-0.13,-0.8,0.26,0.08,0.09]
145	[0.13,0.15,-0.19,-0.09,-0.45,0.45,0.68,0.2]
146	[0.36,0.44,-0.16,0.24,0.02,-0.42,0.43,-0.49]
147	[0.03,0.2,-0.24,0.63,0.29,-0.35,0.54,0.05]
148	[0.39,0.64,-0.28,0.32,-0.34,-0.01,-0.29,0.24]
149	[-0.07,-0.18,-0.07,0.03,-0.86,-0.16,0.16,-0.41]
15	[-0.62,-0.07,-0.67,0.09,-0.06,-0.37,0.04,0.04]
150	[-0.01,0.34,0.05,-0.3,-0.05,0.06,0.43,0.77]
151	[0.03,0.46,0.08,0.07,-0.63,0.03,-0.21,-0.58]
152	[-0.18,-0.27,0.09,-0.26,-0.77,-0.38,0.24,-0.2]
153	[0.02,-0.26,-0.33,0.33,-0.54,0.06,-0.14,-0.63]
154	[0.38,0.14,0.24,0.04,-0.53,-0.47,-0.5,-0.17]
155	[0.3,0.85,-0.26,-0.06,0.19,0.11,-0.28,-0.06]
156	[-0.3,-0.04,-0.04,-0.41,0.03,-0.05,-0.28,0.81]
157	[-0.17,-0.26,-0.37,0.26,-0.46,-0.21,0.66,-0.01]
158	[0.38,0.21,0.07,0.24,-0.25,0.3,-0.12,-0.77]
159	[0.04,-0.07,-0.33,-0.24,-0.78,-0.13,0.32,0.32]
16	[-0.27,0.25,-0.25,0.2,-0.12,-0.31,0.3,0.75]
160	[0.31,-0.1,-0.85,-0.31,-0.08,-0.17,0.09,0.18]
161	[0.66,-0.21,-0.02,0.29,-0.23,0.01,-0.17,0.59]
162	[-0.49,0.19,-0.24,0.01,-0.54,-0.12,-0.15,0.58]
163	[-0.3,0.49,0.35,-0.03,-0.18,-0.36,0.47,0.4]
164	[-0.56,0.43,-0.02,0.01,-0.25,-0.24,-0.52,-0.33]
165	[-0.62,0.48,0.13,-0.28,-0.19,0.37,0.26,0.23]
166	[-0.04,0.4,0.31,-0.29,0.29,-0.32,0.67,0.13]
167	[-0.21,0.13,0.31,0.2,-0.2,-0.59,0.53,0.37]
168	[0.08,0.34,-0.17,0.28,0.27,-0.3,-0.01,-0.78]
169	[-0.14,-0.38,-0.52,0,-0.25,-0.56,0.15,0.42]
17	[0.14,-0.37,0.32,0.34,-0.25,-0.01,0.73,-0.16]
170	[0.64,0.21,0.06,-0.36,-0.12,-0.4,-0.48,-0.04]
171	[0.52,0.02,-0.62,-0.29,-0.02,-0.02,0.51,-0.02]
172	[0.5,-0.12,-0.07,-0.14,0.48,0.02,0.64,0.27]
173	[0.75,0.22,0.06,-0.02,0.44,0.32,0.22,-0.2]
174	[0.47,-0.32,-0.28,0.73,-0.11,-0.05,-0.11,0.23]
175	[-0.07,0.3,-0.21,0.37,0.2,0.05,0.82,-0.01]
176	[-0.42,0.38,0.15,-0.19,0.21,-0.13,0.72,0.2]
177	[-0.12,0.7,-0.18,0.5,0.07,0.04,-0.14,-0.43]
178	[-0.2,-0.08,0.04,-0.82,-0.43,0.04,0.18,0.25]
179	[-0.17,0.63,-0.04,0.17,0.09,0.01,-0.58,-0.44]
18	[-0.24,0.09,-0.81,0.13,0.1,0.17,0.17,0.44]
180	[0.25,-0.23,-0.48,0.4,0.01,0.07,0.68,-0.13]
181	[0.06,0.15,0.36,0.39,0.01,0.35,0.32,0.69]
182	[0.11,0.44,-0.31,0.58,0.2,-0.04,0.54,-0.16]
183	[0.11,0.32,-0.18,0.15,-0.61,-0.24,-0.59,-0.22]
184	[-0.1,0.1,-0.41,-0.18,-0.79,-0.35,-0.17,-0.14]
185	[-0.31,0.3,-0.18,-0.11,-0.83,0.08,0.2,0.16]
186	[-0.1,0.76,-0.17,-0.22,-0.29,-0.15,-0.01,-0.48]
187	[-0.42,0.33,-0.2,-0.09,-0.11,-0.13,0.57,0.56]
188	[-0.77,-0.11,0.04,0.28,-0.18,0.44,-0.22,0.21]
189	[0.25,0,0.06,0.52,0.33,-0.26,0.36,0.59]
19	[0.28,-0.01,-0.65,-0.23,-0.61,-0.26,-0.06,-0.06]
190	[0.21,-0.21,-0.38,0.25,-0.48,0.27,0.51,-0.37]
191	[-0.21,0.38,-0.08,-0.08,-0.16,-0.11,0.87,0.09]
192	[0.62,0.3,0.25,0.12,-0.39,-0.24,-0.12,0.48]
193	[-0.26,0.7,-0.04,0.31,-0.15,0.33,-0.47,-0.07]
194	[-0.11,0.4,0.1,-0.02,-0.84,-0.04,0.16,0.29]
195	[-0.4,0.31,-0.34,-0.4,0,0.25,0.14,-0.62]
196	[-0.03,0.23,-0.61,0.14,-0.2,0.23,-0.39,-0.55]
197	[-0.01,0.22,0.32,-0.05,-0.05,-0.18,0.79,0.44]
198	[-0.39,-0.13,-0.32,-0.04,0.46,-0.07,0.55,0.45]
199	[0.31,0.31,0.25,0.6,-0.3,0.44,-0.3,-0.07]
2	[0.37,0.38,0.13,0.03,0.08,-0.02,0.83,0.11]
20	[-0.5,0.11,0.28,0.18,-0.46,0.64,0.08,0.05]
200	[-0.19,0.4,-0.17,-0.14,-0.32,-0.29,0.75,0.03]
201	[0.17,-0.75,0.43,0.2,-0.33,-0.1,0.22,0.14]
202	[-0.06,0.17,-0.21,0.22,0.24,-0.45,0.49,0.6]
203	[-0.31,-0.47,-0.33,-0.34,-0.19,0.25,0.57,0.2]
204	[0.12,-0.12,0.12,-0.4,-0.74,0.01,0.35,0.36]
205	[-0.54,-0.25,0.34,0.1,-0.15,0.63,0.13,0.28]
206	[-0.58,0.42,-0.21,0,-0.22,0.37,0.51,-0.02]
207	[-0.41,0.34,-0.11,0.39,0.47,-0.18,0.49,0.24]
208	[-0.58,0.17,-0.29,0.01,-0.47,-0.49,0.2,-0.22]
209	[0.04,-0.23,0.07,-0.38,0.36,0.37,0.51,0.52]
21	[0.26,-0.08,-0.44,0.35,-0.15,0.48,-0.58,0.07]
210	[-0.02,0.65,0.08,0.43,-0.12,-0.2,0.57,-0.06]
211	[-0.27,0.5,-0.55,0.2,-0.45,0.22,-0.2,-0.19]
212	[-0.18,-0.08,-0.12,0.6,-0.71,-0.24,0.05,-0.13]
213	[0.36,0.26,0.36,0.04,-0.48,0.6,0.14,-0.27]
214	[-0.68,0.31,-0.06,0.28,0.09,0.11,0.53,-0.25]
215	[0.21,-0.36,0.07,-0.71,0.1,-0.13,0.08,0.53]
216	[-0.45,-0.12,-0.32,-0.16,-0.68,-0.19,0.31,-0.23]
217	[0.06,0.17,-0.61,0.55,-0.38,0.21,-0.17,-0.27]
218	[-0.39,0.03,-0.18,-0.17,0.34,-0.45,0.67,-0.15]
219	[-0.09,0.57,0.15,0.01,0.15,0.03,-0.71,0.34]
22	[0.21,-0.11,-0.65,-0.19,0.18,0.26,-0.61,-0.07]
220	[0.34,0.06,0.32,0.77,-0.06,0.06,0.28,-0.31]
221	[-0.18,-0.04,-0.52,-0.1,0.48,0.05,0.56,0.37]
222	[0.04,0.17,0.03,0.07,0.32,0.02,0.87,0.31]
223	[0.21,0.8,0.36,0.37,0.12,0.08,0.15,-0.03]
224	[0.41,-0.33,-0.61,0.2,0.14,0.22,-0.47,-0.17]
225	[-0.22,-0.39,0.17,-0.29,-0.34,0.26,0.69,0.15]
226	[0.14,-0.05,-0.59,0.16,-0.16,-0.64,-0.35,-0.21]
227	[0.56,0.16,-0.07,-0.32,-0.45,-0.45,0.37,0.06]
228	[-0.37,0,-0.17,0.34,0.29,-0.03,0.64,0.47]
229	[0.67,-0.01,-0.42,0.09,0.01,0.57,-0.19,0.02]
23	[0.2,-0.09,-0.47,-0.02,-0.49,-0.14,-0.6,-0.35]
230	[0.05,-0.29,-0.04,0.29,0.09,-0.44,0.76,0.21]
231	[-0.16,0.51,0.14,-0.36,0.01,-0.69,-0.13,0.27]
232	[0.29,0.54,-0.16,0.43,-0.01,0.48,0.06,0.43]
233	[0.37,-0.54,-0.24,-0.15,0.02,-0.37,0.26,-0.54]
234	[-0.58,0.11,0.02,-0.03,-0.3,0.53,-0.4,0.34]
235	[-0.01,-0.13,-0.35,0.09,0.07,0.56,0.72,0.14]
236	[-0.55,-0.3,0.01,0.12,0.6,0.04,0.34,-0.33]
237	[-0.28,0.12,-0.22,-0.7,-0.06,-0.11,0.6,0.02]
238	[-0.1,0.51,-0.47,0.1,0.4,-0.1,0.21,-0.54]
239	[-0.18,0.03,-0.14,-0.3,-0.31,0.36,0.78,0.13]
24	[-0.55,0.22,-0.16,-0.02,-0.24,-0.29,0.69,-0.04]
240	[0.05,0.27,-0.38,0.13,0.16,0.49,0.39,0.59]
241	[-0.11,0.4,-0.54,0.03,0,0.47,0.23,0.52]
242	[0.01,-0.62,0.26,0.08,-0.29,-0.5,0.42,-0.18]
243	[0,0.01,-0.33,0.47,0.22,0.61,0.2,-0.47]
244	[-0.27,0.59,-0.17,-0.16,0.08,-0.37,0.58,0.21]
245	[0.07,0.27,0.33,0.13,0.56,0.45,0.5,0.15]
246	[0.16,0.12,-0.12,0.29,-0.88,-0.26,-0.09,-0.14]
247	[0.15,-0.21,-0.14,0,-0.59,0.02,0.18,0.73]
248	[0.2,0.39,-0.7,0.27,0.3,0.23,0.14,0.28]
249	[-0.29,-0.23,-0.01,0.21,0.69,0,0.45,0.38]
25	[0.3,0.37,-0.65,0.08,0.2,-0.44,-0.12,-0.3]
250	[-0.23,0.28,0.03,0.3,0.44,-0.08,0.75,0.03]
251	[0.11,0.26,-0.77,-0.08,-0.37,-0.02,0.23,-0.35]
252	[0.38,0.19,0.41,-0.12,-0.29,0.61,-0.33,-0.27]
253	[-0.22,0.02,-0.42,-0.17,0.03,0.04,0.86,-0.03]
254	[-0.18,0.12,-0.71,0.52,0.05,0.14,-0.27,-0.27]
255	[0.06,0.03,0.14,0.91,0.34,-0.05,-0.18,-0.01]
256	[0.43,0.14,-0.74,0.32,0.24,-0.13,-0.19,-0.18]
257	[0.43,0.04,-0.08,0.04,-0.09,-0.14,0.34,-0.82]
258	[0.25,-0.54,-0.15,0.15,-0.29,-0.04,0.71,-0.09]
259	[-0.48,0.21,-0.17,0.17,0.03,-0.14,0.8,0.11]
26	[-0.16,-0.03,-0.29,-0.63,-0.5,0.03,0.48,0.11]
260	[-0.21,-0.01,-0.38,-0.62,0.08,-0.34,-0.38,-0.39]
261	[0.39,0.13,0.37,-0.25,-0.69,-0.18,0.21,0.28]
262	[-0.13,0.66,-0.17,0.2,0.21,0.4,-0.34,-0.4]
263	[0.03,-0.05,-0.08,0.09,0.23,-0.62,0.65,-0.34]
264	[0.04,0.17,-0.37,-0.08,-0.52,0.45,0.5,-0.32]
265	[0,0.15,0.6,-0.41,0.3,0.17,0.56,-0.11]
266	[-0.13,0.44,0.69,0.22,-0.27,-0.01,0.32,-0.31]
267	[0.42,0.2,-0.05,0.51,-0.12,0.42,-0.51,-0.25]
268	[-0.32,-0.02,-0.48,0.13,-0.17,-0.36,0.7,0.02]
269	[-0.44,-0.53,0.22,0.07,-0.53,0.22,0.1,-0.36]
27	[0.2,-0.18,0.24,0.01,0.63,-0.25,0.59,0.25]
270	[0.07,0.72,-0.18,0.33,-0.14,-0.27,-0.04,-0.5]
271	[0.14,-0.54,-0.59,0.4,-0.06,0.35,0.21,0.1]
272	[0.28,0.57,-0.39,-0.03,-0.1,0.21,0.4,0.48]
273	[-0.56,0.02,-0.01,0.01,0.78,0.23,0.06,0.15]
274	[-0.06,0.56,-0.27,0,-0.58,-0.41,-0.25,-0.18]
275	[0.21,-0.37,-0.53,0.12,-0.05,0.31,0.6,0.27]
276	[0.03,0.63,-0.09,0.07,-0.41,0.29,0.5,-0.29]
277	[-0.04,-0.33,0.02,-0.41,0.38,0.42,-0.07,-0.63]
278	[0.29,0.23,-0.43,-0.2,-0.49,-0.24,0.49,0.31]
279	[-0.39,-0.35,0.33,0.23,0.3,-0.24,-0.64,-0.04]
28	[0.02,0.71,-0.26,0.08,-0.55,-0.03,-0.13,-0.33]
280	[-0.08,-0.27,0.28,-0.28,-0.56,-0.08,-0.65,0.13]
281	[-0.49,0.19,0.02,0.26,-0.43,-0.52,0.34,0.3]
282	[-0.08,0.42,0.49,0.39,-0.17,-0.13,0.59,-0.19]
283	[0.31,0.18,0.02,0.6,0.56,0.28,0.34,-0.01]
284	[0.62,0.39,0.3,-0.27,0.52,0.03,0.1,0.13]
285	[-0.23,0.46,0.11,0.04,-0.31,-0.25,0.75,0.03]
286	[-0.07,0.32,0.5,0.23,0.55,-0.54,0.08,-0.04]
287	[0.06,0.14,-0.02,0.7,0.52,-0.22,0.22,0.35]
288	[-0.17,0.07,-0.15,0.04,-0.3,-0.06,0.72,0.58]
289	[-0.43,0.33,-0.22,0.07,0.06,-0.15,0.76,-0.23]
29	[-0.34,0.57,-0.33,0.11,0.37,-0.41,-0.17,0.32]
290	[0.29,0.64,0.46,0.25,0,0.33,0.36,-0.04]
291	[0.35,-0.17,0.1,-0.01,0.05,-0.42,-0.22,-0.78]
292	[-0.11,-0.48,0,0.2,-0.17,-0.06,0.38,-0.74]
293	[0.03,0.49,-0.44,0.11,-0.2,-0.6,-0.11,0.37]
294	[-0.32,0.6,-0.15,0.03,-0.6,0.12,-0.18,0.34]
295	[0.11,0.38,-0.41,-0.03,-0.08,-0.57,-0.36,-0.46]
296	[-0.13,0.53,-0.41,-0.18,-0.61,-0.29,0.22,-0.04]
297	[-0.47,0.26,-0.57,-0.17,0.2,0.47,-0.27,-0.11]
298	[-0.08,0.35,-0.57,0.16,-0.23,0.03,0.2,-0.65]
299	[0.25,-0.07,0.05,0.27,0.3,-0.86,-0.02,0.17]
3	[-0.04,0.39,-0.22,-0.12,0.5,0.42,0.12,-0.59]
30	[0.42,-0.64,-0.4,0.01,0.12,0.18,-0.3,0.34]
300	[0.6,0.05,0.44,0.32,-0.11,-0.06,0.13,-0.55]
301	[0.45,0.41,0.31,0.04,0.1,-0.06,-0.66,0.28]
302	[-0.22,0.07,0.06,-0.22,-0.11,0.02,0.69,-0.64]
303	[-0.36,-0.1,-0.33,-0.03,0.85,-0.02,0.16,-0.04]
304	[-0.21,0.53,0.19,-0.58,-0.18,0.35,-0.36,0.13]
305	[0.32,-0.17,0.69,-0.02,0.14,-0.3,-0.43,0.3]
306	[-0.04,-0.23,-0.45,0.59,0.01,0.18,0.29,-0.53]
307	[0.05,0.29,-0.09,0.02,-0.59,-0.53,0.43,0.31]
308	[0.21,-0.08,-0.11,0.59,-0.28,-0.46,0.53,0.14]
309	[0,0.63,0.08,0.26,0.12,0.15,0.7,0.01]
31	[-0.32,0.01,0.13,0.65,0.07,0.2,0.11,0.64]
310	[-0.45,0.46,-0.54,0.07,0.05,0.17,0.45,0.23]
311	[-0.6,0.25,-0.33,-0.02,-0.39,0.02,-0.47,-0.31]
312	[-0.42,-0.11,-0.16,0.45,0.38,0.4,0.01,0.52]
313	[0.26,-0.29,-0.02,-0.05,0.1,0.12,0.87,0.25]
314	[-0.43,0.36,-0.49,0.45,-0.27,-0.09,0.36,-0.17]
315	[-0.11,0.05,-0.23,-0.13,-0.67,-0.55,0.04,0.39]
316	[0.08,0.62,0.05,0.55,0.21,0.07,0.02,-0.5]
317	[-0.12,0.17,0.36,-0.17,-0.62,0.49,-0.33,0.25]
318	[-0.39,0.11,0.14,0.43,-0.07,0.14,0.28,-0.73]
319	[0,0.17,0.27,0.56,0.32,-0.63,0.22,0.19]
32	[-0.11,0.42,-0.23,0,0.03,0.52,0.05,-0.7]
320	[-0.39,0.1,-0.24,-0.49,-0.63,0.03,-0.32,-0.21]
321	[-0.13,-0.67,-0.11,0.39,-0.5,0.27,-0.07,-0.2]
322	[-0.49,0.22,0,0.67,0.32,0.32,0.25,0]
323	[-0.18,-0.02,-0.31,0.4,0.45,-0.3,0.62,0.2]
324	[-0.22,0.15,-0.18,0.39,-0.78,-0.12,0.13,0.33]
325	[0.05,0.22,-0.12,-0.07,-0.29,-0.41,0.65,0.51]
326	[0.02,0.13,-0.01,0.03,-0.21,0.21,0.89,0.33]
327	[-0.23,0.33,0.03,-0.1,-0.33,-0.56,0.13,-0.63]
328	[-0.16,0.43,0.21,0.14,0.04,-0.61,0.45,-0.39]
329	[0.26,0.02,-0.62,0.01,-0.7,0,0.09,0.24]
33	[-0.31,0.61,0.14,-0.25,0.38,0.23,0.49,-0.11]
330	[-0.01,0.1,0.52,0.3,0.59,0.14,0.49,-0.13]
331	[0.56,0.07,0.31,0.34,-0.28,-0.4,0.03,0.47]
332	[0.36,0.23,-0.38,0.38,-0.17,-0.1,-0.2,-0.67]
333	[-0.36,0.12,-0.18,0.61,-0.1,-0.04,0.14,-0.64]
334	[-0.52,0.2,-0.01,-0.03,0.07,0.01,0.79,-0.25]
335	[-0.11,0.24,-0.53,-0.15,-0.21,-0.35,0.61,0.29]
336	[-0.43,-0.47,0.17,0.25,0.03,0.68,0,-0.19]
337	[0.03,0.05,-0.05,0.03,0.01,-0.56,0.73,0.38]
338	[-0.3,0.19,-0.07,0.83,-0.16,-0.12,-0.02,-0.38]
339	[-0.14,0.7,0.01,0.48,-0.41,-0.28,0.04,0.12]
34	[0.08,0.82,0.3,-0.06,0.05,0.08,0.38,-0.28]
340	[0.06,-0.16,-0.32,0.23,0.31,-0.04,0.84,0.08]
341	[-0.49,0.3,0.02,-0.3,-0.25,-0.1,0.71,0.07]
342	[-0.21,0.19,-0.24,0.21,-0.89,-0.08,0.06,-0.09]
343	[0.16,-0.28,0.13,0.18,-0.21,0.39,0.56,-0.59]
344	[-0.05,0.14,-0.92,-0.05,-0.05,0.25,-0.18,0.18]
345	[0.13,0.83,-0.14,0.18,-0.3,0.23,0.28,-0.13]
346	[-0.46,-0.08,-0.43,0.04,-0.5,-0.12,-0.48,0.32]
347	[-0.12,-0.25,0.08,-0.24,0.3,-0.44,-0.76,-0.08]
348	[0.11,0.63,0.49,0.18,0.18,-0.22,0.46,0.18]
349	[-0.26,-0.47,-0.31,0.66,0.22,0.3,0.18,0.07]
35	[-0.43,0.25,-0.15,-0.45,-0.49,-0.19,0.39,0.33]
350	[0.21,0.47,-0.04,-0.01,-0.62,0.59,-0.05,0.07]
351	[0.15,0.13,-0.53,-0.09,0.2,-0.1,0.41,0.67]
352	[0.1,0.41,-0.11,-0.28,-0.25,-0.75,-0.3,0.1]
353	[0.44,0.29,0.13,0.45,-0.13,0.02,0.69,-0.11]
354	[0.14,0.66,0.2,-0.12,0.63,0.03,-0.23,0.17]
355	[-0.27,0.23,-0.05,0.12,0.01,-0.2,0.87,0.26]
356	[0,0.46,-0.76,0.43,0.1,0.08,0.01,-0.05]
357	[0.37,-0.2,-0.09,0.46,0.49,0.45,0.37,0.2]
358	[-0.09,0.45,-0.05,0.06,-0.13,-0.26,0.41,-0.73]
359	[-0.4,0.52,0.14,0.35,0.3,-0.55,0.13,0.13]
36	[0.64,0.27,-0.31,-0.28,-0.31,-0.1,0.18,0.45]
360	[-0.07,-0.33,-0.43,0.45,-0.57,0.02,0.35,0.23]
361	[-0.15,0.57,-0.35,0.03,-0.4,-0.3,0.41,-0.35]
362	[0.55,0.25,-0.31,0.43,-0.1,-0.43,0.32,0.21]
363	[0,-0.61,-0.08,0.3,-0.36,0.29,-0.06,0.55]
364	[-0.05,-0.46,-0.65,0.31,0.31,0.26,-0.31,0.05]
365	[-0.42,0.17,-0.56,-0.09,-0.58,-0.11,0,0.34]
366	[-0.5,0.44,-0.03,-0.17,-0.25,0.32,0.6,0.02]
367	[0.02,-0.06,-0.12,0.26,-0.49,-0.07,0.81,0.13]
368	[0.39,0.2,-0.01,0.66,0.27,0.13,0.35,0.4]
369	[0.83,0.11,-0.09,-0.29,0.29,-0.21,-0.13,0.24]
37	[0.27,-0.4,-0.63,0.18,0.13,-0.38,0.4,0.11]
370	[0.39,-0.01,-0.32,-0.06,-0.09,-0.68,0.46,0.24]
371	[-0.57,0.66,-0.09,0.07,0.07,0.11,-0.29,0.34]
372	[0.13,0.7,-0.49,0.44,-0.14,-0.01,0.17,-0.05]
373	[0.57,-0.32,-0.11,0.07,0.21,0.37,-0.62,-0.01]
374	[0.42,-0.12,0.05,0.34,-0.15,-0.02,0.73,0.36]
375	[-0.36,0.12,-0.42,0.21,0.11,0.25,0.41,0.63]
376	[-0.17,0.54,0.49,0.3,0.16,-0.51,0.24,-0.01]
377	[0.41,0.24,0.1,0.17,-0.41,-0.26,0.41,-0.58]
378	[-0.24,0.02,-0.39,0.06,0.69,-0.08,0.35,0.42]
379	[-0.23,0.69,-0.3,-0.26,-0.15,-0.21,0.49,-0.13]
38	[0.14,0.5,-0.27,0.51,0.31,0.16,0.17,0.5]
380	[0.77,-0.01,0.08,0.18,-0.23,-0.09,0.44,0.33]
381	[0.41,0.1,0.05,0.88,-0.04,0.09,0.2,0]
382	[0.03,0.44,0.59,0.32,0.22,0.08,0.52,0.16]
383	[-0.38,0.48,-0.05,-0.07,-0.74,0.01,-0.09,0.27]
384	[0.33,0.15,0.27,0.43,-0.1,-0.15,0.25,-0.72]
385	[-0.28,0.64,-0.2,0.09,-0.29,0.06,0.44,-0.42]
386	[-0.43,0.5,0.46,0.13,0.41,0.29,-0.3,0.04]
387	[0.36,-0.44,-0.39,0.3,-0.13,0.08,-0.58,0.3]
388	[0.04,0.17,0.1,0.29,0.69,-0.47,-0.03,0.42]
389	[0.01,0.83,-0.16,-0.1,-0.02,0.29,0.42,0.14]
39	[0.22,0.8,-0.25,0.06,0.36,-0.12,0.25,-0.19]
390	[0.1,0.07,-0.25,-0.03,0.47,0.26,0.5,0.61]
391	[-0.62,0.56,-0.13,-0.01,-0.43,-0.16,0.19,0.19]
392	[-0.04,0.19,-0.24,0.05,-0.23,-0.53,0.68,0.33]
393	[-0.51,-0.14,-0.56,-0.02,-0.41,0.1,0.02,-0.49]
394	[0.08,-0.5,-0.02,0.04,-0.21,0.58,0.16,-0.57]
395	[0.04,-0.39,-0.26,0.82,-0.11,-0.29,0.03,0.01]
396	[-0.16,0.26,0.43,0.39,-0.29,-0.09,0.68,-0.14]
397	[-0.12,-0.03,0.05,0.2,0.89,0.31,0.24,0.04]
398	[0.12,-0.53,0.29,0.56,-0.16,-0.08,0.52,0.01]
399	[0.1,-0.04,-0.59,-0.04,0.33,-0.41,-0.56,0.2]
4	[-0.14,0.44,-0.15,-0.24,-0.24,-0.04,0.8,-0.02]
40	[-0.28,0.09,-0.09,0.2,-0.69,-0.51,0.32,-0.17]
41	[-0.17,0.42,-0.16,-0.31,-0.79,-0.14,-0.15,0.03]
42	[-0.1,0.08,0.28,0.53,-0.26,-0.41,0.6,-0.14]
43	[-0.1,0.61,0.21,0.34,0.18,-0.63,-0.17,0.01]
44	[0.36,-0.42,0.48,-0.19,-0.28,-0.01,-0.23,0.54]
45	[0.15,0.51,0.16,0.08,0.55,0.21,0.58,0.08]
46	[-0.36,-0.04,0.04,0.74,0.15,-0.35,0.14,-0.38]
47	[0.09,0.47,-0.01,0.03,-0.51,-0.39,0.08,-0.6]
48	[0.19,0.31,-0.32,0.5,-0.31,-0.15,0.58,0.25]
49	[-0.41,-0.09,-0.29,0.02,-0.62,-0.22,0.32,0.45]
5	[-0.2,-0.1,-0.05,0.33,0.87,-0.08,0.27,-0.09]
50	[-0.28,0.04,-0.32,-0.37,-0.74,0.09,-0.33,-0.1]
51	[-0.45,0.6,0.13,0.16,-0.38,0.03,0.5,-0.04]
52	[-0.01,0.49,-0.07,0.25,-0.59,-0.43,0.3,0.26]
53	[-0.45,0.18,0.19,0.53,0.67,0.08,0.07,0.01]
54	[0.25,0.37,-0.49,-0.18,-0.5,-0.03,0.41,-0.34]
55	[0.26,0.6,0.21,0.01,-0.22,-0.18,-0.21,-0.64]
56	[-0.07,-0.43,-0.25,-0.06,-0.52,0.04,-0.16,-0.66]
57	[-0.18,-0.74,0.3,0.12,-0.22,0.26,-0.39,-0.23]
58	[0.51,-0.07,0.02,-0.28,-0.42,-0.16,-0.68,0.02]
59	[-0.16,-0.06,0.04,-0.21,-0.49,-0.51,0.64,-0.11]
6	[-0.24,0.17,-0.75,0.18,-0.1,-0.51,0.2,0.1]
60	[0.56,-0.19,-0.08,0.26,-0.5,0.17,0.55,-0.03]
61	[-0.03,0.26,-0.13,-0.18,-0.49,-0.19,0.7,-0.35]
62	[0.38,-0.62,-0.49,-0.15,0.1,-0.4,-0.18,-0.03]
63	[0.15,0.36,-0.29,-0.53,-0.54,-0.08,0.38,0.2]
64	[-0.61,0.62,-0.07,0.29,0.16,-0.02,0.08,0.34]
65	[0.01,0.55,-0.06,-0.28,-0.31,-0.03,0.72,0.08]
66	[0.01,-0.33,0.12,0.21,0.59,-0.26,0.64,-0.02]
67	[-0.2,-0.29,-0.33,0.04,0.05,-0.27,-0.16,0.82]
68	[-0.08,0.62,-0.32,-0.26,0.32,0.11,0.48,0.3]
69	[0.26,-0.52,-0.48,-0.32,-0.23,0.42,0.23,-0.2]
7	[0.39,0.25,-0.31,0.51,0.13,-0.06,-0.06,-0.63]
70	[0.53,0.39,-0.04,0.13,0.15,-0.65,-0.3,0.09]
71	[-0.31,0.42,0.16,0.53,0.11,0.49,0.4,-0.13]
72	[0.22,0.08,-0.09,0.12,-0.13,-0.09,0.89,0.31]
73	[0.13,0.07,-0.14,-0.03,-0.28,-0.11,-0.83,-0.43]
74	[0.18,-0.36,0.5,-0.24,-0.22,-0.46,-0.28,-0.44]
75	[-0.07,-0.15,0.26,0.31,-0.62,-0.4,0.35,0.37]
76	[0.31,0.26,0.23,0.22,0.49,-0.02,-0.63,-0.31]
77	[-0.44,0.37,0.01,-0.28,0.1,0.47,0.59,0.12]
78	[-0.01,0.35,-0.23,-0.49,-0.14,-0.65,-0.3,0.22]
79	[-0.53,0.17,0.46,-0.28,-0.49,-0.27,-0.25,-0.15]
8	[-0.4,0.53,-0.21,0.27,0.09,0.29,0.56,-0.2]
80	[-0.23,-0.46,0.22,0.22,0.16,0.57,0.46,0.28]
81	[-0.44,0.62,-0.12,0.09,0.11,-0.05,0.26,-0.56]
82	[0.14,-0.14,-0.17,0.03,-0.19,0,0.94,0.04]
83	[0.46,0.18,0.34,0.43,0.23,0.24,-0.42,-0.4]
84	[-0.37,-0.11,-0.19,0.06,-0.64,0.53,0.34,0.05]
85	[-0.42,0.1,0.43,-0.06,0.01,-0.68,-0.4,0.04]
86	[-0.13,-0.05,-0.45,0.19,0.45,0.62,-0.27,0.3]
87	[0.68,0.04,0.26,-0.18,-0.13,0.35,0.44,-0.32]
88	[0.05,0.47,-0.29,0.15,0.15,-0.31,-0.09,0.74]
89	[0.18,0.58,-0.19,0.41,-0.35,-0.44,-0.12,-0.32]
9	[0.59,-0.2,-0.31,-0.41,0.32,-0.37,0.09,0.3]
90	[-0.39,0.19,-0.64,0.29,0.13,-0.4,-0.06,0.37]
91	[-0.01,0.66,0.34,-0.33,0.08,0.55,-0.05,0.15]
92	[-0.55,-0.29,-0.14,0.51,-0.41,-0.04,0.39,-0.14]
93	[0.14,-0.17,-0.2,-0.05,-0.53,-0.16,0.64,0.43]
94	[0.13,0.12,-0.44,0.11,-0.37,-0.05,0.68,-0.4]
95	[0.19,-0.44,0.05,-0.11,-0.84,0.14,0.07,-0.2]
96	[0.07,0.09,-0.5,0.09,-0.46,-0.25,0.4,-0.54]
97	[-0.72,0.18,-0.2,0.41,-0.17,0.46,0.11,0.03]
98	[0.3,0.02,-0.61,-0.15,0.55,0.05,-0.34,0.3]
99	[-0.12,-0.39,0.14,0.72,0.45,0.01,-0.24,-0.17]
\.
COPY slimvec_docs.v1_bbe11561f572_codes (_k1, norm, crowded, code) FROM stdin;
0	0.94477755	f	11100110110001010100010110101110
1	0.83718866	f	10000111111001110000010010000011
2	0.86960983	f	10010011011001000100110010101100
3	1.0250927	f	00100100100000100001110100101000
4	0.7966761	f	10010011110011000110110010000100
5	1.0473677	f	00111110000100010101011100101100
6	0.8676684	f	01011000110001010011001111011111
7	0.9509931	f	11001101111000110001001000001001
8	0.8185013	f	00110010110000110100110000001111
9	1.1310482	f	01011001000111000011001111111100
10	0.887851	f	10111110110100010100110110101110
11	0.94045216	f	11001100111000111001001000001011
12	1.1733004	f	11101100000101001110000111110010
13	0.85860944	f	10011111110100010100111110001101
14	1.1210116	f	01111100010001010001001100101100
15	0.9471754	f	01010010100011011111001101010111
16	0.863612	f	11011011100101011110011111110111
17	0.97111636	f	10110011011011110111011000100100
18	0.900782	f	00011011100110110110111111010111
19	0.9296531	f	01000001101011001011100001010101
20	1.0204504	f	00100110011010101110110001100011
21	1.0741278	f	00001101001110101001001001010001
22	1.1418431	f	01001101100110101001101101111001
23	1.0439767	f	01000100101011001001001001011001
24	0.80496854	f	01110010110011010110110110000110
25	0.9497129	f	01001101100101010001000100011101
26	0.9363142	f	01110001000011001111110111000100
27	1.0614253	f	10111111000101010110011110101100
28	0.86465234	f	11100000111001101000100011011011
29	0.9574514	f	01001100100101011100010111111111
30	1.1899099	f	01011101001110001011001101110001
31	1.0044438	f	10111111001100111110011111110011
32	0.9643179	f	00100100110010100001110000001001
33	0.94288814	f	00100110110000100100110110101100
34	0.9062119	f	10100100110000100100110010101000
35	0.876254	f	01110010100011001110110111110110
36	0.9672907	f	11010001101111000010100011010101
37	0.94346464	f	01011011001111010011001100001101
38	0.9032762	f	10001111100100110100111011010011
39	0.8859232	f	10001101110100010000110010011101
40	0.8552645	f	11110010111011011011000010000111
41	0.9137236	f	11100000111011001010100011010011
42	0.8747998	f	11111010011001010110001010000110
43	0.9845567	f	11101100110101011100000110111110
44	1.2956985	f	11101101001111001110001111110000
45	0.926119	f	10111111000100100100110110101100
46	0.9853763	f	01111110011100111001001100101111
47	0.893753	f	11100000111001000001000000001010
48	0.8183523	f	11011011111001010110011010000111
49	0.8681291	f	01010010101011011110001111010111
50	1.0068463	f	01100000101011101011100101010011
51	0.8058086	f	10110010110001110100110010000011
52	0.82488745	f	11010000111001010110000010010111
53	1.0390662	f	00101110000100111100011100101110
54	0.85006815	f	11000001111011000001110000001101
55	0.9976937	f	11100100111001001001000000101000
56	1.0743663	f	01100000011011101011001101001000
57	1.3213476	f	01101110001110101011001101100000
58	1.2004347	f	11101101001111001011000001111000
59	0.88691723	f	11110010011011010111000110000110
60	0.9369454	f	10010011011011100011001000000000
61	0.82336396	f	11110010111011000011110010000100
62	1.1548926	f	01011101001111001011001101111100
63	0.8878086	f	11010001100011000010110011010100
64	0.90209013	f	00101110110100111100110111110011
65	0.814739	f	10110011110011000110110010000100
66	1.0241381	f	00111111000100010111011100101100
67	1.0673505	f	01011011000111011110001111110111
68	0.8772499	f	00010011100100000100110111111100
69	1.0772753	f	00010001001010101011101001000000
70	1.0440319	f	11001101101101000000000110111100
71	0.8961855	f	10101110111000110100110000000011
72	0.8243589	f	10010011011011010110111010000100
73	1.1395051	f	01101100101101101001000101111001
74	1.300674	f	01100100011001001011000100101000
75	0.94263077	f	11110010011011011110001010100010
76	1.2011946	f	10101100001100101001000100111000
77	0.9217032	f	00110010100010100110110111100000
78	1.0479102	f	01100000100101001011000111111100
79	1.1315167	f	01100000011001001110000111110010
80	1.0928454	f	00111111001110101110111101100000
81	0.88125354	f	00100110110000110001110100001110
82	0.8457732	f	10010011011011010111111000000100
83	1.1525847	f	10101101011100101001001000101000
84	0.91640574	f	00110010011010101111111001000011
85	1.2044942	f	01101100010101001110000110111110
86	1.0882411	f	00001101100110101101111101111001
87	1.0865816	f	10100101001010100001110000101000
88	0.9455222	f	11001101100101011110001111110111
89	0.8893957	f	11001100111001010000000010011011
90	0.9291551	f	01011000100101011110001111010111
91	1.0907782	f	10100101100100101100110111111000
92	0.9213592	f	01110010011010111111001100000011
93	0.8634237	f	11010011001011010110101011000100
94	0.8246327	f	11010011111011010011111000001101
95	1.0583065	f	11100000011011101011001001000000
96	0.8523052	f	01010000111011010001100000001111
97	0.9358497	f	00100110110010111100111101000011
98	1.1082431	f	00001101100100000001101101111101
99	1.1723199	f	00101110001100111001001100101010
100	0.9992007	f	01011001000111010011001101011100
101	1.1051257	f	01011101000110010011001101101100
102	0.8841754	f	11010010111011111110001000000011
103	0.8023565	f	10110010110001010100110110001110
104	0.89013964	f	10101110110100010100010110101110
105	0.98688626	f	00111110010100010001011100101100
106	0.93913776	f	10111111011100010110111100101100
107	1.0490465	f	10100001001010100011110001000000
108	1.0537037	f	11011101001111011011001000100100
109	0.8121174	f	11010001100011010110110011010111
110	0.9162314	f	01110010110101011110000111110111
111	1.0544667	f	11111110011101011011001100100110
112	0.87720305	f	11010000111011111010001011010011
113	0.95170665	f	01100100110001010001110110111110
114	0.9140034	f	11100010011010101011001001000011
115	0.85767627	f	10010011110010100110110010000000
116	0.87240064	f	01010001100111011110111111010111
117	0.8274709	f	00010010100010110110110111000111
118	0.9200249	f	10011111011100110100011010000011
119	0.8177472	f	10011111011000110100111000001110
120	1.0492978	f	01011101000100010001001100111100
121	0.89358455	f	11000001011011100011100001000001
122	1.0505235	f	01110000100011001111100111110100
123	0.7947546	f	01010010111011110011110010000111
124	0.91607845	f	10011111011000110001011000001100
125	0.81803215	f	10100010111011101110110010000011
126	0.8419343	f	00010010100010110111111101000111
127	0.99964	f	10101101011000100001110000001001
128	0.9076026	f	00100010011010101110110001000010
129	1.0386509	f	00111110000110111111111101100011
130	0.95950675	f	01010001100011000011100101001100
131	0.98774123	f	11100010111101011110000111110011
132	0.84232837	f	10011001111001010000110010001101
133	1.1191691	f	00101101100100101001110101111001
134	1.2698069	f	00100000001011101111110101100000
135	0.93117917	f	10111011000101011110010111110110
136	1.0179696	f	01000100100101001001100111111001
137	0.89347243	f	01011110110100010100011110010111
138	1.1522567	f	00101110001010101001101100101000
139	0.87496907	f	01000000110001010001110110011111
140	0.9458529	f	00100010110000101100110111110011
141	0.9902129	f	01010001001011000011101001000100
142	0.89532006	f	11001100111001010001000000001111
143	0.91214806	f	11010000111101011110000011010011
144	0.887845	f	01100000111011101110100011010011
145	0.86715704	f	10010011001010100110110011000001
146	0.87400615	f	11001101111001010001010000001100
147	0.8491552	f	10011111110100010100011010001111
148	0.9337085	f	11001101101101101000000011010011
149	0.9349003	f	11100000011011101011000001000010
150	0.938107	f	10110011000111000110110111110100
151	0.94285655	f	11100100111001101001000000001011
152	0.9968215	f	01110000011011001011000101100100
153	0.9836436	f	01000100011010111001001001001011
154	1.1002197	f	11101100011101001001000011111000
155	0.9737382	f	10001101100100100000110011111001
156	1.1643671	f	01111001000111001110101111110000
157	0.83494914	f	01010010011011010111001000000111
158	1.0158658	f	10100100011000101001000000001000
159	0.8806118	f	11010001001011001110100011010001
160	0.96976477	f	01010001100111000011101101011101
161	1.0994573	f	11001101001111001010001011110001
162	0.9442925	f	01110000100111001110000111110011
163	0.87638414	f	11110010110101001110010110110110
164	1.042781	f	01100100110001101001000101111011
165	0.94912606	f	00100010100010101110110111110010
166	0.94514835	f	10110011010101000110110110101100
167	0.8957395	f	11111010011101011110010110100110
168	0.9706724	f	01101100110000010001000100001110
169	0.95876247	f	01011001000111011111001111010111
170	1.1733752	f	11101101001101001001000111111000
171	0.9421149	f	11010001000011000011111001011100
172	1.0266348	f	10011111000110000111111110101100
173	1.0917314	f	10001101001100100001111000101000
174	1.0281053	f	11011101001110111011001001010001
175	0.79663414	f	10011011110000110100111010001111
176	0.87236285	f	00110010110001010110110110100110
177	0.901549	f	10101100110000110000010000011011
178	1.107863	f	01110000000011001111110111110000
179	1.0312538	f	01101100110100101001000100111011
180	0.8780773	f	00011011011010110011111000001101
181	1.0026889	f	10111111001100101110011011110000
182	0.82889146	f	10011111110100110000111010001111
183	0.9866811	f	11100100111001001001000001011011
184	0.91922545	f	01000000111011001011000011010011
185	0.8480823	f	11110000111011101110100011010011
186	0.8951218	f	11100000110001000001110010011010
187	0.8175722	f	00010011100111010110110111110111
188	1.099965	f	00101110000110101110001101110011
189	0.9598019	f	10011111001101010110011110110100
190	0.89369136	f	10010011011010110011101000000001
191	0.77668136	f	10010011110011010110110010000110
192	1.042983	f	11001101001101001110000011110000
193	0.97875875	f	10101100110100101100100011011011
194	0.8759503	f	11100000111011101110100011010011
195	0.9946565	f	00100000110010100001110101001000
196	0.9661964	f	01000100110010101001100001011011
197	0.87862647	f	10110011011101000110110010100100
198	0.9362661	f	00011011000110010110111111110100
199	1.0403839	f	10101101011100101000001001110011
200	0.7769799	f	11010010110011010110110010000110
201	1.1842794	f	11111111001111001111001101100000
202	0.8640909	f	11011011100101010110011110110111
203	0.98973536	f	00010011000010101111111101100100
204	0.99230915	f	11110001001011001110100011100000
205	1.1351234	f	00110110001110101110111101100010
206	0.8336803	f	00110010110010110110110111000011
207	0.8598667	f	00011110110100010100011110101111
208	0.8807825	f	01110010110011011011000110010111
209	1.1136003	f	00111011000110000110111111100100
210	0.7998931	f	10011010111001010100010010001111
211	0.88349074	f	01000000110010101001100001010011
212	0.92283493	f	11010010011011111010001000000011
213	1.0367594	f	10100101011010101000110000100000
214	0.8617786	f	00110010110000110100110100000111
215	1.251192	f	01110001000111001111101111110100
216	0.89123666	f	01110010111011011011100101000111
217	0.91356224	f	01001100111010111001001001011011
218	0.92575574	f	01110010010001010111110100101110
219	1.1376681	f	10101100100100101100000111111011
220	0.97823274	f	10101111011100110000001000001010
221	0.917264	f	00011011000110010111111111111100
222	0.85770196	f	10011011000100010110111110100100
223	0.9274763	f	10101101111100100100010010101010
224	1.1063405	f	01001101001110101001001101011001
225	1.0164711	f	00110011001011101111111101100000
226	1.0016831	f	01001100100101011001001101011111
227	0.95216405	f	11010001011011000011000010011100
228	0.8609757	f	00011011000100110110111110100111
229	1.0707741	f	10001101001110100001101001011001
230	0.8961755	f	11011011011101010110011110100100
231	1.0414066	f	11100000100101001110000111111110
232	0.940968	f	10001101101100100100111011010001
233	1.1055568	f	01010001001011010011001100101100
234	1.1097542	f	00100110100110101110100101110011
235	0.90470564	f	00010011000010110111111001000101
236	1.1024518	f	00111110000100111101011100101110
237	0.9621003	f	01110010100011000111110111101100
238	0.9067487	f	00001100110000010001110100001111
239	0.8797816	f	00110011000010100110110011000100
240	0.9063753	f	10011111100110100110111011010001
241	0.89349717	f	00011011100110100110111011010001
242	1.0852907	f	01110010011011011011001100100100
243	0.96436566	f	00001111011010110001111000001001
244	0.81463045	f	10010010110001010110110110111110
245	1.0140222	f	10111111000100100100111110101000
246	0.9113105	f	11000000111011001011000011010011
247	0.97164696	f	11010011001111001110001011110001
248	0.9055185	f	00011101100100110000111011011101
249	1.0236897	f	00111111000100010110011100101100
250	0.84020996	f	00111111010100010100111110101110
251	0.8649852	f	01010001110011010001100001011101
252	1.1887246	f	10100101001010101001100001101000
253	0.8380009	f	00010011000010010111111100000100
254	0.95598495	f	00001100100100111001001101011011
255	1.0549989	f	10101110011100111100001100101011
256	0.9697503	f	01001101100100010001001000011101
257	0.98403996	f	11100101011001000001000000001100
258	0.94710696	f	11010011011011010011001000000100
259	0.791201	f	00010010110000010110111110000110
260	1.1775904	f	01100000100011001001100101111100
261	1.0210707	f	11100001011011001110000011110000
262	0.9854273	f	00101100110100101001110101011011
263	0.92737836	f	01011010010001010011011100101100
264	0.8675383	f	10010011111010100011110001000001
265	1.1382651	f	10100111000000000100110110101100
266	0.9703821	f	10100110011001101100010010100010
267	1.0611365	f	10101101001100101001001001011001
268	0.8094674	f	01010010110011010111111110000111
269	1.1209649	f	01110010011010101011001101100010
270	0.87665623	f	11001100110001010001000010011011
271	0.98796475	f	00011111001110111011001001000001
272	0.8689974	f	10010001100110000100110011010001
273	1.1224473	f	00111110000100111101111101111110
274	0.8939886	f	11100000110001001001000011011011
275	0.92323005	f	00011011001110110111111001000101
276	0.82282585	f	10100011111010100000110010000011
277	1.290888	f	00100100000010101001111101101000
278	0.84373105	f	11010001101011000010110011010101
279	1.3379557	f	01101100001100101101001101111010
280	1.2671329	f	01100100001111001011000101110000
281	0.86491317	f	11110010111001011110000110010111
282	0.8725879	f	10100110011001110100010010100010
283	0.9616475	f	10001111001100110100011000101000
284	1.1518731	f	10101101000101000000110110111100
285	0.7811867	f	10110010110001010110110010000110
286	1.0805736	f	11101110010101010100010110101110
287	0.95202976	f	10011111000100010100011110111111
288	0.81509	f	10010011001011010110111011000111
289	0.8037437	f	00110010110000010101110110001110
290	0.9495345	f	10101111011100100100110010101000
291	1.1673037	f	01101100011001001001001100101100
292	1.03899	f	01110110011010111011001100001100
293	0.9006945	f	11001001100101011010000111011111
294	0.90309066	f	11100000110011101110100011010011
295	0.98682916	f	01000100110001011001000100011111
296	0.8185863	f	11000000110011000010100011010111
297	1.0352538	f	00100100100110101001110101011011
298	0.8643545	f	01000000110010110001100000001111
299	1.0700868	f	11011101001101010011001110111100
300	1.0736146	f	11101101011001100001000000101000
301	1.1889645	f	11101101001101001000000111111000
302	0.9422683	f	00110010010011100001110100001100
303	1.0814824	f	00111110000100010101111100101100
304	1.1406116	f	00100100100111101100110111110000
305	1.3492225	f	11101101001101001110001111111000
306	0.9344119	f	00011110011010110001001000001111
307	0.82909	f	11010001111001010110000010010111
308	0.8749272	f	11011011011101010110001010000111
309	0.8128443	f	10111111110000110100110010001110
310	0.8232954	f	00010010100010110100110111010111
311	1.0082226	f	01100100110010101001000101011011
312	1.0427331	f	00011111000110111110011101110011
313	0.9516411	f	10011011001110000111111000100100
314	0.8235908	f	01010010110000110100111000000111
315	0.9147163	f	11010000101011001110000111010111
316	0.91894954	f	10101100111100110000010000001011
317	1.1298034	f	10100100001111101110100011110000
318	0.9543859	f	00100110011000111001010000001010
319	0.97946733	f	11111110011101010100001110101110
320	1.039553	f	01100000100011101011100101110011
321	1.08902	f	01111110001010111011001001000011
322	0.93668103	f	00111110110100111100011100100011
323	0.86659735	f	00011011000100010110011110101111
324	0.8729506	f	11010010111011111110001011010011
325	0.82236993	f	11010011001011010110110010010100
326	0.8301206	f	10010011001010100110111010000100
327	0.94251716	f	01100000110001011001000100001110
328	0.89480275	f	11110010110001010000010110101110
329	0.88838506	f	11010001101011001011101011010001
330	1.0476093	f	10111111011100110100011100101100
331	1.042512	f	11001101001101001110001010110000
332	0.94815606	f	11001100111000110001001000001001
333	0.921392	f	01101110111000111001001000001011
334	0.85416967	f	00110010010010110111110100001110
335	0.80348396	f	01010011100011010110110111010111
336	1.1819832	f	00101110001110101111001101100010
337	0.8525084	f	11011011010101010110011110100100
338	0.9409806	f	01101110111000111001001000001011
339	0.86254936	f	11001100111101111100000010010011
340	0.86390394	f	00011011000110010111111100001100
341	0.8392925	f	00110010110011000110110110100110
342	0.85860336	f	11000000111011111010000011010011
343	1.0063717	f	10110111011010100011111000001000
344	0.95284337	f	00001001100110101001101101011001
345	0.8375505	f	10000101111000100000110010011011
346	1.0290896	f	01000000100111101111001101010011
347	1.349876	f	01101100000101001001001101111100
348	0.9165184	f	10101111011101000100010010101110
349	1.0180167	f	00011110001110111111001101000011
350	0.9568991	f	10100101101010101000110011010001
351	0.8991418	f	00011011100111010110111111110101
352	1.0162103	f	11100000100101001000000111111100
353	0.86904687	f	10011111011000110000011010001100
354	1.105947	f	10101101100100000100110110111000
355	0.78466004	f	10010011010001010110110110000110
356	0.88610137	f	00001101100100110001111001011111
357	1.0234611	f	10011111001100110100011000101000
358	0.8737098	f	11100000110001010001110000001110
359	0.9327204	f	11101110110101010100010110111110
360	0.8913447	f	01011011011011111111001001000011
361	0.80162513	f	11010000110001010001110010001111
362	0.8913993	f	11011101111101010000001010011101
363	1.1080341	f	01011111001110101110001101110001
364	1.0973424	f	00011101000110111001001101111001
365	0.8802231	f	01010000100011011110100111010011
366	0.84159875	f	00110010110010100110110111000010
367	0.8125526	f	11010011011011010110011010000111
368	0.9366272	f	10011111001100110100011010100001
369	1.1560918	f	11001101001101000001001111111100
370	0.9116553	f	11011001001101010011001010011100
371	0.98368233	f	00101100100100101100110111110011
372	0.84565353	f	10001101110000110000110010011011
373	1.2585213	f	00101101001110101001001101111000
374	0.9057622	f	10011011001111010110011010000100
375	0.87592757	f	00011011100110110110111111010111
376	0.95073456	f	11101110110101010100010110101110
377	0.90728194	f	11100001011001000001000000001100
378	0.9599446	f	00011111100100010110111111111100
379	0.8164705	f	11010000110001010100110010011110
380	0.98703027	f	11011101001111000010001010100100
381	0.95762074	f	10001111011100110000001000000011
382	0.9484347	f	10101111011100100100010010100010
383	0.8997083	f	11100000111011101110100011010011
384	0.97587895	f	11101100011001110001000000001000
385	0.80600935	f	10100010110000110000110010001011
386	1.1398411	f	00101110100100101100010111111010
387	1.139701	f	01001101001110101011001101110001
388	1.0639565	f	11111111000101010100001110111110
389	0.85001343	f	10000001110000100100110010011001
390	0.9533597	f	00011111000110000110111111110100
391	0.8431536	f	01110010110001011110110111010011
392	0.80056113	f	11010011110001010110011010010110
393	0.95644575	f	01110000110010111011101101000011
394	1.1229597	f	00100110001010101011101001001000
395	0.99966043	f	01011110011100111011001000000111
396	0.85994005	f	10110010011001110110010010000010
397	1.0876129	f	00111111000100110101111100101100
398	1.0240802	f	11111111011111111111001000100100
399	1.1108145	f	01001101100101011001001101111101
\.
COPY slimvec_docs.v1_bbe11561f572_partitions (partition) FROM stdin;
\.
COPY slimvec_docs.v1_bbe11561f572_weights (name, matrix, archive) FROM stdin;
mean	{"[-0.031229656,0.15506224,-0.13121605,0.09503915,-0.094216436,-0.03208997,0.18604112,0.009382088]"}	\N
query_mean	{"[0,0,0,0,0,0,0,0]"}	\N
basis	{"[-0.2881261,0.33968693,-0.07959491,0.083421014,-0.13704236,-0.17705455,0.9183072,0.25223082]","[0.07714394,-0.16158772,0.17116943,0.21134731,0.92531574,0.0805187,0.09978118,0.22622502]","[-0.036823668,0.69626534,0.22202438,0.2795822,0.1330924,0.13103434,0.0014002919,-0.61340994]","[-0.12381102,0.5658919,0.18266638,-0.31929612,0.087763645,-0.22366294,-0.41414237,0.55581105]","[-0.42601076,0.090266496,-0.2911303,-0.085171714,0.01170974,0.8359796,-0.046297263,0.15515411]","[-0.20546217,-0.30292004,0.93401116,-0.19077341,-0.1342001,0.21879914,0.026044924,0.0123615265]","[0.65872794,0.19098823,0.114204004,0.42478716,-0.29744422,0.34188253,0.082241535,0.38806987]","[-0.49427715,-0.09674029,0.009851426,0.77429014,-0.16900575,-0.1981163,-0.25730738,0.17337982]"}	\N
rotation	{"[0.10835458,-0.07154641,0.14168385,0.09278627,-0.25393528,0.07714139,0.43758515,-0.074153766]","[-0.087188825,-0.24792705,-0.1443122,0.04562303,-0.32967836,-0.096748374,-0.12208948,0.09286041]","[-0.074605845,-0.026554162,0.1767961,0.099527866,0.0065539987,0.46067965,-0.20304275,0.0034090853]","[0.28210646,0.08567833,-0.25021303,-0.14467318,-0.013653611,-0.036804043,-0.06544705,0.0101261]","[-0.13351768,0.33716398,0.0024532035,0.026070517,-0.09729106,-0.09600847,0.16284952,0.20835707]","[-0.2607038,0.23306082,0.17972672,0.008465345,0.00023372435,0.043452792,0.12138665,0.11215629]","[0.28119397,0.17152472,-0.033856776,-0.1807506,0.09442264,0.19621679,-0.030824915,0.17695068]","[0.022633502,0.17377634,-0.17785694,-0.013949853,-0.037797958,-0.12880631,0.3986294,-0.28805915]","[0.07472485,-0.16112429,0.1948164,0.24942821,0.13308339,-0.3368575,-0.08929406,0.07091535]","[0.14817083,-0.17783526,0.29814482,-0.13583253,-0.16502705,0.058304068,-0.03018151,0.12808312]","[-0.099784344,-0.1476854,-0.050863065,-0.22013341,-0.17866664,0.20541754,0.36005604,0.1267461]","[-0.12778103,0.32958618,-0.11535026,0.21490002,-0.01224919,-0.049637467,0.111121416,0.11645502]","[-0.0113884695,-0.2053559,-0.2863147,-0.18240984,0.24357638,0.0505322,-0.00020842961,-0.10855906]","[0.07143493,-0.22287467,-0.15291098,0.1588451,-0.36511204,0.047627937,-0.06230819,-0.038857285]","[-0.08724375,0.003959651,0.16848882,-0.15663114,0.37129173,0.12029344,0.14924607,0.1377081]","[0.20416126,0.13776249,0.007658181,-0.17270228,-0.11439604,-0.22465687,-0.10851749,0.34082225]","[-0.23917793,-0.16236372,-0.13103256,0.11697102,0.09330151,0.22873494,-0.07066192,0.26754332]","[0.26086015,0.14410485,-0.100324154,0.19653171,0.1269376,0.20850939,0.025293417,0.1551287]","[0.14430179,-0.1118062,-0.3773016,-0.040642165,-0.021534793,0.15166292,0.0077572633,0.05373583]","[-0.23228283,-0.06178449,-0.04279311,-0.3108463,-0.0250179,-0.12297301,-0.27815104,-0.15919879]","[0.1517451,-0.037490416,0.05444471,0.033055343,0.3425936,-0.057558596,-0.046438605,-0.36584342]","[0.2809713,0.16087957,0.1386276,0.043385714,0.19494684,0.05524511,0.003597548,-0.18639179]","[-0.08746247,0.21930958,-0.26347584,-0.2751596,-0.005593047,-0.09825283,0.0823922,0.20679945]","[-0.05429717,0.21493815,-0.14438541,0.14608434,0.038643472,0.055834774,-0.4301325,0.057733558]","[0.23495986,-0.03314828,-0.028475454,0.39006966,-0.09019922,-0.009752824,0.14946575,-0.0049510985]","[-0.14736176,-0.13323992,-0.28259054,0.15750381,0.2740783,-0.029400734,0.018473264,0.002774386]","[-0.123372786,0.24163772,-0.078107476,0.22861722,-0.095765054,0.29718333,-0.10051432,-0.057858016]","[-0.13796386,-0.050774857,-0.13671789,0.3972363,0.06309511,-0.24036911,0.037730508,0.054648343]","[-0.1697703,0.16259687,0.24456264,-0.031687368,-0.16154517,-0.18376952,-0.18288572,-0.1981392]","[0.20500343,0.15376739,-0.12566215,-0.04808294,-0.21989496,-0.20001654,-0.23503155,-0.07578363]","[0.14708863,-0.09790927,0.16181293,0.07063868,0.052029982,-0.0150922565,-0.12580843,0.5017136]","[-0.025488311,-0.12969361,-0.0035010837,0.006675643,0.23445825,-0.37009007,0.1611324,0.29250112]"}	\N
query_basis	{"[0.33205017,0.22158831,0.23512332,0.11450694,-0.16607988,-0.064310886,0.10468515,0.08061467]","[0.047803026,-0.09571333,-0.070204765,-0.055622645,-0.21890259,-0.3764974,-0.14894308,-0.04737576]","[-0.21877569,0.034276474,0.40553337,-0.12105447,-0.0128777325,0.044587146,-0.0786939,-0.1476946]","[-0.084793,-0.19322446,-0.107428595,-0.0076806247,0.028321415,-0.08731963,0.3247583,0.15321308]","[0.13053355,-0.048109323,0.025865253,0.2980118,0.2797955,-0.037861776,-0.1300172,0.13093655]","[0.106279716,0.024407946,0.1317413,0.21543941,0.21924627,0.11575528,-0.22841565,-0.063853264]","[-0.2253325,-0.1325781,0.12719661,0.1679213,0.071183935,0.073972955,0.32057953,0.07464154]","[0.42470473,-0.032245178,-0.07431913,-0.027038962,0.09466541,0.108454786,0.1371944,0.24238178]","[-0.14444453,0.3770641,-0.25027645,-0.02025307,-0.03515006,-0.052788183,-0.12625779,-0.010600552]","[-0.071121536,0.1426986,0.12763737,0.15784287,-0.16766727,-0.122126296,0.13025966,-0.28014714]","[0.24278456,-0.18836163,0.19800302,0.22212745,-0.30508003,0.03616766,-0.009350296,-0.028256357]","[0.07338297,-0.017815419,0.029509187,0.11409363,0.2869162,-0.020551387,-0.17440908,0.28988028]","[-0.04312696,-0.25608006,-0.16307716,-0.17332791,-0.24387573,0.21308324,0.060163353,0.04906234]","[0.06665993,-0.008445047,0.084751286,-0.16579987,-0.22396594,-0.38760906,0.0065739676,0.067789026]","[-0.10698365,0.010427237,0.03979416,0.19015338,-0.04544037,0.42377585,-0.059377376,-0.08403528]","[-0.1539402,-0.07150611,-0.159867,0.3200345,0.12002548,-0.21675822,0.16430128,-0.016710626]","[-0.1946655,-0.14477023,0.11751179,0.004557438,-0.20385724,0.03706745,-0.33278805,0.0756833]","[-0.23781483,0.04734372,0.17551942,0.030523302,0.05236141,0.032361336,0.16020915,0.33313766]","[-0.0760797,-0.26590598,0.013514183,-0.0905669,-0.21817636,-0.07295968,0.14702591,0.23950571]","[0.04323946,-0.25899678,-0.21277334,-0.12653287,0.04340702,-0.005950883,-0.07836686,-0.35118872]","[-0.05226685,0.17272219,-0.14057396,-0.2913751,0.040997505,0.28637594,0.18151048,-0.005747676]","[-0.0916029,0.19679222,0.058747787,-0.08196823,0.17354468,0.17548418,0.29743746,0.055014737]","[0.06809329,-0.37823683,-0.14743465,0.2520598,0.120754436,0.023236247,0.013340689,0.10324591]","[-0.29363123,-0.13231897,-0.007550366,-0.15569858,0.28928792,-0.13146822,-0.09755871,0.07148133]","[0.01001912,0.28770822,0.09368578,-0.07096927,-0.062854335,-0.16201371,0.06657556,0.32741696]","[-0.07183762,-0.093526065,-0.16672282,-0.1691983,-0.14261886,0.1631109,-0.22211574,0.24023472]","[-0.025684644,-0.06356788,0.30162847,-0.13289186,0.22512937,-0.06283851,-0.11469682,0.14476162]","[0.01592596,0.16071498,-0.18795699,-0.09549688,-0.0019061435,-0.08097883,-0.3232132,0.28182387]","[0.14063682,0.10449828,-0.059004925,-0.050069775,0.30859387,-0.10715751,-0.09322093,-0.3022319]","[-0.018761113,-0.07828424,-0.15404516,-0.06888688,0.20669365,-0.3113293,0.23187403,0.015719693]","[-0.38253117,0.13621534,0.015901431,0.28693986,-0.107874304,-0.11435484,-0.05252319,-0.00648506]","[-0.055040453,0.0990514,-0.35390025,0.24435312,-0.13345559,0.11087075,-0.16359356,0.09926577]"}	\N
transform	\N	\\x504b03042d000000000000002100e0ab623dffffffffffffffff0a0014006865616465722e6e70790100100016010000000000001601000000000000934e554d5059010076007b276465736372273a20277c7531272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a20283135302c292c207d202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a7b22726563697065223a202262616c616e636564382c6269743332222c20226d6574726963223a2022636f73696e65222c20226c656e677468223a202266756c6c222c20227265616368223a20312e3334393837363034363138303732352c2022666f726d6174223a20312c20226964223a20226262653131353631363664323336616335633936643663616366376431653963227d504b03042d0000000000000021005b9124d8ffffffffffffffff080014006d65616e2e6e707901001000a000000000000000a000000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028382c292c207d2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a56d5ffbca3c81e3e805d06bee3a3c23d8cf4c0bdc67003bd90813e3e54b7193c504b03042d000000000000002100a544ce38ffffffffffffffff0900140062617369732e6e70790100100080010000000000008001000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028382c2038292c207d202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a448593bea4fd9d3d6ad416bda290fdbd151edabead6452be65a2283fe511fdbe72ebad3e407725be723e323f4bde103fa4ddb83d56189bbe6b92433ec61fc6bda802a3bd0a472f3e5c5a633ee50c3b3e080f95be5b1b6f3fcae3e93de067213ca3d8aa3d6e6b583e66258f3ec87aa3be826eaebd1b5a43beb47dd93ee137463fd5540cbe7ee16c3f6049083e6dbdb33d36da3f3cc06b09be9c4a98bed80f2dbeca4d35befde6a43dde2d063ee60765bec202563fe20c603e3a0baf3e00df4abe2e166b3f135acc3d008ab73a780ad4be33a23dbd2a5cd53c406ea83dcbbd83be6624813e88a7673e6f081dbfa2490e3fb8e01e3e00884a3c18b1c63e7b8a313e504b03042d00000000000000210080b7c44effffffffffffffff0c001400726f746174696f6e2e6e70790100100080040000000000008004000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028382c203332292c207d2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a02e9dd3d0e90b2bdf3ca98bd4270903edcb808bef87a85bea8f88f3ee569b93c5809993d18ba173ebc5bccbd08d902beb4963abc7a4c923ddaacb2bda60f513e0feb74be768f853ed9c3133e8ddb6dbe11631b3e78db8f3e861fb3bdb6665ebd5199703e00e616bedfaafcbd66460dbe44d82dbe6bec513e679e163eddccd0bced8692bd97e07dbe1d88d9bc1f78af3dc2a0ac3e7fa76e3e2da42f3e6df2313ec4fd24be721a36bed73a17be85bfa83ed14852be423964bef6bf813b9c110d3ead4226be3990133ea6fae4bdbc117dbd8d8f19bd9dbd243eb192603ebf185c3e7ec607bd0c7008bee16f773e4cf94fbdcb7f263e33751d3ea884c8bd67ce04be9215113e94c613be090a353eec1b80beedc5203b480a383e67ad0abd212036bef37d473e70a6983eca5550bdc23cecbdd79792beb2941cbe55882c3e7af1fa3b662d06bec076cdbdad2dc1bed4472fbd6b015f3d65f40d3e4ee686bec5d913be5b45e9bcb5af90bed0f69fbdc6ff0bbea16e7a3e94ad00be4ab2253e707265bbba06be3d37df3a3d44d5cb3d352514bed691d53c3bb20a3caf1639beed8d64bc1c6a7f3eaf170bbea76a61bec00e5c3ea5c93abe4aa8223eea6320beded830be818eef3d9c3f493e667826bd3f279fbe0a65073d38b5313db8e18cbe2297153e36b7c73eae48213ea21a6a3e8e62cb3e9dca01bd9ef244bd03ab903d5abfda3bce0382be9acba8beedc2d63b65b35fbc8940c7bde7137539a860c13d08d21abd0347083edafc28be63f436bed4b048bc166c793ef7efbabef319be3e7948eabddd14bf3deefb013ebc69b0bc57f2ccbc6e68af3e25a0473ee145b7bb9e481e3d5ebab8bdfe538c3e7820c4bd0238813d196c25be252c61be641d553dd315703e4efc9d3d0324c6bd34deeb3ed6bf16bd17a0c4bd8efb313d0eed483ecde503be9678acbe3fd06e3dfa58523ea8504bbddafa4e3d8315433d685cf63d730c66be7e396a3e7c83553e864d1b3e46d9fbbd90c26bbdb248623dc838c9bd01b3643d4fca1fbccfd9f0bc6a28983e522376be142e3cbe23d14cbe834577bc727cbdbe290be03e0d0afabd70ea4fbe1a0986bd06c2263e9099f83d8884fcbc2719cc3ecedfb6bd373ff7bc4459b83ea093e33de68d5ab9df367fbdf6d3183e6b3edebd32b790bd2434cf3ca430fe3bd0698ebe68363ebdd7c46b3b3ebda83d543adcbe8d0d193e3e55973c74dacdbd4e8b1a3d65463bbe1cac70beedd300bee4ff243eeedd97bd992dbe3df66a5f3bf1e7253c8e5b553e32b2e53d8f32353e7d7c93be113c913d3928033ebbc9013ef87fee3d3654debdd1281fbd5a030d3e4180ae3e70fb883e0fda1e3e1a1a5c3d020523bed44fbbbe7ddd3ebe3cc3533e067a6c3dd33ca2bb79d2353b87fc6cbdf1d65f3d01e54abe73349bbd4d70003fb5c2953e504b03042d0000000000000021002c180b77ffffffffffffffff0e00140071756572795f6d65616e2e6e707901001000a000000000000000a000000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028382c292c207d2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a0000000000000000000000000000000000000000000000000000000000000000504b03042d0000000000000021009f7fdfc3ffffffffffffffff0f00140071756572795f62617369732e6e70790100100080040000000000008004000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028382c203332292c207d2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a7b02aa3e1bcd433dbc0660bef4a7adbd96aa053e2ea9d93d90bd66bee672d93e44e913be2ba891bd849c783ed049963de5a530bd0085883d3e1adbbd80a21dbe655647bebb8573beaccf9bbddc1b313dc41556bd4d9abbbd7f748b3dd55696be3c27243c9a1f93bd9a68d2bc2977823c1903103ee8b099bc20dbc3be197261bd0ce8623e5a05c4bd7d650c3da2dc45be480e45bd2cf3c73c8ec207be851304bd8c0ec13e951f123edfe140bea4f191bced1c83be185d0abc00d72a3ccc7192bda63e14be7deb413dd42488be3a9b84be16de303ee683493e42a8c1bea07e07be7e4e933e988abfbde02f82bd7892243e3203d63d7d53a0bd097c0b3e76dbca3d2bc4703e84c78fbd12a2cf3e8603dcbd5ee3d33c31e7063ed43f023ea13498bd3c2480be5fb3023e4ec14a3e40bdf13cb3fd26be1592ad3d33ff223d2db423be05aaf03d5dbb333e986a5d3c41e159be9ff20fbe85a1703d1cf916be1069f7bb55debf3d63b92abe0c6f9a3ecc7740be26af71bd04be1dbeb843823c6a32b5be9d82ea3d92d463bd68ebf7bdc0adfbbb0195983e269c5c3e90f32b3ed080ddbcc4e9a5bc90a1213e6175633eeca9e93ddf7c31be71c729be91b7423e90dba33e9056953b010cfa3c247bb9bdd59101be1e2f95bef6dea7bdfb0d813e736f1fbe565891bd52422dbece1408bede93c3bdf7154dbd91148dbdc8e9923eb4377a3ed8102abe002860be20fd52bc5002e83c5b418f3e1882603ee2c8913df0dfc13d82f90fbdf8b02bbe73339cbeaee6923e8fba79be545765beae1f3abdebcff53df4bf50beeb78563da0695fbe8fcb313d00ed273db2b5313e1a4ef73d8c1d943ec6b980bdae0a12be5088663e90d7f9ba04009e3e80a7533e34eddcbd95a808be6db583bd44c4c0be03a1363da2d4b2bdf3141bbd1b11ed3d227f973d8b1dde3d6c3858bd5a1dfabd8a24143d625ba8bc7e325a3eb274c6be26f9d83edef55dbe0ad4173d528d043de26b95bda0ffc2bbde9f923e20b2333ef159be3c9b9f06beece625be8b06273e7ab180bd3bd8a5bd6675dbbd8e669fbedf32eabd3410e33d2b65d63d898418be442aa1bdb846a63e3b2305becbe569be0023a43eb07c0c3eb94901beca62053efc3119bc4b9832bed96d763d706ad73bb13573bd983e283e3263aabede0d243ef68d163ece7ea0bde2dd393eb949983ee8925a3cdcccc7bdc458883d4f7263be2be6eabd337ca5be9deabebd63706d3e8e2257bd128527be4e19a53d160d42bd413d17bee4e31c3e3b14063e80c582bdaadd983dee32783ef0ad2dbc726f8fbee079e7bc306b943e98f5483df9d48a3db01aacbdb9e488bcd9ff9a3d0591aa3efc40753e02cfb3be0057bcbb2257613d9772d33dce64923d32a3a73e1700763e643c143e384b903e24be9abe96c6803ca080d4bbda4bcb3d504b03042d0000000000000021004a3a7542ffffffffffffffff0d0014007072696e636970616c2e6e707901001000e000000000000000e000000000000000934e554d5059010076007b276465736372273a20273c6634272c2027666f727472616e5f6f72646572273a2046616c73652c20277368617065273a2028332c2038292c207d202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200a56d5ffbca3c81e3e805d06bee3a3c23d8cf4c0bdc67003bd90813e3e54b7193cd7988cbe0fcdc73d2b76fa3db4259aba6399293ec1971ebe7d08563fc017c63eff4c2b3e526d88bb51bba83d25e6a93ef909683f6d3a1b3e43e5d0bd045d47bc504b01022d032d000000000000002100e0ab623d16010000160100000a00000000000000000000008001000000006865616465722e6e7079504b01022d032d0000000000000021005b9124d8a0000000a00000000800000000000000000000008001520100006d65616e2e6e7079504b01022d032d000000000000002100a544ce38800100008001000009000000000000000000000080012c02000062617369732e6e7079504b01022d032d00000000000000210080b7c44e80040000800400000c00000000000000000000008001e7030000726f746174696f6e2e6e7079504b01022d032d0000000000000021002c180b77a0000000a00000000e00000000000000000000008001a508000071756572795f6d65616e2e6e7079504b01022d032d0000000000000021009f7fdfc380040000800400000f000000000000000000000080018509000071756572795f62617369732e6e7079504b01022d032d0000000000000021004a3a7542e0000000e00000000d00000000000000000000008001460e00007072696e636970616c2e6e7079504b0506000000000700070093010000650f00000000
\.
ALTER TABLE ONLY public.docs
    ADD CONSTRAINT docs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_codes
    ADD CONSTRAINT v1_bbe11561f572_codes_pkey PRIMARY KEY (_k1);
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_partitions
    ADD CONSTRAINT v1_bbe11561f572_partitions_pkey PRIMARY KEY (partition);
ALTER TABLE ONLY slimvec_docs.v1_bbe11561f572_weights
    ADD CONSTRAINT v1_bbe11561f572_weights_pkey PRIMARY KEY (name);
CREATE INDEX v1_bbe11561f572_crowd ON slimvec_docs.v1_bbe11561f572_codes USING btree (crowded) WHERE crowded;
CREATE INDEX v1_bbe11561f572_graph ON slimvec_docs.v1_bbe11561f572_codes USING hnsw (code public.bit_hamming_ops) WITH (m='16', ef_construction='64') WHERE (NOT crowded);
CREATE INDEX v1_bbe11561f572_twins ON slimvec_docs.v1_bbe11561f572_codes USING btree (hashtext(md5(varbit_send((code)::bit varying))));
CREATE TRIGGER slimvec_v1_bbe11561f572_truncate AFTER TRUNCATE ON public.docs FOR EACH STATEMENT EXECUTE FUNCTION slimvec_docs.v1_bbe11561f572_trigger();
ALTER TABLE public.docs ENABLE ALWAYS TRIGGER slimvec_v1_bbe11561f572_truncate;
CREATE TRIGGER slimvec_v1_bbe11561f572_update AFTER UPDATE ON public.docs FOR EACH ROW WHEN (record_image_ne(ROW(old.id, old.embedding), ROW(new.id, new.embedding))) EXECUTE FUNCTION slimvec_docs.v1_bbe11561f572_trigger();
ALTER TABLE public.docs ENABLE ALWAYS TRIGGER slimvec_v1_bbe11561f572_update;
CREATE TRIGGER slimvec_v1_bbe11561f572_write AFTER INSERT OR DELETE ON public.docs FOR EACH ROW EXECUTE FUNCTION slimvec_docs.v1_bbe11561f572_trigger();
ALTER TABLE public.docs ENABLE ALWAYS TRIGGER slimvec_v1_bbe11561f572_write;
GRANT USAGE ON SCHEMA slimvec_docs TO PUBLIC;
REVOKE ALL ON FUNCTION slimvec_docs.v1_bbe11561f572_sync(bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION slimvec_docs.v1_bbe11561f572_trigger() FROM PUBLIC;
GRANT SELECT ON TABLE slimvec_docs.v1_bbe11561f572_readable_codes TO PUBLIC;
GRANT SELECT ON TABLE slimvec_docs.v1_bbe11561f572_readable_weights TO PUBLIC;
