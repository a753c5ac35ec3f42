-- The shortlist expression that the Python search, the SQL search function and the rewriter share.

-- name: select_shortlist
-- An array of candidates among the rows of {source} that satisfy {condition}. LIMIT 1 takes the first strategy that
-- returns a row, and the later ones never run. No strategy depends on the planner's selectivity estimate.
(SELECT (SELECT _found FROM (
    -- Returns no row, but has a large row estimate. That keeps the cost of the fallbacks out of the statement's
    -- estimate, which on a large table would trigger JIT compilation for every search.
    SELECT _found FROM {slimvec_schema}.nothing() _found
  UNION ALL (
    -- Evaluated lazily and once for both strategies: without an index, a filter scans the whole table.
    WITH _slimvec_matching AS MATERIALIZED (
      SELECT ROW({key_columns}, NULL)::{slimvec_schema}.candidate FROM {source} WHERE {condition} LIMIT {max_candidates})
    (
      -- Many rows match: repeat the graph traversal with more candidates until enough of them match.
      SELECT _found[:_plan._shortlist] FROM unnest(_plan._walks) _pool, LATERAL (
        SELECT array_agg(_c ORDER BY _c._product DESC) AS _found
        FROM unnest({slimvec_schema}.walk({version}, _plan._query, _pool, _plan._effort, {max_candidates})) _c
        WHERE EXISTS (SELECT FROM {source} WHERE {row_matches_candidate} AND ({condition}) IS TRUE OFFSET 0)) _traversed
      WHERE cardinality(_found) >= 2 * _plan._shortlist
        AND EXISTS (SELECT FROM _slimvec_matching OFFSET least(_plan._few, {max_candidates} - 1))
      OFFSET 0)
    UNION ALL (
      -- Few rows match, or none is near the query: rank the codes of all matching rows.
      SELECT _found FROM (
        SELECT {slimvec_schema}.rank({version}, _plan._query, ARRAY(TABLE _slimvec_matching), _plan._shortlist) AS _found
        WHERE _plan._effort IS NOT NULL OFFSET 0) _ranked
      WHERE _found IS NOT NULL OFFSET 0)
    OFFSET 0)
  UNION ALL (
    -- The codes cannot serve the search: search exactly.
    SELECT ARRAY(SELECT ROW({key_columns}, NULL)::{slimvec_schema}.candidate FROM {source} WHERE {condition}
                 ORDER BY {distance} LIMIT _plan._shortlist)
    OFFSET 0)
  ) _strategies LIMIT 1)
FROM {slimvec_schema}.plan({query}, {k}, {is_filtered}, {shortlist_size}, {effort}) _plan)
