-- name: open (prepared)
-- It also gives the run the revision $10, and announces the topic $11.
WITH shard AS (
  INSERT INTO shards (token, run, agent, device, whereabouts, phase, card, is_alone, own_snapshot, companions, companion_cards)
  VALUES ($1, $2, $3, $4, $5, $6, $8, $9, nullif($12, ''), ARRAY(SELECT json_array_elements_text($13)),
          ARRAY(SELECT json_array_elements_text($14)))
  RETURNING id
), taken AS (
  UPDATE cells SET leased = true WHERE id = ANY ($7::bigint[]) RETURNING id, whole, estimate, is_urgent
), revised AS (
  UPDATE runs SET status = 'running', started_at = coalesce(started_at, now()), revision = $10 WHERE id = $2
  RETURNING pg_notify('gpufleet', $11)
)
INSERT INTO attempts (cell, whole, shard)
SELECT taken.id, coalesce(whole, taken.id), shard.id FROM taken, shard ORDER BY is_urgent DESC, estimate DESC, taken.id;

-- name: of_agent (prepared)
SELECT id, token, run, device, phase, is_alone, array_to_string(companions, ' ') AS companions
FROM shards WHERE agent = $1 AND closed_at IS NULL ORDER BY run, id;

-- name: running
SELECT name AS agent, held AS device, count(*) AS shards
FROM shards JOIN agents ON agents.id = agent, unnest(companions || device) AS held
WHERE closed_at IS NULL AND phase = 'running' AND pool = $1 GROUP BY name, held;

-- name: running_ops
SELECT DISTINCT cells.run, op FROM shards JOIN attempts ON shard = shards.id JOIN cells ON cells.id = cell
WHERE agent = $1 AND device = coalesce($2, device) AND closed_at IS NULL AND finished_at IS NULL AND started_at IS NOT NULL;

-- name: assignment (prepared)
-- A cell that is run for a comparison is not timed. A stage that the named tests need runs all of its own.
SELECT json_build_object(
  'token', token, 'run', shards.run, 'device', device, 'snapshot', coalesce(own_snapshot, snapshot),
  'trusted', trusted, 'seconds', $2::float, 'companions', companions,
  'settings', CASE WHEN work.compares THEN jsonb_set(settings, '{benchmarks,skip}', 'true') ELSE settings END
              || CASE WHEN settings -> 'only_tests' <> '[]'
                           AND EXISTS (SELECT FROM queues WHERE queues.run = shards.run AND demand -> 'needs' ?| work.ops)
                      THEN '{"only_tests": []}' ELSE '{}'::jsonb END,
  'cells', coalesce(work.cells, '[]'),
  'ops', coalesce(specs.own, '[]'),
  'base', base_code || jsonb_build_object('ops', coalesce(specs.of_base, '[]'))
          || CASE WHEN own_snapshot IS NULL THEN '{}'::jsonb
                  ELSE coalesce((SELECT jsonb_build_object('snapshot', base) FROM staged_bases AS staged
                                 WHERE (staged.run, staged.snapshot) = (shards.run, own_snapshot)),
                                '{"fault": "the base has not made the artifacts that this needs"}') END) AS shard,
  trusted AND specs.has_secrets AS has_secrets, specs.has_suites
FROM shards,
LATERAL (SELECT project, snapshot, trusted, settings, base_code FROM runs WHERE id = shards.run OFFSET 0) AS run,
LATERAL (SELECT jsonb_agg(terms ORDER BY id) AS terms FROM test_quarantines_of_runs AS own WHERE own.run = shards.run) AS in_force,
LATERAL (SELECT json_agg(json_build_object('attempt', attempts.id, 'op', op, 'dtype', dtype, 'part', assignment,
                         'was_lost', was_lost, 'earlier_failures', ARRAY(
                           SELECT case_id FROM failed_cases AS earlier
                           WHERE (earlier.project, earlier.op, earlier.dtype) = (run.project, held.op, held.dtype)
                           ORDER BY failed_at DESC LIMIT 8),
                         'quarantines', CASE WHEN in_force.terms IS NULL THEN '[]'
                                             WHEN (SELECT spec -> 'body' ? 'suite' FROM run_ops
                                                   WHERE run_ops.run = shards.run AND name = held.op) THEN in_force.terms
                                             ELSE '[]' END)
                         ORDER BY attempts.id) AS cells,
                array_agg(DISTINCT op) AS ops, bool_or(dispute IS NOT NULL) AS compares
         FROM attempts, LATERAL (SELECT op, dtype, assignment, was_lost, dispute FROM cells WHERE id = cell OFFSET 0) AS held
         WHERE shard = shards.id AND finished_at IS NULL) AS work,
LATERAL (SELECT json_agg(spec) AS own, jsonb_agg(base_spec) FILTER (WHERE base_spec IS NOT NULL) AS of_base,
                coalesce(bool_or(spec -> 'body' ? 'suite'), false) AS has_suites,
                coalesce(bool_or(spec -> 'secrets' <> '[]' OR spec #> '{declared_environment,secrets}' <> '[]'), false) AS has_secrets
         FROM unnest(work.ops) AS op,
         LATERAL (SELECT spec, base_spec FROM run_ops WHERE run_ops.run = shards.run AND name = op OFFSET 0) AS found) AS specs
WHERE shards.id = $1;

-- name: set_phase
UPDATE shards SET phase = $2 WHERE id = $1 AND phase <> $2 RETURNING id;

-- name: open_in_run
SELECT id FROM shards WHERE run = $1 AND closed_at IS NULL;

-- name: latest_output
-- Of the cells whose environment or build is under way.
SELECT (SELECT right(string_agg(content, '' ORDER BY byte_offset), 1000)
        FROM (SELECT * FROM logs WHERE attempt = attempts.id ORDER BY byte_offset DESC LIMIT 4) AS latest) AS output
FROM shards JOIN attempts ON attempts.shard = shards.id
WHERE run = $1 AND closed_at IS NULL AND phase = 'building' AND finished_at IS NULL AND started_at IS NOT NULL;

-- name: held_cells
SELECT phase, count(*) AS cells
FROM shards JOIN attempts ON attempts.shard = shards.id
WHERE run = $1 AND closed_at IS NULL AND finished_at IS NULL AND started_at IS NULL
GROUP BY phase ORDER BY phase;
