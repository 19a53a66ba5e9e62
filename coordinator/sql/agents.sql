-- name: reserve
INSERT INTO agents (pool, name, profile, credential) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: lock_by_name
SELECT id, session_hash, profile, coalesce(lease_until > now(), false) AS connected
FROM agents WHERE pool = $1 AND name = $2 FOR UPDATE;

-- name: open_session
-- The protocol lies in the profile, so that it cannot outlast an enrolment by a coordinator that stores none.
UPDATE agents
SET profile = $2::jsonb || jsonb_build_object('protocol', $6::integer), credential = $3, session_hash = $4,
    lease_until = now() + $5 * interval '1 second', last_seen = now(), pause = ''
WHERE id = $1;

-- name: hold (prepared)
-- Keeps the session from ending, and lets its lease be renewed meanwhile.
SELECT id, pool, name, draining OR pause <> '' AS is_resting, protocol_of(profile) AS protocol
FROM agents WHERE session_hash = $1 AND credential = $2 FOR KEY SHARE;

-- name: lock_by_session
SELECT id, name, profile, protocol_of(profile) AS protocol FROM agents WHERE session_hash = $1 AND credential = $2 FOR UPDATE;

-- name: lock_outdated
SELECT id, name FROM agents WHERE session_hash IS NOT NULL AND protocol_of(profile) < $1 ORDER BY id FOR UPDATE;

-- name: take_turn (prepared)
-- One coordinator at a time deals to an agent.
SELECT pg_advisory_xact_lock(1, ($1::bigint % 2147483647)::integer),
       set_config('idle_in_transaction_session_timeout', '5s', true);

-- name: sync (prepared)
-- With $3, it renews the lease. It need not wait for the disk, since every lease is extended after a crash.
WITH renewed AS (
  UPDATE agents SET lease_until = now() + $3 * interval '1 second', last_seen = now()
  WHERE session_hash = $1 AND credential = $2 AND $3::float IS NOT NULL AND protocol_of(profile) = $4
)
SELECT agents.id AS agent, pool, name, pause, protocol_of(profile) AS protocol, shards.id, token, run, device, phase, is_alone,
       array_to_string(companions, ' ') AS companions,
       set_config('synchronous_commit', 'off', true)
FROM agents LEFT JOIN shards ON agent = agents.id AND closed_at IS NULL
WHERE session_hash = $1 AND credential = $2 ORDER BY run, shards.id;

-- name: set_pause
UPDATE agents SET pause = $2 WHERE id = $1;

-- name: beat
-- After a gap, every agent gets a whole lease of $1 seconds in which to call.
WITH last AS (
  SELECT beat, set_config('synchronous_commit', 'off', true) FROM pulse FOR UPDATE
), beaten AS (
  UPDATE pulse SET beat = clock_timestamp() FROM last
)
UPDATE agents SET lease_until = greatest(lease_until, clock_timestamp() + $1 * interval '1 second')
WHERE id IN (SELECT id FROM agents
             WHERE lease_until IS NOT NULL AND (SELECT beat < clock_timestamp() - interval '2 seconds' FROM last)
             FOR NO KEY UPDATE SKIP LOCKED)
RETURNING id;

-- name: lock_expired
SELECT id, name FROM agents WHERE lease_until < (SELECT beat FROM pulse) LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: end_expectations
UPDATE agents SET expected_until = NULL, pause = 'no coordinator starts it' WHERE expected_until < (SELECT beat FROM pulse);

-- name: roster_version (prepared)
-- Null in a transaction that has changed it.
SELECT CASE WHEN current_setting('gpufleet.changes_roster', true) IS DISTINCT FROM 'on' THEN version END AS version
FROM roster;

-- name: close_session
UPDATE agents SET session_hash = NULL, lease_until = NULL WHERE id = $1
RETURNING (profile ->> 'ephemeral')::boolean AS ephemeral;

-- name: set_draining
UPDATE agents SET draining = $2 WHERE id = $1;

-- name: forget
DELETE FROM agents WHERE id = $1;

-- name: list
SELECT profile, draining, pause, session_hash IS NOT NULL AS connected, expected_until IS NOT NULL AS expected,
       to_char(last_seen AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS last_seen,
       (SELECT coalesce(json_agg(json_build_object(
                 'id', device ->> 'id',
                 'shards', (SELECT count(*) FROM shards
                            WHERE agent = agents.id AND listed.device ->> 'id' = ANY (companions || shards.device)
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
