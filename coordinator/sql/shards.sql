-- name: open
WITH shard AS (
  INSERT INTO shards (token, run, agent, device, whereabouts, phase) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id
), taken AS (
  UPDATE cells SET leased = true WHERE id IN (SELECT json_array_elements_text($7)::bigint)
  RETURNING id, whole, estimate
)
INSERT INTO attempts (cell, whole, shard)
SELECT taken.id, coalesce(whole, taken.id), shard.id FROM taken, shard ORDER BY estimate DESC, taken.id;

-- name: of_agent
SELECT id, token, run, device, phase FROM shards WHERE agent = $1 AND closed_at IS NULL ORDER BY run, id;

-- name: assignment
SELECT json_build_object(
  'token', token, 'run', shards.run, 'device', device, 'snapshot', snapshot, 'trusted', trusted, 'settings', settings,
  'cells', coalesce(work.cells, '[]'),
  'ops', coalesce(specs.own, '[]'),
  'base', base_code || jsonb_build_object('ops', coalesce(specs.of_base, '[]'))) AS shard
FROM shards
JOIN runs ON runs.id = shards.run,
LATERAL (SELECT json_agg(json_build_object('attempt', attempts.id, 'op', op, 'dtype', dtype, 'part', assignment,
                         'earlier_failures', ARRAY(
                           SELECT case_id FROM failed_cases AS earlier
                           WHERE (earlier.project, earlier.op, earlier.dtype) = (runs.project, cells.op, cells.dtype)
                           ORDER BY failed_at DESC LIMIT 8))
                         ORDER BY attempts.id) AS cells,
                array_agg(op) AS ops
         FROM attempts JOIN cells ON cells.id = attempts.cell
         WHERE shard = shards.id AND outcome = 'open') AS work,
LATERAL (SELECT jsonb_agg(spec) AS own, jsonb_agg(base_spec) FILTER (WHERE base_spec IS NOT NULL) AS of_base
         FROM run_ops WHERE run = shards.run AND name = ANY (work.ops)) AS specs
WHERE shards.id = $1;

-- name: set_phase
UPDATE shards SET phase = $2 WHERE id = $1 AND phase <> $2 RETURNING id;

-- name: close_finished
UPDATE shards SET closed_at = clock_timestamp()
WHERE run = $1 AND closed_at IS NULL
  AND NOT EXISTS (SELECT 1 FROM attempts WHERE shard = shards.id AND outcome = 'open')
RETURNING id;

-- name: held_cells
SELECT phase, count(*) AS cells
FROM shards JOIN attempts ON attempts.shard = shards.id
WHERE run = $1 AND closed_at IS NULL AND outcome = 'open' AND started_at IS NULL
GROUP BY phase ORDER BY phase;
