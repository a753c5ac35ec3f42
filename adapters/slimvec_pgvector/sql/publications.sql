-- Logical replication publications that include slimvec's tables. Each row has a name, and the SQL that excludes them.

-- name: list_all_tables_publications
-- The replacement has the same name and commits atomically, so a subscriber needs no change, even if it lags.
SELECT p.pubname::text, format(
  'BEGIN; DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I%2$s WITH (%3$s); COMMIT;',
  p.pubname,
  CASE WHEN current_setting('server_version_num')::int >= {min_schema_publication_version}
       THEN ' FOR TABLES IN SCHEMA ' || members.schema_names ELSE ' FOR TABLE ' || members.table_names END,
  concat_ws(', ',
    format('publish = %L', concat_ws(', ',
      CASE WHEN p.pubinsert THEN 'insert' END, CASE WHEN p.pubupdate THEN 'update' END,
      CASE WHEN p.pubdelete THEN 'delete' END, CASE WHEN p.pubtruncate THEN 'truncate' END)),
    CASE WHEN p.pubviaroot THEN 'publish_via_partition_root = true' END,
    -- PostgreSQL 18 added this column.
    CASE WHEN to_jsonb(p) ->> 'pubgencols' = 's' THEN 'publish_generated_columns = stored' END))
FROM pg_publication p, LATERAL (
  SELECT string_agg(DISTINCT quote_ident(n.nspname), ', ') AS schema_names,
         string_agg(DISTINCT format('%I.%I', n.nspname, c.relname), ', ') AS table_names
  FROM pg_publication_tables t
  JOIN pg_namespace tn ON tn.nspname = t.schemaname
  JOIN pg_class tc ON tc.relnamespace = tn.oid AND tc.relname = t.tablename
  JOIN pg_class c ON c.oid = coalesce(pg_partition_root(tc.oid)::oid, tc.oid)
  JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE t.pubname = p.pubname
    AND NOT EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname = 'slimvec_state')) members
WHERE p.puballtables ORDER BY 1

-- name: list_slimvec_schema_publications
-- Reads pg_depend, because PostgreSQL 14 has no pg_publication_namespace.
SELECT DISTINCT member.object_args[1], format(
  'ALTER PUBLICATION %I DROP %s %s;', member.object_args[1],
  CASE WHEN d.classid = 'pg_publication_rel'::regclass THEN 'TABLE' ELSE 'TABLES IN SCHEMA' END,
  concat_ws('.', quote_ident(member.object_names[1]), quote_ident(member.object_names[2])))
FROM pg_depend d, pg_identify_object_as_address(d.classid, d.objid, 0) member
WHERE d.classid IN ('pg_publication_rel'::regclass, to_regclass('pg_catalog.pg_publication_namespace'))
  AND d.refclassid IN ('pg_class'::regclass, 'pg_namespace'::regclass) AND member.object_names[1] = {schema_name}
ORDER BY 1, 2
