-- name: candidate
SELECT project, snapshot, trusted, finished_at IS NOT NULL AS finished,
       coalesce(settings -> 'only_tests', '[]') <> '[]' AS has_only_some_tests
FROM runs WHERE id = $1;

-- name: pin
-- A name that is taken moves only if $5 says so. Pinning the same run again changes nothing.
INSERT INTO baselines (project, name, run, pinned_by) VALUES ($1, $2, $3, $4)
ON CONFLICT (project, name) DO UPDATE SET run = excluded.run, pinned_by = excluded.pinned_by, pinned_at = now()
WHERE $5::boolean AND baselines.run <> excluded.run;

-- name: list
SELECT json_build_object(
  'project', baselines.project, 'name', name, 'run', run, 'commit', coalesce(source ->> 'commit', ''),
  'pinned_by', pinned_by, 'pinned_at', to_char(pinned_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) AS entry
FROM baselines JOIN runs ON runs.id = baselines.run
WHERE $1::text IS NULL OR baselines.project = $1
ORDER BY baselines.project, name;

-- name: delete
DELETE FROM baselines WHERE project = $1 AND name = $2;

-- name: code
SELECT json_build_object(
  'snapshot', snapshot, 'settings', settings,
  'ops', (SELECT coalesce(json_agg(spec), '[]') FROM run_ops WHERE run = runs.id)) AS code
FROM runs WHERE id = $1;
