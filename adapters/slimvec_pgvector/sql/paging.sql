-- Pagination for rewritten statements.

-- name: select_page_tiers
-- A deeper shortlist can find a hit that an earlier page missed, which shifts every later row. So a key's tier
-- is the first t at which it is among the best LIMIT * {growth_factor}^t rows of the shortlist for that many, and the
-- statement sorts by tier first. That order does not depend on OFFSET, which only decides how many tiers are
-- computed. Tier 0 is the result of the same statement without OFFSET.
SELECT array_agg(ROW({best_keys}, NULL)::{slimvec_schema}.candidate) AS _candidates,
       jsonb_object_agg(ROW({best_keys})::text, _tier._size ORDER BY _tier._size DESC) AS _tiers
FROM unnest(ARRAY(
  SELECT {limit} * {growth_factor}::numeric ^ _exponent FROM generate_series(0, 63) _exponent
  WHERE _exponent = 0 OR {limit} * {growth_factor}::numeric ^ (_exponent - 1) < {limit} + {offset})) _tier(_size),
LATERAL (
  SELECT _scored.* FROM unnest({shortlist}) _listed, LATERAL (
    SELECT {row_keys}, _row._v OPERATOR({extension_schema}.{distance_operator}) (SELECT {query}) AS _distance
    FROM {slimvec_schema}.rows() _row WHERE {row_matches_candidate} OFFSET 0) _scored
  ORDER BY _scored._distance FETCH FIRST (CASE WHEN _tier._size < 1e18 THEN _tier._size END) ROWS WITH TIES) _best
