-- name: open_in_shard (prepared)
-- $2 narrows them.
SELECT attempts.id, cell, attempts.whole, started_at IS NOT NULL AS started, nullif(faults, '[]') AS faults, estimate, dispute,
       coalesce(assignment -> 'tests' = '[]', false) AS only_times,
       CASE WHEN row_number() OVER (ORDER BY attempts.id) = 1 THEN (SELECT whereabouts FROM shards WHERE id = $1) END
         AS whereabouts
FROM attempts, LATERAL (SELECT faults, estimate, dispute, assignment FROM cells WHERE id = cell OFFSET 0) AS tried
WHERE shard = $1 AND finished_at IS NULL AND ($2::bigint[] IS NULL OR attempts.id IN (SELECT unnest($2)))
ORDER BY attempts.id;

-- name: progress (prepared)
-- Starts and results, in their order, on the device $3. With $4, it is the project whose durations they go into.
-- The arrays find the rows. Were `id` itself joined, the planner would read a whole table that it takes for small.
WITH news AS (
  SELECT *, statement_timestamp() + 2 * place * interval '1 microsecond' AS time
  FROM ROWS FROM (jsonb_to_recordset($1) AS (attempt bigint, cell bigint, starts boolean, result jsonb))
       WITH ORDINALITY AS listed (attempt, cell, starts, result, place)
), tried AS (
  UPDATE attempts
  SET started_at = coalesce(started_at, time), detail = coalesce(result ->> 'status', ''),
      outcome = CASE WHEN result IS NULL THEN 'open' ELSE 'reported' END,
      finished_at = CASE WHEN result IS NOT NULL THEN coalesce(finished_at, time + interval '1 microsecond') END
  FROM news WHERE id = ANY (ARRAY(SELECT attempt FROM news)) AND id + 0 = attempt
), changed AS (
  UPDATE cells
  SET status = coalesce(news.result ->> 'status', 'running'), result = news.result, leased = news.result IS NULL,
      attempts = attempts + starts::integer, ran_on = $3, revision = $2,
      dispute = CASE WHEN news.result IS NULL THEN dispute END
  FROM news WHERE id = ANY (ARRAY(SELECT cell FROM news)) AND id + 0 = cell
  RETURNING op, dtype, arch, part, status, estimate, (news.result -> 'seconds')::float AS seconds,
            news.result ->> 'reused_from' IS NOT NULL AS is_reused
)
INSERT INTO durations (project, op, dtype, arch, seconds)
SELECT $4, op, dtype, arch, seconds FROM changed
WHERE $4::text IS NOT NULL AND part = 0 AND NOT is_reused AND status IN ('passed', 'xfailed') AND abs(seconds - estimate) > 0.1 * estimate
ORDER BY op, dtype, arch
ON CONFLICT (project, op, dtype, arch) DO UPDATE SET seconds = (durations.seconds + excluded.seconds) / 2;

-- name: end
UPDATE attempts SET outcome = $2, detail = $3, finished_at = clock_timestamp() WHERE id = $1;

-- name: release_run
UPDATE attempts SET outcome = 'released', detail = $2, finished_at = clock_timestamp()
WHERE finished_at IS NULL AND shard IN (SELECT id FROM shards WHERE run = $1 AND closed_at IS NULL);

-- name: append_log (prepared)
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
