-- Catalog queries. Those that the rewriter runs take no parameters and return one text value, so that any driver can
-- run them, and they cannot fail inside an application's transaction.

-- name: select_fingerprint
-- Changes whenever the result of describe_table would. A state function is unpublished by marking it COST 1, and
-- pg_get_functiondef sees that change, or a drop, even under an old snapshot.
SELECT concat_ws(' ',
  (SELECT concat_ws(' ', c.oid, c.xmin, row_security_active(c.oid),
                    (SELECT string_agg(a.xmin::text, ' ') FROM pg_attribute a WHERE a.attrelid = c.oid),
                    (SELECT sum(d.objid::bigint) FROM pg_depend d
                     WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid))
   FROM pg_class c WHERE c.oid = to_regclass({table_name})),
  (SELECT md5(string_agg(xmin::text, ' ')) FROM pg_proc
   WHERE proname = 'slimvec_state' AND procost <> 1 AND pg_get_functiondef(oid) !~ '(?n) COST 1$'))

-- name: describe_table
SELECT json_build_object(
  'oid', c.oid::bigint, 'schema', n.nspname, 'name', c.relname, 'kind', c.relkind,
  'owner', pg_get_userbyid(c.relowner),
  'has_row_security', c.relrowsecurity, 'is_row_security_active', row_security_active(c.oid),
  'can_update', has_any_column_privilege(c.oid, 'UPDATE'), 'encoding', getdatabaseencoding(),
  'same_name_count', (SELECT count(*) FROM pg_class o WHERE o.relname = c.relname),
  'columns', (
    SELECT json_agg(json_build_object(
      'name', a.attname, 'type_name', t.typname, 'type_category', t.typcategory,
      'qualified_type', t.typnamespace::regnamespace || '.' || quote_ident(t.typname),
      'is_domain', t.oid <> a.atttypid,
      'type_modifier', a.atttypmod, 'is_generated', a.attgenerated <> '',
      'comment', col_description(c.oid, a.attnum),
      'collate_clause', coalesce((SELECT ' COLLATE ' || l.collnamespace::regnamespace || '.' || quote_ident(l.collname)
                           FROM pg_collation l WHERE l.oid = a.attcollation AND l.collname <> 'default'), '')
    ) ORDER BY a.attnum)
    FROM pg_attribute a, LATERAL (
      WITH RECURSIVE base AS (
        SELECT oid, typname, typnamespace, typcategory, typbasetype FROM pg_type WHERE oid = a.atttypid UNION ALL
        SELECT p.oid, p.typname, p.typnamespace, p.typcategory, p.typbasetype
        FROM pg_type p JOIN base ON p.oid = base.typbasetype)
      SELECT * FROM base WHERE typbasetype = 0 LIMIT 1) t
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'unique_keys', (
    SELECT json_agg(json_build_object('is_primary', i.indisprimary, 'operator_schemas', k.columns))
    FROM pg_index i, LATERAL (
      SELECT json_object_agg(a.attname, o.opcnamespace::regnamespace::text ORDER BY p) AS columns,
             bool_and(a.attnotnull) AS required
      FROM generate_series(0, i.indnkeyatts - 1) p
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[p]
      JOIN pg_opclass o ON o.oid = i.indclass[p]) k
    WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
      AND k.required),
  'slimvec_schemas', (
    SELECT json_agg(h) FROM (
      SELECT s.nspname AS name, json_object_agg(p.proname, a.attname ORDER BY p.proname) AS accessors,
             EXISTS (SELECT FROM pg_proc f WHERE f.proname = 'slimvec_state' AND f.pronamespace = s.oid
                     AND f.procost <> 1 AND pg_get_functiondef(f.oid) !~ '(?n) COST 1$') AS is_published
      FROM pg_depend d JOIN pg_proc p ON p.oid = d.objid JOIN pg_namespace s ON s.oid = p.pronamespace
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid
      WHERE d.classid = 'pg_proc'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid
        AND s.nspname ~ '^slimvec_[a-z0-9_]*$' AND p.proname ~ '^_(v|k[0-9]+)$'
        -- Reject a schema with a matching name that an unrelated role created.
        AND (s.nspowner = c.relowner OR EXISTS (
          SELECT FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
          WHERE g.tgrelid = c.oid AND f.pronamespace = s.oid))
      GROUP BY s.oid, s.nspname) h))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass({table_name}) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')

-- name: describe_extension
SELECT json_build_object('schema', extnamespace::regnamespace::text, 'version', extversion, 'type_oids',
  (SELECT json_object_agg(typname, oid::bigint) FROM pg_type
   WHERE typname IN ('vector', 'halfvec') AND typnamespace = extnamespace OR oid = 'varbit'::regtype))::text
FROM pg_extension WHERE extname = 'vector'

-- name: list_vector_tables
SELECT string_agg(name, ', ' ORDER BY name) FROM (
  SELECT DISTINCT c.oid::regclass::text AS name
  FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_class c ON c.oid = a.attrelid
  WHERE t.typname IN ('vector', 'halfvec') AND c.relkind IN ('r', 'p') AND NOT c.relispartition
    AND c.relnamespace::regnamespace::text !~ '^slimvec_' LIMIT 20) found

-- name: list_unsafe_functions
-- The given functions that are aggregates, return sets or are volatile.
SELECT string_agg(DISTINCT proname, ', ') FROM pg_proc
WHERE proname IN ({function_names}) AND (prokind <> 'f' OR proretset OR provolatile = 'v')

-- name: list_vector_indexes
-- The nearest-neighbor indexes on a column, of the table or of single partitions. The JSON keys are a stored format.
SELECT json_agg(json_build_object(
  'schema', n.nspname, 'name', x.relname, 'valid', i.indisvalid, 'partitioned', x.relkind = 'I',
  'partition', CASE WHEN i.indrelid <> {table_oid} THEN i.indrelid::regclass::text END,
  'operators', o.opcname, 'definition', pg_get_indexdef(x.oid), 'column', quote_ident(a.attname),
  'comment', obj_description(x.oid, 'pg_class'),
  'tablespace', coalesce((SELECT spcname FROM pg_tablespace WHERE oid = x.reltablespace), ''),
  'bytes', use.bytes, 'scans', use.scans, 'recent', use.recent) ORDER BY x.relname)::text
FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_namespace n ON n.oid = x.relnamespace
JOIN pg_am m ON m.oid = x.relam JOIN pg_opclass o ON o.oid = i.indclass[0]
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = {vector_column_name},
LATERAL (
  SELECT coalesce(sum(pg_relation_size(s.indexrelid)), 0)::bigint AS bytes,
         coalesce(sum(s.idx_scan), 0)::bigint AS scans,
         -- PostgreSQL 16 added the time of the last scan.
         bool_or(coalesce((to_jsonb(s) ->> 'last_idx_scan')::timestamptz > now() - interval '1 hour', true)) AS recent
  FROM pg_stat_all_indexes s
  WHERE s.indexrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(x.oid)) || x.oid)) use
