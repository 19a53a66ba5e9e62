-- name: add
INSERT INTO github_deliveries (guid, event, outcome) VALUES ($1, $2, CASE WHEN $2::jsonb IS NULL THEN 'ignored' END)
ON CONFLICT DO NOTHING RETURNING id;

-- name: find
SELECT 1 FROM github_deliveries WHERE guid = $1;

-- name: next
SELECT id, guid, event, attempts FROM github_deliveries
WHERE outcome IS NULL AND not_before <= clock_timestamp() ORDER BY id LIMIT 1;

-- name: finish
UPDATE github_deliveries SET outcome = $2 WHERE id = $1;

-- name: postpone
UPDATE github_deliveries SET attempts = attempts + $2, not_before = clock_timestamp() + $3 * interval '1 second'
WHERE id = $1;

-- name: backlog
SELECT count(*) AS waiting, coalesce(extract(epoch FROM now() - min(received_at)), 0) AS seconds
FROM github_deliveries WHERE outcome IS NULL;
