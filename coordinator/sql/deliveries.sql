-- name: add
-- A redelivery opens one that was given up.
INSERT INTO github_deliveries (guid, event, outcome) VALUES ($1, $2, CASE WHEN $2::jsonb IS NULL THEN 'ignored' END)
ON CONFLICT (guid) DO UPDATE SET outcome = NULL, given_up = false, attempts = 0, not_before = now(), received_at = now()
WHERE github_deliveries.given_up
RETURNING id;

-- name: find
SELECT 1 FROM github_deliveries WHERE guid = $1;

-- name: next
SELECT id, guid, event, attempts, looks FROM github_deliveries
WHERE outcome IS NULL AND not_before <= clock_timestamp() ORDER BY id LIMIT 1;

-- name: finish
UPDATE github_deliveries SET outcome = $2, given_up = $3 WHERE id = $1;

-- name: postpone
UPDATE github_deliveries
SET attempts = attempts + $2, looks = looks + $3, not_before = clock_timestamp() + $4 * interval '1 second'
WHERE id = $1;

-- name: find_waiting_group
SELECT 1 FROM github_deliveries WHERE outcome IS NULL AND event ->> 'kind' = 'group_made' AND event ->> 'commit' = $1;

-- name: trouble
SELECT count(*) FILTER (WHERE NOT given_up) AS waiting, count(*) FILTER (WHERE given_up) AS abandoned,
       coalesce(extract(epoch FROM now() - min(received_at) FILTER (WHERE NOT given_up)), 0) AS seconds,
       coalesce((array_agg(outcome ORDER BY id DESC) FILTER (WHERE given_up))[1], '') AS error
FROM github_deliveries WHERE outcome IS NULL OR (given_up AND received_at > now() - interval '1 day');
