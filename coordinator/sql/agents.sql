-- name: reserve
INSERT INTO agents (pool, name, profile, credential) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: lock_by_name
SELECT id, session_hash, coalesce(lease_until > now(), false) AS connected
FROM agents WHERE pool = $1 AND name = $2 FOR UPDATE;

-- name: open_session
UPDATE agents
SET profile = $2, credential = $3, session_hash = $4, lease_until = now() + $5 * interval '1 second', last_seen = now()
WHERE id = $1;

-- name: lock_by_session
SELECT id, profile, draining FROM agents WHERE session_hash = $1 AND credential = $2 FOR UPDATE;

-- name: renew
UPDATE agents SET lease_until = now() + $2 * interval '1 second', last_seen = now() WHERE id = $1;

-- name: lock_expired
SELECT id, name FROM agents WHERE lease_until < now() LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: close_session
UPDATE agents SET session_hash = NULL, lease_until = NULL WHERE id = $1
RETURNING (profile ->> 'ephemeral')::boolean AS ephemeral;

-- name: set_draining
UPDATE agents SET draining = $2 WHERE id = $1;

-- name: forget
DELETE FROM agents WHERE id = $1;

-- name: list
SELECT profile, draining, session_hash IS NOT NULL AS connected,
       to_char(last_seen AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS last_seen,
       (SELECT coalesce(json_agg(json_build_object(
                 'id', device ->> 'id',
                 'shards', (SELECT count(*) FROM shards
                            WHERE agent = agents.id AND shards.device = listed.device ->> 'id'
                              AND closed_at IS NULL AND phase = 'running'),
                 'faults', (SELECT coalesce(sum(faults), 0) FROM device_faults
                            WHERE agent = agents.id AND device_faults.device = listed.device ->> 'id'))
               ORDER BY position), '[]')
        FROM jsonb_array_elements(profile -> 'devices') WITH ORDINALITY AS listed (device, position)) AS use
FROM agents
WHERE $1::text IS NULL OR pool = $1
ORDER BY pool, name;

-- name: count_fault
INSERT INTO device_faults (agent, device, faults) VALUES ($1, $2, 1)
ON CONFLICT (agent, device) DO UPDATE SET faults = device_faults.faults + 1;
