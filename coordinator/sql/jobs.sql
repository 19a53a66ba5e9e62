-- name: add
INSERT INTO github_jobs (repository, scope, external_id, spec, run, ending, notes)
VALUES ($1, $2, $3, $4, $5, nullif($6::jsonb, 'null'), $7) RETURNING id;

-- name: load
SELECT github_jobs.*, facts FROM github_jobs JOIN github_repositories ON github_repositories.id = repository
WHERE github_jobs.id = $1 FOR NO KEY UPDATE OF github_jobs;

-- name: save
UPDATE github_jobs SET run = $2, ending = nullif($3::jsonb, 'null'), notes = $4, superseded = $5, announced = $6
WHERE id = $1;

-- name: latest
SELECT id FROM github_jobs WHERE repository = $1 AND scope = $2 ORDER BY id DESC LIMIT 1;

-- name: by_external_id
SELECT id FROM github_jobs WHERE repository = $1 AND external_id = $2;

-- name: of_commit
-- The latest in each scope.
SELECT max(id) AS id FROM github_jobs WHERE repository = $1 AND spec ->> 'commit' = $2 GROUP BY scope ORDER BY 1;

-- name: to_start
SELECT id FROM github_jobs
WHERE announced <> 'completed' AND run IS NULL AND ending IS NULL AND not_before <= clock_timestamp()
ORDER BY id LIMIT 16;

-- name: postpone
UPDATE github_jobs SET attempts = attempts + $2, not_before = clock_timestamp() + $3 * interval '1 second' WHERE id = $1;

-- name: to_announce
SELECT github_jobs.id FROM github_jobs JOIN runs ON runs.id = run
WHERE announced <> 'completed' AND (finished_at IS NOT NULL OR (status = 'running' AND announced <> 'in_progress'))
ORDER BY github_jobs.id;
