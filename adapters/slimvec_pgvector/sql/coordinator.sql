-- Statements of the migration coordinator: settings, locks and index builds.

-- name: configure_coordinator
-- An application's timeouts would cancel an index build. The connection check cancels the statement of a killed
-- client, which releases its lock; servers on Windows do not support it.
SELECT set_config(name, value, false) FROM (VALUES
  ('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_session_timeout', '0'), ('transaction_timeout', '0'),
  ('idle_in_transaction_session_timeout', '30s'), ('default_transaction_isolation', 'read committed'),
  ('default_transaction_read_only', ({read_only} OR current_setting('default_transaction_read_only')::bool)::text),
  ('jit', 'off'), ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
  ('client_connection_check_interval', CASE WHEN version() ~* 'windows|visual|mingw' THEN '0' ELSE '250ms' END)
) required(name, value) JOIN pg_settings USING (name)

-- name: try_migration_lock
SELECT pg_try_advisory_lock(hashtextextended('slimvec', {table_oid}))

-- name: set_short_lock_timeout
-- The first lock blocks no reader or writer, and waits long enough for autovacuum to be canceled.
SET LOCAL lock_timeout = '2s';
LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE;
SET LOCAL lock_timeout = '200ms'

-- name: list_blocking_processes
SELECT pg_blocking_pids({process_id})

-- name: list_lock_holders
SELECT array_agg(DISTINCT coalesce(pid, 0)) FROM pg_locks
WHERE relation = {table_oid} AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())

-- name: list_exclusive_lock_holders
-- The processes that block a read: holders of an exclusive lock on a vector table or a slimvec table, and those
-- that a queued exclusive lock waits for.
SELECT array_agg(DISTINCT blocker)
FROM pg_locks l JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_index i ON i.indexrelid = c.oid,
  unnest(coalesce(l.pid, 0) || pg_blocking_pids(l.pid)) blocker
WHERE l.mode = 'AccessExclusiveLock' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (c.relnamespace::regnamespace::text ~ '^slimvec_' OR EXISTS (
    SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = coalesce(i.indrelid, c.oid) AND t.typname IN ('vector', 'halfvec')))

-- name: configure_index_build
-- A graph that exceeds maintenance_work_mem builds many times slower. shared_buffers estimates the available memory.
SELECT set_config('maintenance_work_mem', greatest(configured_kb, least({kilobytes}, greatest(shared_kb, 262144))) || 'kB', false),
       CASE WHEN {is_serial} THEN set_config('max_parallel_maintenance_workers', '0', false) END
FROM (SELECT pg_size_bytes(current_setting('maintenance_work_mem')) / 1024 AS configured_kb,
             pg_size_bytes(current_setting('shared_buffers')) / 1024 AS shared_kb) memory

-- name: select_build_progress
SELECT p.tuples_done, greatest(c.reltuples, p.tuples_done)::bigint
FROM pg_stat_progress_create_index p JOIN pg_class c ON c.oid = p.relid WHERE p.pid = {process_id} AND p.tuples_done > 0

-- name: create_placeholder
-- An empty type reserves the name, so that CREATE INDEX IF NOT EXISTS at application startup does not rebuild the index.
CREATE TYPE {index_name} AS ();
ALTER TYPE {index_name} OWNER TO {owner};
COMMENT ON TYPE {index_name} IS 'Keeps the name of an index that slimvec retired. slimvec unshrink restores it.'

-- name: is_name_available
SELECT to_regclass({index_name}) IS NULL AND to_regnamespace({schema_name}) IS NOT NULL

-- name: is_placeholder
SELECT true FROM pg_class WHERE oid = to_regclass({index_name}) AND relkind = 'c' AND relnatts = 0
