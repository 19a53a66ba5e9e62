-- name: needed_cells
-- For each blocked queue of run $1, the cells that it waits for. Of an optional arch, it waits only for its own.
-- A queue is left out while one of them has no result.
WITH needed AS (
  SELECT number, cells.id, op, arch = demand ->> 'target' AS is_of_arch, dtype = demand ->> 'dtype' AS is_of_dtype,
         coalesce(spec #> '{body,suite,artifacts}' <> '[]', false) AS has_artifacts, status, result IS NULL AS is_open,
         spec @> '{"optional": true}' OR result @> '{"regressed": true}' OR coalesce(result ->> 'excuse', '') <> '' AS is_spared
  FROM queues
  LEFT JOIN (cells JOIN run_ops ON (run_ops.run, name) = (cells.run, op))
    ON cells.run = $1 AND part = 0 AND op = ANY (ARRAY(SELECT jsonb_array_elements_text(demand -> 'needs')))
       AND (NOT optional OR spec @> '{"optional": true}' OR arch = demand ->> 'target')
  WHERE queues.run = $1 AND is_blocked
)
SELECT number, id, op, status, is_spared,
       -- Where an op has cells of the queue's own arch, or dtype, only those pass their artifacts on.
       has_artifacts AND is_of_arch = bool_or(is_of_arch) OVER own AND is_of_dtype = bool_or(is_of_dtype) OVER own AS gives
FROM needed
WHERE number NOT IN (SELECT number FROM needed WHERE id IS NOT NULL AND is_open)
WINDOW own AS (PARTITION BY number, op) ORDER BY number, id;

-- name: artifacts
-- What the cells $1 have kept, in that order.
SELECT cells.id AS cell, artifacts.name, digest, size
FROM unnest($1::bigint[]) WITH ORDINALITY AS needed (id, place) JOIN cells USING (id)
JOIN attempts ON attempts.whole = coalesce(origin, cells.id) AND outcome = 'reported'
JOIN artifacts ON attempt = attempts.id JOIN blobs USING (digest)
ORDER BY place, artifacts.id;

-- name: unblock
UPDATE queues SET is_blocked = false, snapshot = nullif($3, '') WHERE (run, number) = ($1, $2);

-- name: add_base
INSERT INTO staged_bases (run, snapshot, base) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: blocked
SELECT waiting_cells AS cells, demand FROM queues WHERE run = $1 AND is_blocked AND waiting_cells > 0 ORDER BY number;

-- name: block_again
-- Blocks the queues of run $1 that rest on a cell which is to run again, and lists their cells that must do so too:
-- all if it gives artifacts, and otherwise those that it has held up. What the plan has settled stays.
WITH shaken AS (
  SELECT number, bool_or(coalesce(spec #> '{body,suite,artifacts}' <> '[]', false)) AS has_artifacts
  FROM queues
  JOIN cells ON cells.run = $1 AND part = 0 AND op = ANY (ARRAY(SELECT jsonb_array_elements_text(demand -> 'needs')))
  JOIN run_ops ON (run_ops.run, name) = (cells.run, op)
  WHERE queues.run = $1 AND result IS NULL AND (NOT optional OR spec @> '{"optional": true}' OR arch = demand ->> 'target')
  GROUP BY number
), stale AS (
  SELECT id, number, result IS NOT NULL AS had_ended
  FROM shaken JOIN cells ON run = $1 AND part = 0 AND coalesce(home_queue, queue) = number
  WHERE (attempts = 0 AND (status = 'cancelled' OR starts_with(result ->> 'reason', 'it needs the artifacts of')))
     OR (has_artifacts AND (attempts > 0 OR status NOT IN ('unsupported', 'not_tested', 'error')))
), blocked AS (
  UPDATE queues SET is_blocked = true FROM shaken
  WHERE run = $1 AND queues.number = shaken.number AND (has_artifacts OR shaken.number IN (SELECT number FROM stale))
)
SELECT id, had_ended FROM stale;

-- name: start_over
-- Queues the cells $1 as if they had never run, and lists the shards that held them. Parts are left for drop_parts.
WITH ended AS (
  UPDATE attempts
  SET outcome = CASE outcome WHEN 'open' THEN 'released' WHEN 'reported' THEN 'discarded' ELSE outcome END,
      detail = CASE WHEN is_live THEN $3 ELSE detail END, finished_at = coalesce(finished_at, clock_timestamp()), cell = whole
  WHERE whole = ANY ($1::bigint[]) RETURNING shard
), untimed AS (
  DELETE FROM timings WHERE cell = ANY ($1::bigint[])
), untested AS (
  DELETE FROM tests WHERE cell = ANY ($1::bigint[])
), forgiven AS (
  DELETE FROM wrong_results WHERE cell = ANY ($1::bigint[])
), queued AS (
  UPDATE cells
  SET status = CASE WHEN part = 0 THEN 'queued' ELSE 'running' END, result = NULL, ran_on = NULL, leased = false,
      is_split = false, dispute = NULL, queue = coalesce(home_queue, queue), origin = NULL, revision = $2,
      attempts = CASE WHEN origin IS NULL THEN attempts ELSE 0 END
  WHERE id = ANY ($1::bigint[]) OR whole = ANY ($1::bigint[])
)
SELECT DISTINCT shard FROM ended;

-- name: drop_parts
-- New artifacts may hold other tests.
DELETE FROM cells WHERE whole = ANY ($1::bigint[]);
