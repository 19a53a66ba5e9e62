-- Replies that Postgres writes whole, since they may hold tens of thousands of items.

-- name: projects
SELECT json_build_object('projects', coalesce(json_agg(listed), '[]')) AS document FROM (
  SELECT project AS name,
         array_remove(array_agg(DISTINCT coalesce(source ->> 'repository', '')), '') AS repositories,
         array_remove(array_agg(DISTINCT coalesce(source ->> 'branch', '')), '') AS branches
  FROM (SELECT id, project, source FROM runs WHERE $1::text IS NULL OR project = $1 ORDER BY id DESC LIMIT 2000) AS latest
  GROUP BY project ORDER BY max(id) DESC) AS listed;

-- name: grid
-- The runs of a branch's latest $3 commits.
WITH latest AS (
  SELECT id, source ->> 'commit' AS commit, committed_at, rerun_of, narrowing, op_statuses FROM runs
  WHERE project = $1 AND history_branch = $2
  ORDER BY committed_at DESC, id DESC LIMIT 8 * $3
), commits AS (
  SELECT commit, min(id) AS first FROM latest GROUP BY commit ORDER BY max(committed_at) DESC, first DESC LIMIT $3
)
SELECT json_build_object('runs', coalesce(json_agg(
         json_build_object('id', id, 'commit', commit, 'committed_at', committed_at, 'rerun_of', rerun_of,
                           'narrowing', narrowing, 'ops', coalesce(op_statuses, op_statuses_of(id)))
         ORDER BY committed_at DESC, first DESC, id DESC), '[]')) AS document
FROM latest JOIN commits USING (commit);

-- name: surroundings
-- What stands around a run. Its `past` is the $2 runs up to it on its branch, or on the one that it is to be merged into.
SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM github_jobs WHERE (repository, scope) = (job.repository, job.scope) AND id > job.id)
            THEN job.id END AS job,
       coalesce(branch, '') AS branch,
       (SELECT max(id) FROM runs WHERE rerun_of = this.id) AS later_run,
       ARRAY(SELECT id FROM runs
             WHERE project = this.project AND history_branch = branch AND id <= this.id
               AND (this.history_branch IS NULL OR committed_at <= this.committed_at)
             ORDER BY committed_at DESC, id DESC LIMIT $2) AS past
FROM runs AS this
LEFT JOIN LATERAL (SELECT * FROM github_jobs WHERE run = this.id ORDER BY id DESC LIMIT 1) AS job ON true,
coalesce(nullif(job.spec ->> 'base_branch', ''), this.source ->> 'branch') AS branch
WHERE this.id = $1;

-- name: failures
-- Those that changed after revision $2, each beside the latest answer to its like in the runs of $3.
WITH RECURSIVE tries AS (
  SELECT id, rerun_of FROM runs WHERE id = $1
  UNION ALL SELECT runs.id, runs.rerun_of FROM runs JOIN tries ON runs.id = tries.rerun_of
), earlier AS MATERIALIZED (
  SELECT id, place FROM unnest($3::bigint[]) WITH ORDINALITY AS past (id, place) WHERE id NOT IN (SELECT id FROM tries)
)
SELECT cells.id, result @> '{"fails_at_base": true}' AS fails_at_base, coalesce(result -> 'findings', '[]') AS findings,
       before.status AS status_before, coalesce(before.findings, '[]') AS findings_before
FROM cells LEFT JOIN LATERAL (
  SELECT past.status, past.result -> 'findings' AS findings
  FROM earlier JOIN cells AS past ON (past.run, past.op, past.dtype, past.arch) = (earlier.id, cells.op, cells.dtype, cells.arch)
  WHERE past.part = 0 AND past.status IN ('passed', 'xfailed', 'failed', 'timed_out') ORDER BY place LIMIT 1) AS before ON true
WHERE run = $1 AND part = 0 AND revision > $2 AND cells.status IN ('failed', 'timed_out');

-- name: matrix
-- The cells that changed after revision $2. $3 has the age of each failure, by its cell's id.
SELECT coalesce(json_agg(
  CASE WHEN cells.status IN ('passed', 'xfailed', 'queued', 'running', 'unsupported')
  THEN row_to_json(brief)
  ELSE json_strip_nulls(json_build_object(
    'id', cells.id, 'op', cells.op, 'dtype', cells.dtype, 'arch', cells.arch, 'status', cells.status,
    'optional', nullif(optional, false), 'reason', left(result ->> 'reason', 400), 'product', nullif(ran_on ->> 'product', ''),
    'excuse', nullif(result ->> 'excuse', ''), 'regressed', nullif(result -> 'regressed', 'false'),
    'slower', nullif(result @> '{"benchmarks": [{"verdict": "slower"}]}', false), 'age', $3::jsonb -> cells.id::text))
  END ORDER BY cells.id), '[]') AS cells
