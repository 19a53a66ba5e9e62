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

-- name: latest_group_run
-- Of the merge groups that pull request $2 has been in since commit $3 became its head.
SELECT run FROM github_jobs
WHERE id > (SELECT min(id) FROM github_jobs WHERE repository = $1 AND spec ->> 'commit' = $3) AND repository = $1
  AND spec @> jsonb_build_object('trigger', 'merge_group', 'pull', $2::bigint) AND run IS NOT NULL
ORDER BY id DESC LIMIT 1;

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
WHERE announced <> 'completed'
  AND (finished_at IS NOT NULL OR (status = 'running' AND announced <> 'in_progress')
       OR (status = 'running' AND first_failure <> '' AND NOT notes @> '{"has_told_of_failure": true}'))
ORDER BY github_jobs.id;

-- name: of_other_pulls
-- The latest job of each other open pull request whose head is this commit.
SELECT spec ->> 'pull' AS pull, spec ->> 'base_branch' AS base_branch,
       coalesce(ending ->> 'kind' IN ('needs_approval', 'forbidden'), false) AS is_barred,
       coalesce(runs.status = 'passed' OR ending ->> 'kind' = 'untouched', false) AS is_green
FROM github_jobs AS job LEFT JOIN runs ON runs.id = run
WHERE job.repository = $1 AND spec ->> 'commit' = $2 AND scope <> $3 AND spec ->> 'trigger' = 'pull_request' AND NOT closed
  AND job.id = (SELECT max(id) FROM github_jobs WHERE repository = $1 AND scope = job.scope)
ORDER BY job.id;

-- name: set_closed
UPDATE github_jobs SET closed = $3 WHERE repository = $1 AND scope = $2 AND closed <> $3;

-- name: began_after
-- Whether a job was made well after a time of GitHub's, such as 2011-04-14T16:00:49Z.
SELECT 1 FROM github_jobs
WHERE id = $1 AND to_char(created_at AT TIME ZONE 'UTC' - interval '30 seconds', 'YYYY-MM-DD"T"HH24:MI:SS') COLLATE "C" > $2;

-- name: is_latest
SELECT id = (SELECT max(id) FROM github_jobs WHERE (repository, scope) = (job.repository, job.scope)) AS is_latest,
       closed, run
FROM github_jobs AS job WHERE id = $1;

-- name: unapproved
SELECT json_build_object('approvals', coalesce(json_agg(listed), '[]')) AS document FROM (
  SELECT job.id AS job, facts ->> 'name' AS repository, spec -> 'pull' AS pull, spec ->> 'commit' AS commit
  FROM github_jobs AS job JOIN github_repositories ON github_repositories.id = repository
  WHERE ending ->> 'kind' = 'needs_approval' AND spec ->> 'trigger' = 'pull_request' AND NOT closed
    AND job.id = (SELECT max(id) FROM github_jobs WHERE (repository, scope) = (job.repository, job.scope))
  ORDER BY job.id DESC LIMIT 50) AS listed;
