-- name: add_recipes
-- For cell $1, on the arch $2.
INSERT INTO compile_recipes (realm, arch, op, dtype, key, recipe)
SELECT DISTINCT ON (recipe ->> 'unit') realm_of(runs), $2, op, dtype, key_of(recipe ->> 'unit'), recipe
FROM cells JOIN runs ON runs.id = run, jsonb_array_elements($3) AS recipe WHERE cells.id = $1 ORDER BY recipe ->> 'unit'
ON CONFLICT (realm, arch, op, dtype, key) DO UPDATE SET recipe = excluded.recipe, made_at = excluded.made_at;

-- name: recipes
SELECT json_build_object('recipes', coalesce(json_agg(recipe), '[]')) AS document
FROM compile_recipes WHERE (realm, arch, op, dtype) = ($1, $2, $3, $4);

-- name: stock
SELECT json_build_object(
  'entries', ARRAY(SELECT json_build_object('name', name, 'digest', digest, 'size', size) FROM compiled
                   WHERE (realm, arch) = ($1, $2) ORDER BY made_at DESC),
  'ops', ARRAY(SELECT DISTINCT op FROM compile_recipes WHERE (realm, arch) = ($1, $2))) AS document;

-- name: content
SELECT encode(content, 'hex') AS content FROM compiled WHERE (realm, arch, name) = ($1, $2, $3);

-- name: drop
DELETE FROM compiled WHERE (realm, arch, name) = ($1, $2, $3) AND encode(sha256(content), 'hex') <> digest;

-- name: take_turn
SELECT pg_advisory_xact_lock(hashtextextended('compiled ' || $1, 0));

-- name: add
INSERT INTO compiled (realm, arch, name, digest, size, content) VALUES ($1, $2, $3, $4, $5, decode($6, 'hex'))
ON CONFLICT (realm, arch, name) DO UPDATE
SET (digest, size, content, made_at) = (excluded.digest, excluded.size, excluded.content, excluded.made_at);

-- name: trim
-- To the latest $3 bytes and $4 entries.
DELETE FROM compiled
WHERE (realm, arch) = ($1, $2)
  AND name IN (SELECT name FROM (SELECT name, sum(size) OVER latest AS bytes, count(*) OVER latest AS entries FROM compiled
                                 WHERE (realm, arch) = ($1, $2) WINDOW latest AS (ORDER BY made_at DESC, name)) AS ranked
               WHERE bytes > $3 OR entries > $4);
