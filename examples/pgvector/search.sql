-- Two-pass search from any client, once the table `docs` is shrunk: psql postgresql://… -f search.sql
SELECT embedding AS query FROM docs WHERE id = 42 \gset

SELECT d.id, d.title, hit.distance
FROM slimvec_docs.search(:'query', 3) hit JOIN docs d USING (id)
ORDER BY hit.distance;

-- A filter names columns. A list means any of its values, and a JSON column must contain what is given.
SELECT id, score FROM slimvec_docs.search(:'query', k => 3, filter => '{"bucket": [7, 9], "meta": {"odd": true}}');