WHERE i.indrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree({table_oid})) || {table_oid}::oid)
  AND m.amname IN ('hnsw', 'ivfflat') AND NOT x.relispartition
  AND (i.indkey[0] = a.attnum OR i.indkey[0] = 0 AND EXISTS (
    SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = x.oid
      AND d.refobjid = i.indrelid AND d.refobjsubid = a.attnum))

-- name: list_dimensions
-- The dimensions in a column that declares none. The stored size distinguishes them without reading each vector.
WITH first AS (SELECT {vector_column} AS v FROM {table} d WHERE {vector_column} IS NOT NULL LIMIT 1)
SELECT {extension_schema}.vector_dims(v) FROM first UNION
(SELECT {extension_schema}.vector_dims({vector_column}) FROM {table} d
 WHERE pg_column_size({vector_column}) <> (SELECT pg_column_size(v) FROM first) LIMIT 100)
ORDER BY 1

-- name: select_non_scalar_key
-- jsonb sorts null and the empty array below all strings, and booleans, arrays and objects above all numbers.
SELECT jsonb_typeof({key_column}) FROM {table} d WHERE {key_column} < '""' OR {key_column} >= 'false' LIMIT 1

-- name: estimate_row_count
-- The planner's estimate: the last known rows per page, or 30 before the first ANALYZE, times the current page count.
SELECT (CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages ELSE 30 END
        * pg_relation_size(oid) / current_setting('block_size')::int)::float8
FROM pg_class WHERE oid = to_regclass({table_name})

-- name: select_table_bytes
SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint, coalesce(sum(pg_table_size(oid)), 0)::bigint
FROM pg_class WHERE oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree({table_oid})) || {table_oid}::oid)

-- name: list_leaf_partitions
SELECT relid::oid::bigint, relid::text FROM pg_partition_tree({table_oid}) WHERE isleaf

-- name: select_preflight_facts
SELECT current_setting('server_version_num')::int, current_user::text, current_database()::text,
  -- With read_only=True every transaction is read-only, so report what a migration would find.
  CASE WHEN {opened_read_only} THEN pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool
       ELSE current_setting('transaction_read_only')::bool END,
  pg_has_role(c.relowner, 'USAGE'), has_database_privilege(current_database(), 'CREATE'),
  c.relforcerowsecurity AND c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls),
  c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c JOIN pg_roles r ON r.oid = c.relowner WHERE c.oid = {table_oid}
