-- name: record
INSERT INTO suite_runs (cell, project, op, dtype, arch, snapshot, line, is_shared, tests_run, falls_short, was_whole,
                        file_order, gains_from_parts)
SELECT cells.id, project, op, dtype, $2, snapshot, line_of(source), trusted AND line_of(source) NOT LIKE '#%', $3, $4,
       NOT is_split, $5, $6
FROM cells JOIN runs ON runs.id = run WHERE cells.id = $1
ON CONFLICT (cell) DO UPDATE
SET (arch, tests_run, falls_short, was_whole, file_order, gains_from_parts) = ($2, $3, $4, excluded.was_whole, $5, $6);

-- name: occasion
-- Of the cell that attempt $1 is for.
SELECT cell, pool, parallel_jobs, demand, whereabouts ->> 'arch' AS arch, dispute -> 'failure' AS disputed,
       EXISTS (SELECT 1 FROM tests WHERE tests.cell = cells.id AND is_kept) AS has_kept_tests
FROM attempts JOIN shards ON shards.id = shard JOIN cells ON cells.id = cell JOIN runs ON runs.id = cells.run
JOIN queues ON (queues.run, number) = (cells.run, coalesce(home_queue, cells.queue))
WHERE attempts.id = $1;

-- name: past
-- Those of cell $1's suite on the arch $2 in the last $3 days, the latest first.
SELECT was_whole, file_order, gains_from_parts, line = line_of(source) AS is_own,
       extract(epoch FROM now() - ended_at) / 86400 AS days
FROM cells JOIN runs ON runs.id = run
JOIN suite_runs AS past ON (past.project, past.op, past.dtype, past.arch) = (runs.project, cells.op, cells.dtype, $2)
WHERE cells.id = $1 AND (is_shared OR line = line_of(source) OR past.snapshot = runs.snapshot)
  AND ended_at > now() - $3 * interval '1 day'
ORDER BY past.cell DESC LIMIT 1000;

-- name: last_together
-- The latest run in which the files of cell $1's suite ran together on the arch $2, and their order did no harm.
SELECT runs.snapshot, past.snapshot AS its_snapshot, earlier.result #> '{survey,left_state}' AS left_state,
       EXISTS (SELECT 1 FROM snapshots WHERE id = past.snapshot AND manifest IS NOT NULL) AS has_files
FROM cells JOIN runs ON runs.id = run
JOIN suite_runs AS past ON (past.project, past.op, past.dtype, past.arch) = (runs.project, cells.op, cells.dtype, $2)
JOIN cells AS earlier ON earlier.id = past.cell
WHERE cells.id = $1 AND (is_shared OR line = line_of(source) OR past.snapshot = runs.snapshot) AND file_order = 'harmless'
ORDER BY past.cell DESC LIMIT 1;

-- name: setting
-- What cell $1, on the arch $2, is compared with: a run of its base, or else the latest of its own line or of any.
WITH this AS (
  SELECT runs.project, op, dtype, snapshot, trusted, line_of(source) AS line, base_code ->> 'snapshot' AS base,
         spec #> '{body,suite}' AS suite, base_spec #> '{body,suite}' AS base_suite,
         coalesce(settings -> 'only_tests', '[]') <> '[]' AS is_narrowed
  FROM cells JOIN runs ON runs.id = cells.run JOIN run_ops ON (run_ops.run, name) = (cells.run, op) WHERE cells.id = $1
), candidates AS NOT MATERIALIZED (
  SELECT past.*, this.line AS own_line, this.base, this.trusted FROM this JOIN suite_runs AS past USING (project, op, dtype)
  WHERE arch = $2 AND cell <> $1 AND NOT falls_short
), yardstick AS (
  (SELECT *, 1 AS rank FROM candidates WHERE snapshot = base AND is_shared ORDER BY cell DESC LIMIT 1)
  UNION ALL (SELECT *, 2 FROM candidates WHERE line = own_line AND (is_shared OR line LIKE '#%') ORDER BY cell DESC LIMIT 1)
  UNION ALL (SELECT *, 3 FROM candidates WHERE is_shared ORDER BY cell DESC LIMIT 1)
  ORDER BY rank LIMIT 1
)
SELECT suite, base_suite, is_narrowed, this.snapshot, this.base, coalesce(rank = 1, false) AS is_of_base,
       rank = 1 OR (rank = 2 AND this.base IS NULL) OR yardstick.snapshot = this.snapshot AS is_ancestor,
       cell, cells.run, tests_run, yardstick.snapshot AS its_snapshot, spec #> '{body,suite}' AS its_suite,
       EXISTS (SELECT 1 FROM snapshots WHERE id = yardstick.snapshot AND manifest IS NOT NULL) AS has_files
