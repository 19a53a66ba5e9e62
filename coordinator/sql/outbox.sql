-- name: add
INSERT INTO github_outbox (repository, lane, write) VALUES ($1, $2, $3);

-- name: drop_untried
DELETE FROM github_outbox WHERE lane = $1 AND attempts = 0 AND abandoned_at IS NULL;

-- name: next
SELECT outbox.id, write, attempts, facts
FROM (SELECT DISTINCT ON (lane) * FROM github_outbox WHERE abandoned_at IS NULL ORDER BY lane, id) AS outbox
JOIN github_repositories ON github_repositories.id = repository
WHERE not_before <= clock_timestamp() ORDER BY outbox.id LIMIT 1;

-- name: postpone
UPDATE github_outbox
SET attempts = attempts + $2, not_before = clock_timestamp() + $3 * interval '1 second', error = coalesce($4, error)
WHERE id = $1 RETURNING id;

-- name: delete
DELETE FROM github_outbox WHERE id = $1;

-- name: abandon
UPDATE github_outbox SET abandoned_at = now(), error = $2 WHERE id = $1;

-- name: find_object
SELECT id, annotations FROM github_objects WHERE key = $1;

-- name: save_object
INSERT INTO github_objects (key, id, annotations) VALUES ($1, $2, $3)
ON CONFLICT (key) DO UPDATE SET id = excluded.id, annotations = excluded.annotations;

-- name: trouble
SELECT count(*) FILTER (WHERE abandoned_at IS NULL) AS waiting, count(abandoned_at) AS abandoned,
       coalesce((array_agg(error ORDER BY id DESC) FILTER (WHERE error <> ''))[1], '') AS error
FROM github_outbox WHERE abandoned_at IS NULL OR abandoned_at > now() - interval '1 day';
