-- name: list_tests
-- A rerun's cell may have some of them already.
INSERT INTO tests (cell, key, position, result)
SELECT $1, key_of(result ->> 'name'), position, result FROM jsonb_array_elements($2) WITH ORDINALITY AS listed (result, position)
ON CONFLICT (cell, key) DO UPDATE SET position = excluded.position;

-- name: record_tests
-- What was listed keeps its place, and the line of its definition if it names none itself.
INSERT INTO tests (cell, key, position, result, is_kept)
SELECT $1, key_of(result ->> 'name'), position, result, $3 FROM jsonb_array_elements($2) WITH ORDINALITY AS listed (result, position)
ON CONFLICT (cell, key) DO UPDATE SET result = (tests.result - 'reused_from') || (jsonb_strip_nulls(excluded.result) - 'file'), is_kept = $3;

-- name: record_durations
INSERT INTO test_durations (project, op, key, dtype, arch, seconds, has_run_apart)
SELECT $3, op, key_of(name), dtype, arch, seconds, $4
FROM cells, jsonb_to_recordset($2) AS test (name text, status text, seconds double precision)
WHERE id = $1 AND test.status IN ('passed', 'flaky', 'xfailed', 'skipped') ORDER BY name
ON CONFLICT (project, op, key, dtype, arch) DO UPDATE
SET seconds = (test_durations.seconds + excluded.seconds) / 2, has_run_apart = test_durations.has_run_apart OR $4;

-- name: tests_to_run
-- Each is expected to take as long as it has here, or else elsewhere.
SELECT tests.result ->> 'name' AS name, coalesce(tests.result ->> 'file', '') AS file, past.*
FROM tests JOIN cells ON cells.id = cell,
LATERAL (SELECT coalesce(avg(seconds) FILTER (WHERE (dtype, arch) = (cells.dtype, cells.arch)), avg(seconds)) AS seconds,
                NOT coalesce(bool_or(has_run_apart), true) AS is_untried
         FROM test_durations WHERE (project, op, key) = ($2, cells.op, tests.key)) AS past
WHERE cell = $1 AND tests.result ->> 'status' = 'not_run' ORDER BY position;

-- name: split
-- Another member of a family may have other tests, so the parts get a queue for the arch that listed them.
WITH added AS (
  INSERT INTO queues (run, number, demand, served_at, snapshot)
  SELECT cells.run, (SELECT max(number) + 1 FROM queues WHERE run = cells.run),
         jsonb_set(demand, '{requirements,archs}', jsonb_build_array(ran_on -> 'arch')), served_at, snapshot
  FROM cells JOIN queues ON (queues.run, number) = (cells.run, coalesce(home_queue, queue)) WHERE id = $1
  RETURNING number, demand
)
UPDATE cells SET is_split = true, leased = false, survey = $2 FROM added WHERE id = $1
RETURNING number AS queue, demand, (SELECT spec #> '{body,suite}' FROM run_ops WHERE (run_ops.run, name) = (cells.run, op)) AS suite;

-- name: add_parts
-- Without $3, they join the queue of the parts before them.
INSERT INTO cells (run, queue, op, dtype, arch, optional, status, revision, estimate, whole, part, assignment)
SELECT run, coalesce($3, (SELECT max(coalesce(home_queue, queue)) FROM cells WHERE whole = $1), queue), op, dtype, arch, optional, 'queued', revision,
       (planned ->> 'seconds')::float, id, position + (SELECT count(*) FROM cells WHERE whole = $1), planned - 'seconds'
FROM cells, jsonb_array_elements($2) WITH ORDINALITY AS listed (planned, position) WHERE id = $1;

-- name: ready
-- Split cells whose parts have all ended.
SELECT cells.id, survey, spec #> '{body,suite}' AS suite, coalesce(ran_on ->> 'arch', arch) AS arch,
       (SELECT count(*) > 1 FROM cells AS own WHERE whole = cells.id AND assignment -> 'tests' <> '[]') AS has_several_parts,
       EXISTS (SELECT 1 FROM cells AS own WHERE whole = cells.id AND assignment ? 'counts_base') AS has_counted_base,
       (SELECT coalesce(max(part) - 1, 0) FROM cells AS own WHERE whole = cells.id AND assignment ? 'joins_parts') AS joined_parts,
       spec #> '{body,suite,timings}' <> '[]' AND NOT settings @> '{"benchmarks": {"skip": true}}'
         AND NOT EXISTS (SELECT 1 FROM cells AS own WHERE whole = cells.id AND assignment = '{"tests": []}') AS awaits_timing,
       (SELECT coalesce(jsonb_agg(result ORDER BY part), '[]') FROM cells AS own WHERE whole = cells.id) AS parts
FROM cells JOIN run_ops ON (run_ops.run, name) = (cells.run, op) JOIN runs ON runs.id = cells.run
WHERE cells.run = $1 AND is_split AND result IS NULL
  AND NOT EXISTS (SELECT 1 FROM cells AS own WHERE whole = cells.id AND result IS NULL);

-- name: tests
-- Unless $2, without those that simply passed.
SELECT coalesce(json_agg(tests.result ORDER BY position), '[]') AS tests
FROM cells JOIN tests ON cell = coalesce(origin, id)
WHERE id = $1 AND ($2 OR NOT tests.result @> '{"status": "passed"}' OR tests.result -> 'quarantine' <> 'null');

-- name: copy_kept_tests
INSERT INTO tests (cell, key, position, result, is_kept)
SELECT again.id, key, position, tests.result, true
FROM cells AS again JOIN cells AS before USING (op, dtype, arch, part) JOIN tests ON cell = before.id
WHERE again.run = $1 AND before.run = $2 AND again.status = 'queued' AND is_kept AND NOT is_tainted(before.id);

-- name: test_history
-- Test $4 of cell $2, in the first $5 of the runs $3 that have it.
SELECT json_build_object('history', coalesce(json_agg(entry ORDER BY place), '[]')) AS document FROM (
  SELECT place, json_build_object('run', cells.run, 'cell', cells.id, 'commit', source ->> 'commit',
                                  'status', tests.result -> 'status', 'seconds', tests.result -> 'seconds') AS entry
  FROM unnest($3::bigint[]) WITH ORDINALITY AS past (run, place) JOIN cells USING (run) JOIN runs ON runs.id = run
  JOIN tests ON (cell, key) = (coalesce(origin, cells.id), key_of($4))
  WHERE (op, dtype, arch) = (SELECT op, dtype, arch FROM cells WHERE run = $1 AND id = $2)
  ORDER BY place LIMIT $5) AS listed;
