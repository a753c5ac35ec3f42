-- Expressions in filter conditions.

-- name: parse_instant
-- The timestamptz of a text that matches INSTANT_PATTERN. It is assembled from parts, because a cast rejects
-- offsets above 15:59 and fractional leap seconds, and rounds to microseconds instead of truncating.
(SELECT (left({text}, 10)::date
  + coalesce(substring(substr({text}, 12) FROM '^[0-9:]+(?:[.][0-9]{{1,6}})?'), '0')::interval - CASE
    WHEN _offset IS NULL THEN interval '0'
    ELSE (left(_offset, 3) || ':' || CASE WHEN length(_offset) > 3 THEN right(_offset, 2) ELSE '00' END)::interval
  END) AT TIME ZONE 'UTC'
 FROM (SELECT substring(substr({text}, 11) FROM '[+-].*') AS _offset OFFSET 0) _zone)

-- name: compare_enum
-- Labels are compared through the catalog, so a bound that is not a label matches no row and raises no error.
(CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_enum JOIN pg_catalog.pg_type _type ON _type.oid = enumtypid
                   WHERE {column_type} IN (_type.oid, _type.typarray))
 THEN {labels} && ARRAY(
   SELECT _label.enumlabel::text COLLATE "default"
   FROM pg_catalog.pg_type _type
   JOIN pg_catalog.pg_enum _label ON _label.enumtypid = _type.oid
   JOIN pg_catalog.pg_enum _bound ON _bound.enumtypid = _type.oid AND _bound.enumlabel::text = {bound}
   WHERE {column_type} IN (_type.oid, _type.typarray) AND _label.enumsortorder {operator} _bound.enumsortorder)
 ELSE {non_enum_condition} END)
