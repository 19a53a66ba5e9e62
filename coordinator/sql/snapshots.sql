-- name: keep_all
-- Retention removes no file until this transaction has ended.
SELECT pg_advisory_xact_lock_shared(2, 0);

-- name: touch_blobs
UPDATE blobs SET used_at = now()
WHERE digest IN (SELECT digest FROM blobs
                 WHERE digest IN (SELECT json_array_elements_text($1)) AND used_at < now() - interval '1 day'
                 ORDER BY digest FOR NO KEY UPDATE);

-- name: add_blob
INSERT INTO blobs (digest, size) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING digest;

-- name: add_blob_part
INSERT INTO blob_parts (digest, part, content) VALUES ($1, $2, decode($3, 'hex'));

-- name: blob_part
SELECT encode(content, 'hex') AS content FROM blob_parts WHERE digest = $1 AND part = $2;

-- name: blob_sizes
-- With $2, only of those that the project has sent.
SELECT digest, size FROM blobs WHERE digest IN (SELECT json_array_elements_text($1))
  AND ($2 = '' OR EXISTS (SELECT FROM project_blobs AS own WHERE (own.digest, project) = (blobs.digest, $2)));

-- name: hold_blob
INSERT INTO project_blobs (digest, project) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: hold
INSERT INTO project_snapshots (snapshot, project) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: is_held
SELECT 1 WHERE EXISTS (SELECT FROM project_snapshots WHERE (snapshot, project) = ($1, $2))
            OR EXISTS (SELECT FROM runs WHERE project = $2 AND $1 IN (snapshot, base_code ->> 'snapshot'));

-- name: add
INSERT INTO snapshots (id, manifest) VALUES ($1, $2)
ON CONFLICT (id) DO UPDATE SET manifest = excluded.manifest, used_at = now()
WHERE snapshots.manifest IS NULL OR snapshots.used_at < now() - interval '1 day';

-- name: manifest
SELECT manifest IS NULL AS is_gone, CASE WHEN $2 THEN manifest END AS manifest FROM snapshots WHERE id = $1;

-- name: is_fresh
SELECT 1 FROM snapshots WHERE id = $1 AND manifest IS NOT NULL AND used_at > now() - interval '23 hours';

-- name: leased_to
SELECT 1
FROM shards JOIN agents ON agents.id = shards.agent JOIN runs ON runs.id = shards.run
WHERE shards.closed_at IS NULL AND agents.credential = $2
  AND ($1 IN (runs.snapshot, own_snapshot, base_code ->> 'snapshot') OR $1 IN (SELECT base FROM staged_bases WHERE run = runs.id))
LIMIT 1;