FROM cells, LATERAL (SELECT cells.id, cells.op, cells.dtype, cells.arch, cells.status) AS brief
WHERE run = $1 AND part = 0 AND revision > $2;

-- name: quarantined
-- The first of the tests that failed under a quarantine, in the cells that have ended.
SELECT coalesce(json_agg(listed), '[]') AS tests FROM (
  SELECT cells.id AS cell, op, dtype, arch, tests.result -> 'name' AS test, tests.result -> 'quarantine' AS quarantine
  FROM run_ops JOIN cells ON (cells.run, op) = (run_ops.run, name) JOIN tests ON cell = coalesce(origin, cells.id)
  WHERE run_ops.run = $1 AND spec -> 'body' ? 'suite' AND part = 0 AND cells.result IS NOT NULL
    AND tests.result ->> 'status' = 'quarantined'
  ORDER BY cells.id, position LIMIT 200) AS listed;

-- name: shards
-- Times are in seconds since the run was submitted.
SELECT json_build_object('shards', coalesce(json_agg(listed), '[]')) AS document FROM (
  SELECT shards.id, whereabouts ->> 'agent' AS agent, device, whereabouts ->> 'product' AS product,
         extract(epoch FROM granted_at - created_at) AS start,
         extract(epoch FROM coalesce(closed_at, clock_timestamp()) - created_at) AS "end", closed_at IS NULL AS open, work.*
  FROM shards JOIN runs ON runs.id = run,
  LATERAL (SELECT count(*) AS cells,
                  count(*) FILTER (WHERE outcome IN ('reported', 'compared') AND detail IN ('failed', 'timed_out')) AS failed,
                  count(*) FILTER (WHERE outcome IN ('lost', 'machine_fault')) AS lost,
                  count(*) FILTER (WHERE outcome IN ('released', 'discarded') OR detail IN ('error', 'not_tested')) AS unanswered
           FROM attempts WHERE shard = shards.id) AS work
  WHERE run = $1 ORDER BY shards.id) AS listed;

-- name: benchmarks
SELECT json_build_object('cells', coalesce(json_agg(listed), '[]')) AS document FROM (
  SELECT id, op, dtype, arch, coalesce(nullif(ran_on ->> 'product', ''), arch) AS product, result -> 'benchmarks' AS benchmarks
  FROM cells WHERE run = $1 AND part = 0 AND result -> 'benchmarks' <> '[]' ORDER BY id) AS listed;

-- name: around_cell
-- Its attempts, their artifacts, and its like in the runs of $2.
SELECT
  (SELECT coalesce(json_agg(json_build_object(
            'id', attempts.id, 'agent', whereabouts ->> 'agent', 'device', device, 'outcome', outcome, 'detail', detail,
            'part', (SELECT part FROM cells WHERE id = cell),
            'seconds', extract(epoch FROM coalesce(finished_at, clock_timestamp()) - started_at)) ORDER BY attempts.id), '[]')
   FROM attempts JOIN shards ON shards.id = shard
   WHERE attempts.whole = coalesce(this.origin, this.id) AND started_at IS NOT NULL) AS attempts,
  (SELECT coalesce(json_agg(json_build_object('id', artifacts.id, 'name', name, 'size', size) ORDER BY artifacts.id), '[]')
   FROM attempts JOIN artifacts ON attempt = attempts.id JOIN blobs USING (digest)
   WHERE attempts.whole = coalesce(this.origin, this.id)) AS artifacts,
  (SELECT coalesce(json_agg(json_build_object(
            'run', run, 'cell', cells.id, 'commit', source ->> 'commit', 'status', cells.status,
            'created_at', to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) ORDER BY place), '[]')
   FROM unnest($2::bigint[]) WITH ORDINALITY AS past (run, place) JOIN cells USING (run) JOIN runs ON runs.id = run
   WHERE (op, dtype, arch, part) = (this.op, this.dtype, this.arch, 0)) AS history
FROM cells AS this WHERE id = $1;

-- name: log
-- What an attempt of run $1 has printed from offset $3 on.
SELECT json_build_object('text', coalesce(text, ''), 'next', coalesce(last + 1, $3), 'open', outcome = 'open') AS document
FROM attempts,
LATERAL (SELECT string_agg(content, '' ORDER BY byte_offset) AS text, max(byte_offset) AS last
         FROM logs WHERE attempt = attempts.id AND byte_offset >= $3) AS printed
WHERE id = $2
  AND EXISTS (SELECT 1 FROM cells AS tried JOIN cells AS listed USING (op, dtype, arch)
              WHERE tried.id = attempts.whole AND listed.run = $1 AND coalesce(listed.origin, listed.id) = tried.id);
