-- name: by_idempotency_key
SELECT id FROM runs WHERE submitted_by = $1 AND idempotency_key = $2;

-- name: unfinished_in_pool
SELECT id FROM runs WHERE pool = $1 AND finished_at IS NULL ORDER BY id;

-- name: create
INSERT INTO runs (submitted_by, idempotency_key, pool, no_agent_timeout, project, version, snapshot, trusted, settings,
                  notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config, overrides,
                  narrowing, priority, owner, declared_ops)
VALUES ($1, nullif($2, ''), $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, nullif($15::jsonb, 'null'),
        nullif($16::jsonb, 'null') - 'ops', $17, $18, $19, $20, $21, $22)
ON CONFLICT DO NOTHING RETURNING id;

-- name: copy
INSERT INTO runs (submitted_by, idempotency_key, pool, no_agent_timeout, project, version, snapshot, trusted, settings,
                  notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config,
                  overrides, narrowing, accepted_by, accepted, rerun_of, priority, owner)
SELECT $1, nullif($2, ''), coalesce(nullif($3, ''), pool), coalesce($4, no_agent_timeout), project, version, snapshot,
       trusted, settings, notices, parallel_jobs, run_timeout, source, history_branch, base, base_code, config,
       overrides, narrowing, accepted_by, accepted, id, coalesce($6, priority), $7
FROM runs WHERE id = $5
ON CONFLICT DO NOTHING RETURNING id;

-- name: add_ops
INSERT INTO run_ops (run, name, spec, base_spec)
SELECT $1, spec ->> 'name', spec, base_spec
FROM jsonb_array_elements($2) AS spec
LEFT JOIN jsonb_array_elements($3) AS base_spec ON base_spec ->> 'name' = spec ->> 'name';

-- name: copy_ops
INSERT INTO run_ops (run, name, spec, base_spec) SELECT $1, name, spec, base_spec FROM run_ops WHERE run = $2;

-- name: lock (prepared)
-- The advisory lock is the line to wait in: on the row alone, each commit would wake all who wait.
-- A coordinator that froze while it held this lock would stop the run, so Postgres then ends its session.
SELECT project, pool, parallel_jobs, revision, trusted, accepted_by, gpu_seconds, first_failure,
       settings ->> 'fail_on' AS fail_on, snapshot,
       base_code ->> 'snapshot' AS base_snapshot, finished_at IS NOT NULL AS finished,
       jsonb_array_length(settings -> 'build_command') > 0 OR settings @> '{"facts": {"prepares": true}}' AS builds,
       settings ->> 'directory' AS directory, base_code #>> '{settings,directory}' AS base_directory,
       EXISTS (SELECT FROM wrong_results WHERE wrong_results.snapshot = runs.snapshot) AS has_wrong_results,
       set_config('idle_in_transaction_session_timeout', '5s', true)
FROM runs WHERE id = $1 AND (SELECT pg_advisory_xact_lock(3, ($1::bigint % 2147483647)::integer) IS NOT NULL)
FOR NO KEY UPDATE;

-- name: allow_long_work
SELECT set_config('idle_in_transaction_session_timeout', '120s', true);

-- name: revise (prepared)
-- Closes those of the shards $5 that are done, and announces the topics $6 and, for their agents, $7 with the session.
-- It is one statement, since others wait for the run's lock. `num_nulls` keeps the planner from reading all open shards.
-- Of `unfinished`, the last question alone decides. The others spare it, since it may have to pass every cell that has just ended.
WITH closed AS (
  UPDATE shards SET closed_at = clock_timestamp()
  WHERE id = ANY (ARRAY(SELECT unnest($5::bigint[]))) AND num_nulls(closed_at) = 1
    AND NOT EXISTS (SELECT 1 FROM attempts WHERE shard = shards.id AND finished_at IS NULL OFFSET 0)
  RETURNING (SELECT pg_notify('gpufleet', $7 || session_hash) FROM agents WHERE id = agent AND session_hash IS NOT NULL)
)
UPDATE runs SET revision = $2, spent_seconds = spent_seconds + $3, spent_estimate = spent_estimate + $4,
                gpu_seconds = coalesce(nullif($8::jsonb, 'null'), gpu_seconds)
