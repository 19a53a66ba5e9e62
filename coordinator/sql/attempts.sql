-- name: open_in_shard
SELECT attempts.id, cell, attempts.whole, started_at IS NOT NULL AS started, faults, whereabouts
FROM attempts JOIN cells ON cells.id = attempts.cell JOIN shards ON shards.id = attempts.shard
WHERE shard = $1 AND outcome = 'open'
ORDER BY attempts.id;

-- name: start
UPDATE attempts SET started_at = clock_timestamp() WHERE id = $1;

-- name: end
UPDATE attempts SET outcome = $2, detail = $3, finished_at = clock_timestamp() WHERE id = $1;

-- name: release_run
UPDATE attempts SET outcome = 'released', detail = $2, finished_at = clock_timestamp()
WHERE outcome = 'open' AND shard IN (SELECT id FROM shards WHERE run = $1 AND closed_at IS NULL);

-- name: append_log
INSERT INTO logs (attempt, byte_offset, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: logs
-- $2, $3 and $4 narrow them to an op, a dtype and an arch, and $5 to those after an attempt.
SELECT json_build_object(
  'cell', cells.id, 'op', op, 'dtype', dtype, 'arch', arch, 'attempt', attempts.id,
  'agent', whereabouts ->> 'agent', 'device', device, 'outcome', outcome, 'detail', detail,
  'started_at', to_char(started_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
  'finished_at', to_char(finished_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
  'log', (SELECT coalesce(string_agg(content, '' ORDER BY byte_offset), '')
          FROM logs WHERE attempt = attempts.id)) AS entry
FROM cells
JOIN attempts ON attempts.whole = coalesce(cells.origin, cells.id)
JOIN shards ON shards.id = attempts.shard
WHERE cells.run = $1 AND started_at IS NOT NULL AND attempts.id > $5
  AND ($2::text IS NULL OR op = $2) AND ($3::text IS NULL OR dtype = $3) AND ($4::text IS NULL OR arch = $4)
ORDER BY attempts.id
LIMIT $6;
