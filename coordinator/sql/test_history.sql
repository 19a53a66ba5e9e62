-- name: flaky
-- Of project $1 in the last $2 days; $3 to $5 narrow it to a branch, a suite and an arch, and $6 limits the list.
-- A run of some tests alone is left out: a test that fails only after others would seem to flake.
WITH sittings AS MATERIALIZED (
  SELECT cells.id AS cell, cells.run, op, real_arch AS arch,
         md5(jsonb_build_array(snapshot, op, dtype, real_arch, spec - 'line' - 'dtypes', settings -> 'directory',
                               settings -> 'python_path', settings -> 'build_command', settings -> 'build_variables',
                               settings -> 'test_timeout', settings -> 'sanitizers')::text) AS code,
         (SELECT id FROM cells AS before
          WHERE (before.run, before.op, before.dtype, before.arch, before.part) = (rerun_of, cells.op, cells.dtype, cells.arch, 0)) AS continued
  FROM runs JOIN run_ops ON run_ops.run = runs.id JOIN cells ON (cells.run, op) = (runs.id, name),
       coalesce(ran_on ->> 'arch', cells.arch) AS real_arch
  WHERE project = $1 AND created_at > now() - $2::integer * interval '1 day' AND trusted
    AND coalesce(settings -> 'only_tests', '[]') = '[]' AND spec -> 'body' ? 'suite'
    AND part = 0 AND origin IS NULL AND result IS NOT NULL AND NOT is_tainted(cells.id)
    AND ($3::text IS NULL OR source ->> 'branch' = $3) AND ($4::text IS NULL OR op = $4) AND ($5::text IS NULL OR real_arch = $5)
), suspects AS MATERIALIZED (
  SELECT DISTINCT op, arch, key FROM sittings AS own,
  LATERAL (SELECT key, result FROM tests
           WHERE cell = own.cell AND result ->> 'status' IN ('flaky', 'failed', 'timed_out', 'quarantined') OFFSET 0) AS failed
  WHERE result ->> 'status' = 'flaky'
     OR EXISTS (SELECT FROM sittings AS twin JOIN tests USING (cell)
                WHERE twin.code = own.code AND tests.key = failed.key AND tests.result ->> 'status' IN ('passed', 'flaky')
                  AND tests.result ->> 'reused_from' IS NULL)
), trials AS (
  -- What a rerun has kept did not run again.
  SELECT op, arch, key, run, cell, result, status = 'flaky' AS was_retried,
         status <> 'passed' AND bool_or(status IN ('passed', 'flaky')) OVER (PARTITION BY code, key) AS is_flake
  FROM suspects JOIN sittings USING (op, arch),
  LATERAL (SELECT result, result ->> 'status' AS status FROM tests WHERE (cell, key) = (sittings.cell, suspects.key) OFFSET 0) AS own
  WHERE status IN ('passed', 'flaky', 'failed', 'timed_out', 'quarantined') AND result ->> 'reused_from' IS NULL
    AND NOT EXISTS (SELECT FROM tests AS kept WHERE (kept.cell, kept.key) = (continued, suspects.key) AND is_kept AND kept.result = own.result)
), rates AS (
  SELECT op, arch, min(result ->> 'name') AS test, count(*) AS runs, count(*) FILTER (WHERE is_flake) AS flakes,
         count(*) FILTER (WHERE was_retried) AS passed_on_retry, count(*) FILTER (WHERE is_flake)::float / count(*) AS rate,
         (array_agg(jsonb_build_object('run', run, 'cell', cell, 'message', left(result ->> 'message', 400)) ORDER BY cell DESC)
          FILTER (WHERE is_flake))[1] AS latest
  FROM trials GROUP BY op, arch, key HAVING bool_or(is_flake)
)
SELECT json_build_object('project', $1::text, 'days', $2::integer, 'test_count', (SELECT count(*) FROM rates),
                         'tests', coalesce(json_agg(listed ORDER BY rate DESC, flakes DESC, op, test, arch), '[]')) AS document
FROM (SELECT worst.*, (SELECT terms_of(quarantine) FROM test_quarantines AS quarantine
                       WHERE project = $1 AND expires_at > now() AND worst.test LIKE pattern_of_glob(quarantine.test)
                       ORDER BY id LIMIT 1) AS quarantine
      FROM (SELECT * FROM rates ORDER BY rate DESC, flakes DESC, op, test, arch LIMIT $6) AS worst) AS listed;

-- name: before
-- For each name in $3, the latest of the runs $2 in which the like of cell $1 had an answer. There `test` is null if the
-- suite had no such test. The runs that a rerun continues are the same try, and not an earlier one.
WITH RECURSIVE tries AS (
  SELECT runs.id, rerun_of FROM runs JOIN cells ON run = runs.id WHERE cells.id = $1
  UNION ALL SELECT runs.id, runs.rerun_of FROM runs JOIN tries ON runs.id = tries.rerun_of
), earlier AS MATERIALIZED (
  SELECT coalesce(origin, id) AS cell, place, coalesce(result -> 'findings', '[]') AS findings
  FROM unnest($2::bigint[]) WITH ORDINALITY AS past (run, place),
  LATERAL (SELECT id, origin, result FROM cells
           WHERE run = past.run AND (op, dtype, arch, part) = (SELECT op, dtype, arch, 0 FROM cells WHERE id = $1)
             AND result IS NOT NULL AND EXISTS (SELECT FROM tests WHERE cell = coalesce(origin, id)) OFFSET 0) AS alike
  WHERE run NOT IN (SELECT id FROM tries)
  -- Of these, only one that was cut short lacks an answer for a test.
  ORDER BY place LIMIT 10
)
SELECT name, test, jsonb_path_query_array(findings, '$[*] ? (@.output == $name)', jsonb_build_object('name', name)) AS findings
FROM jsonb_array_elements_text($3) AS name,
LATERAL (SELECT result - 'trace' - 'output' AS test, findings
         FROM earlier LEFT JOIN tests ON (tests.cell, key) = (earlier.cell, key_of(name))
         WHERE result ->> 'status' IS DISTINCT FROM 'not_run' ORDER BY place LIMIT 1) AS latest;