FROM this LEFT JOIN yardstick ON true LEFT JOIN cells ON cells.id = cell
LEFT JOIN run_ops ON (run_ops.run, name) = (cells.run, cells.op);

-- name: count_xfailed
SELECT count(*) AS tests FROM tests WHERE cell = $1 AND result ->> 'status' = 'xfailed';

-- name: unknown_tests
-- Those that run $1 asks for by name, and that none of its suites has.
SELECT name FROM runs, jsonb_array_elements_text(coalesce(settings -> 'only_tests', '[]')) AS name
WHERE id = $1 AND NOT EXISTS (
  SELECT FROM cells JOIN tests ON cell = coalesce(origin, id), unnest(ARRAY['', '::*', ' :: *', '[*', '/*', '.*', ' (*']) AS rest
  WHERE run = $1 AND tests.result ->> 'name' LIKE pattern_of_glob(rtrim(name, '/') || rest));

-- name: surveys
-- A run of chosen tests leaves the others out on purpose.
SELECT result #> '{survey,files}' AS files FROM run_ops JOIN runs ON runs.id = run_ops.run,
LATERAL (SELECT result FROM cells WHERE (cells.run, op, part) = ($1, name, 0) OFFSET 0) AS own
WHERE run_ops.run = $1 AND spec -> 'body' ? 'suite' AND coalesce(settings -> 'only_tests', '[]') = '[]'
  AND jsonb_typeof(result -> 'survey') = 'object';

-- name: idle_tests
-- Those that some cell of run $1 skips or deselects, and that none runs.
WITH suites AS MATERIALIZED (
  SELECT coalesce(origin, id) AS id, split_part(op, '@', 1) AS op, result #> '{survey,deselected}' AS deselected
  FROM cells WHERE run = $1 AND part = 0 AND jsonb_typeof(result -> 'survey') = 'object'
), idle AS (
  SELECT op, key, result ->> 'name' AS name, result ->> 'file' AS file, result ->> 'phase' = 'collect' AS is_module
  FROM suites JOIN tests ON cell = suites.id WHERE result ->> 'status' IN ('skipped', 'not_run')
  UNION ALL
  SELECT op, key_of(name), name, NULL, false FROM suites, jsonb_array_elements_text(deselected) AS name
), unrun AS (
  SELECT DISTINCT ON (key) op, name, file, is_module FROM idle
  WHERE NOT EXISTS (SELECT 1 FROM tests WHERE cell = ANY (ARRAY(SELECT id FROM suites)) AND tests.key = idle.key
                    AND result ->> 'status' NOT IN ('skipped', 'not_run') OFFSET 0)
  ORDER BY key, op
)
SELECT op || ': ' || name AS name, count(*) OVER () AS total FROM unrun
WHERE NOT (coalesce(is_module, false) AND file IN (SELECT result ->> 'file' FROM suites JOIN tests ON cell = suites.id
                                                   WHERE result ->> 'phase' <> 'collect' AND result ->> 'file' <> ''))
ORDER BY op, name LIMIT $2;

-- name: commands
SELECT coalesce(string_agg(spec::text, ' '), '') AS specs FROM run_ops
WHERE run = $1 AND coalesce(spec #>> '{body,suite,runner}', 'command') = 'command';

-- name: set_untested
UPDATE runs SET untested = $2 WHERE id = $1;