WHERE id = $1
RETURNING pg_notify('gpufleet', $6), EXISTS (SELECT 1 FROM closed) AS has_closed,
          EXISTS (SELECT 1 FROM cells WHERE run = $1 AND is_split AND result IS NULL) AS awaits_parts,
          EXISTS (SELECT 1 FROM queues WHERE run = $1 AND is_blocked) AS has_blocked,
          EXISTS (SELECT 1 FROM queues WHERE run = $1 AND waiting_cells > 0)
          OR EXISTS (SELECT 1 FROM attempts WHERE finished_at IS NULL
                     AND shard = (SELECT id FROM shards WHERE run = $1 AND closed_at IS NULL LIMIT 1))
          OR EXISTS (SELECT 1 FROM cells WHERE run = $1 AND result IS NULL) AS unfinished;

-- name: note_failure
-- Of cell $2, and of its test $3 unless that is empty. The base may yet excuse a test.
UPDATE runs SET first_failure = concat_ws(' ', op, dtype, arch) || coalesce(': ' || nullif($3, ''), '')
FROM cells
WHERE runs.id = $1 AND cells.id = $2 AND first_failure = '' AND NOT optional
  AND ($3 = '' OR base_code IS NULL OR settings ->> 'fail_on' = 'all');

-- name: count_unfinished
SELECT count(*) AS runs FROM runs WHERE finished_at IS NULL AND submitted_by = $1;

-- name: finish
UPDATE runs
SET status = $2, reason = $3, finished_at = coalesce(finished_at, clock_timestamp()), tally = tally_of(id),
    op_statuses = op_statuses_of(id)
WHERE id = $1 RETURNING extract(epoch FROM finished_at - created_at) AS seconds;

-- name: accept
UPDATE runs SET accepted_by = $2,
                accepted = (SELECT coalesce(jsonb_agg(DISTINCT each), '[]') FROM jsonb_array_elements(accepted || $3) AS each)
WHERE id = $1;

-- name: regressions
SELECT regressions_of($1) AS regressions;

-- name: add_ancestors
INSERT INTO run_ancestors SELECT $1, ARRAY(SELECT left(each, 16) FROM jsonb_array_elements_text($2) AS each);

-- name: copy_ancestors
INSERT INTO run_ancestors SELECT $1, commits FROM run_ancestors WHERE run = $2;

-- name: regressed_after
SELECT FROM cells
WHERE run = $1 AND part = 0 AND revision > $2 AND result @> '{"regressed": true}' AND coalesce(result ->> 'excuse', '') = ''
LIMIT 1;

-- name: later
-- What has taken a run's place: its rerun, or a later check of its pull request, which may have no run yet.
WITH checks AS (
  SELECT later.run
  FROM (SELECT id, repository, scope FROM github_jobs WHERE run = $1 AND spec ->> 'trigger' = 'pull_request'
        ORDER BY id DESC LIMIT 1) AS own
  JOIN github_jobs AS later ON (later.repository, later.scope) = (own.repository, own.scope) AND later.id > own.id
)
SELECT greatest((SELECT max(id) FROM runs WHERE rerun_of = $1), (SELECT max(run) FROM checks)) AS id,
       EXISTS (TABLE checks) AS has_later_check;

-- name: overdue
SELECT id, run_timeout FROM runs
WHERE finished_at IS NULL AND started_at + run_timeout * interval '1 second' < now() ORDER BY id;

-- name: find (prepared)
SELECT project, pool, is_thinned FROM runs WHERE id = $1;

-- name: list
-- $3 to $7 narrow them to a project, a repository, a branch, a pull request and a status.
SELECT id, project, version, status, reason, submitted_by, snapshot, rerun_of, revision, notices, pool, source, base,
       config, overrides, accepted_by, priority, untested, gpu_seconds, first_failure, coalesce(tally, tally_of(id)) AS tally,
       coalesce(settings #>> '{facts,event}', 'manual') AS event, settings #> '{benchmarks,min_effect}' AS min_effect,
       to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS created_at,
       extract(epoch FROM coalesce(finished_at, now()) - created_at) AS seconds
FROM (SELECT * FROM runs
      WHERE id <= $1 AND ($3::text IS NULL OR project = $3) AND ($4::text IS NULL OR source ->> 'repository' = $4)
        AND ($5::text IS NULL OR source ->> 'branch' = $5) AND ($6::text IS NULL OR source ->> 'pull' = $6)
        AND ($7::text IS NULL OR status = $7)
      ORDER BY id DESC LIMIT $2) AS latest
ORDER BY id DESC;
