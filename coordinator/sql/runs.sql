-- name: by_idempotency_key
SELECT id FROM runs WHERE submitted_by = $1 AND idempotency_key = $2;

-- name: create
INSERT INTO runs (submitted_by, idempotency_key, pool, no_agent_timeout, project, version, snapshot, trusted, settings,
                  notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config, overrides,
                  narrowing)
VALUES ($1, nullif($2, ''), $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, nullif($15::jsonb, 'null'),
        nullif($16::jsonb, 'null') - 'ops', $17, $18, $19)
ON CONFLICT DO NOTHING RETURNING id;

-- name: copy
INSERT INTO runs (submitted_by, idempotency_key, pool, no_agent_timeout, project, version, snapshot, trusted, settings,
                  notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config,
                  overrides, narrowing, accepted_by, rerun_of)
SELECT $1, nullif($2, ''), coalesce(nullif($3, ''), pool), coalesce($4, no_agent_timeout), project, version, snapshot,
       trusted, settings, notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config,
       overrides, narrowing, accepted_by, id
FROM runs WHERE id = $5
ON CONFLICT DO NOTHING RETURNING id;

-- name: add_ops
INSERT INTO run_ops (run, name, spec, base_spec)
SELECT $1, spec ->> 'name', spec, base_spec
FROM jsonb_array_elements($2) AS spec
LEFT JOIN jsonb_array_elements($3) AS base_spec ON base_spec ->> 'name' = spec ->> 'name';

-- name: copy_ops
INSERT INTO run_ops (run, name, spec, base_spec) SELECT $1, name, spec, base_spec FROM run_ops WHERE run = $2;

-- name: lock
SELECT project, pool, parallel_jobs, revision, trusted, accepted_by, settings ->> 'fail_on' AS fail_on,
       finished_at IS NOT NULL AS finished,
       jsonb_array_length(settings -> 'build_command') > 0 AS builds
FROM runs WHERE id = $1 FOR NO KEY UPDATE;

-- name: start
UPDATE runs SET status = 'running', started_at = now() WHERE id = $1 AND started_at IS NULL;

-- name: revise
UPDATE runs SET revision = $2 WHERE id = $1
RETURNING EXISTS (SELECT 1 FROM cells WHERE run = $1 AND result IS NULL) AS unfinished;

-- name: finish
UPDATE runs
SET status = $2, reason = $3, finished_at = coalesce(finished_at, clock_timestamp()), tally = tally_of(id),
    op_statuses = op_statuses_of(id)
WHERE id = $1 RETURNING extract(epoch FROM finished_at - created_at) AS seconds;

-- name: accept
UPDATE runs SET accepted_by = $2 WHERE id = $1;

-- name: overdue
SELECT id, run_timeout FROM runs
WHERE finished_at IS NULL AND started_at + run_timeout * interval '1 second' < now() ORDER BY id;

-- name: find
SELECT 1 FROM runs WHERE id = $1;

-- name: list
-- $3 to $7 narrow them to a project, a repository, a branch, a pull request and a status.
SELECT id, project, version, status, reason, submitted_by, snapshot, rerun_of, revision, notices, pool, source, base,
       config, overrides, accepted_by, coalesce(tally, tally_of(id)) AS tally,
       to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS created_at,
       extract(epoch FROM coalesce(finished_at, now()) - created_at) AS seconds
FROM (SELECT * FROM runs
      WHERE id <= $1 AND ($3::text IS NULL OR project = $3) AND ($4::text IS NULL OR source ->> 'repository' = $4)
        AND ($5::text IS NULL OR source ->> 'branch' = $5) AND ($6::text IS NULL OR source ->> 'pull' = $6)
        AND ($7::text IS NULL OR status = $7)
      ORDER BY id DESC LIMIT $2) AS latest
ORDER BY id DESC;
