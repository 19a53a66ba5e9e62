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
