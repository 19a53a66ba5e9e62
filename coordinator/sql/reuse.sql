-- name: held_run
-- No row unless an agent with the credential $2 holds a shard of run $1.
SELECT realm_of(runs) AS realm, trusted, line_of(source) AS line, coalesce(base_code ->> 'snapshot', '') AS base
FROM runs
WHERE id = $1 AND EXISTS (SELECT FROM shards JOIN agents ON agents.id = agent
                          WHERE run = $1 AND closed_at IS NULL AND credential = $2);

-- name: add_footprint (prepared)
INSERT INTO footprints (attempt, cell, realm, op, setup, line, snapshot, is_partial, body)
SELECT attempts.id, attempts.whole, realm_of(runs), op, $2::jsonb ->> 'setup', line_of(source), coalesce(own_snapshot, snapshot),
       EXISTS (SELECT FROM tests WHERE tests.cell = attempts.whole AND tests.result ->> 'reused_from' IS NOT NULL), $2
FROM attempts JOIN shards ON shards.id = shard JOIN runs ON runs.id = shards.run JOIN cells ON cells.id = attempts.whole
WHERE attempts.id = $1 ON CONFLICT DO NOTHING;

-- name: precedents
-- Of the realm $1 and the setup $2, for a run on the line $3 with the base $4. Unless that is trusted, by $5, it gets
-- nothing but its base's. $6 to $8 are the op, dtype and arch.
WITH usable AS NOT MATERIALIZED (
  SELECT footprints.* FROM footprints JOIN attempts ON attempts.id = attempt JOIN cells ON cells.id = footprints.cell
  WHERE realm = $1 AND setup = $2 AND outcome = 'reported' AND result IS NOT NULL AND NOT is_tainted(cells.id)
    AND made_at > now() - $9::integer * interval '1 day'
    AND EXISTS (SELECT FROM snapshots WHERE id = footprints.snapshot AND manifest IS NOT NULL)
), latest AS (
  SELECT DISTINCT cell FROM usable WHERE $5 AND line = $3 ORDER BY cell DESC LIMIT 3
), chosen AS (
  TABLE latest
  -- Those in which the latest cells' reused tests really ran.
  UNION (SELECT DISTINCT cell FROM usable JOIN cells ON cells.id = cell
         WHERE run IN (SELECT (result ->> 'reused_from')::bigint FROM tests WHERE cell IN (TABLE latest))
         ORDER BY cell DESC LIMIT 12)
  UNION (SELECT cell FROM usable WHERE $5 AND line = $3 AND NOT is_partial ORDER BY cell DESC LIMIT 1)
  UNION (SELECT cell FROM usable WHERE $5 AND line NOT LIKE '#%' AND NOT is_partial ORDER BY cell DESC LIMIT 1)
  UNION (SELECT cell FROM usable WHERE snapshot = $4 ORDER BY cell DESC LIMIT 1)
)
SELECT cell, json_build_object(
  'run', run, 'snapshot', own.snapshot, 'base', coalesce(base_code ->> 'snapshot', ''), 'result', result, 'footprints', bodies,
  'barred', ARRAY(SELECT name FROM setbacks
                  WHERE (realm, op, dtype, arch) = ($1, $6, $7, $8)
                    AND (failed_at > made_at OR setbacks.snapshot = own.snapshot
                         OR (is_flaky AND failed_at > now() - $9::integer * interval '1 day')))) AS precedent
FROM (SELECT cell, min(snapshot) AS snapshot, min(made_at) AS made_at, json_agg(body) AS bodies
      FROM usable WHERE cell IN (TABLE chosen) GROUP BY cell) AS own
JOIN cells ON cells.id = cell JOIN runs ON runs.id = run
ORDER BY cell DESC;

-- name: order_matters
SELECT 1 FROM suite_runs JOIN runs USING (project)
WHERE runs.id = $1 AND (op, dtype, arch) = ($2, $3, $4) AND file_order = 'matters' AND ended_at > now() - $5::integer * interval '1 day'
LIMIT 1;

-- name: has_footprint
SELECT 1 FROM footprints WHERE snapshot = $2 AND realm = $1 LIMIT 1;

-- name: add_setbacks
-- Of cell $1 on the arch $2.
INSERT INTO setbacks (realm, op, dtype, arch, key, name, snapshot, is_flaky)
SELECT realm_of(runs), op, dtype, $2, key_of(name), name, snapshot, is_flaky
FROM cells JOIN runs ON runs.id = run, jsonb_to_recordset($3) AS failed (name text, is_flaky boolean)
WHERE cells.id = $1 ORDER BY name
ON CONFLICT (realm, op, dtype, arch, key) DO UPDATE
SET snapshot = excluded.snapshot, failed_at = excluded.failed_at, is_flaky = setbacks.is_flaky OR excluded.is_flaky;

-- name: mark_flakes
-- The tests that have passed in cell $1, on the arch $2, where the same snapshot has failed them.
UPDATE setbacks SET is_flaky = true
FROM cells JOIN runs ON runs.id = run
WHERE cells.id = $1 AND NOT is_flaky
  AND (realm, setbacks.op, setbacks.dtype, setbacks.arch, setbacks.snapshot) = (realm_of(runs), cells.op, cells.dtype, $2, runs.snapshot)
  AND EXISTS (SELECT FROM tests WHERE (cell, key) = ($1, setbacks.key) AND tests.result ->> 'status' = 'passed');

-- name: urge_cells
-- Those of run $1 whose op has failed lately, or last used one of the changed files $2.
WITH urgent AS MATERIALIZED (
  SELECT op FROM setbacks, runs WHERE runs.id = $1 AND realm = realm_of(runs) AND failed_at > now() - interval '7 days'
  UNION
  SELECT name FROM run_ops JOIN runs ON runs.id = run,
  LATERAL (SELECT body FROM footprints WHERE (realm, op) = (realm_of(runs), name) ORDER BY cell DESC LIMIT 1) AS latest
  WHERE run = $1 AND $2::jsonb <> '[]'
    AND ((body -> 'modules') || jsonb_path_query_array(body, '$.touches[*].path')) ?| ARRAY(SELECT jsonb_array_elements_text($2))
)
UPDATE cells SET is_urgent = true WHERE run = $1 AND EXISTS (TABLE urgent) AND op IN (TABLE urgent);

-- name: urge_parts
-- Those of cell $1 that hold a test which has failed lately, or lies in a changed file.
UPDATE cells SET is_urgent = true
FROM runs
WHERE whole = $1 AND runs.id = run AND assignment -> 'tests' ?| ARRAY(
  SELECT name FROM setbacks
  WHERE (realm, setbacks.op) = (realm_of(runs), cells.op) AND failed_at > now() - interval '7 days'
  UNION ALL
  SELECT tests.result ->> 'name' FROM tests
  WHERE cell = $1 AND settings #> '{facts,changed_files}' <> 'null'
    AND settings #> '{facts,changed_files}' ? split_part(tests.result ->> 'name', '::', 1));

-- name: forget
WITH old_footprints AS (DELETE FROM footprints WHERE made_at < now() - $1::integer * interval '1 day'),
     old_setbacks AS (DELETE FROM setbacks WHERE failed_at < now() - $1::integer * interval '1 day'),
     old_recipes AS (DELETE FROM compile_recipes WHERE made_at < now() - 2 * $1::integer * interval '1 day')
DELETE FROM compiled WHERE made_at < now() - 2 * $1::integer * interval '1 day';
