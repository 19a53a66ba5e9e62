-- Replies that Postgres writes whole, since they may hold tens of thousands of items.

-- name: projects
WITH latest AS (
  SELECT id, project, coalesce(source ->> 'repository', '') AS repository, coalesce(source ->> 'branch', '') AS branch
  FROM runs WHERE $1::text IS NULL OR project = $1 ORDER BY id DESC LIMIT 2000
), sources AS (
  SELECT project, json_agg(json_build_object('repository', repository, 'branches', branches) ORDER BY last DESC) AS sources
  FROM (SELECT project, repository, array_remove(array_agg(DISTINCT branch), '') AS branches, max(id) AS last
        FROM latest GROUP BY project, repository) AS grouped
  GROUP BY project
)
SELECT json_build_object('projects', coalesce(json_agg(listed), '[]')) AS document FROM (
  SELECT project AS name, array_remove(array_agg(DISTINCT repository), '') AS repositories,
         array_remove(array_agg(DISTINCT branch), '') AS branches,
         (SELECT sources.sources FROM sources WHERE sources.project = latest.project) AS sources
  FROM latest GROUP BY project ORDER BY max(id) DESC) AS listed;

-- name: grid
-- The runs of a branch's latest $3 commits, in repository $4. Only the latest run of each config brings what that declares.
WITH latest AS (
  SELECT id, source ->> 'commit' AS commit, committed_at, coalesce((source -> 'rank')::integer, 0) AS rank, rerun_of, narrowing,
         op_statuses, declared_ops, jsonb_build_array(source -> 'folder', config, source -> 'arguments') AS config
  FROM runs WHERE project = $1 AND history_branch = $2 AND is_from(source, $4)
  ORDER BY committed_at DESC, id DESC LIMIT 8 * $3
), commits AS (
  SELECT commit, row_number() OVER (ORDER BY max(committed_at) DESC, max(rank) DESC, min(id) DESC) AS place
  FROM latest GROUP BY commit
)
SELECT json_build_object('id', id, 'commit', commit, 'committed_at', committed_at, 'rerun_of', rerun_of,
                         'narrowing', narrowing, 'ops', coalesce(op_statuses, op_statuses_of(id))) AS run, config,
       CASE WHEN row_number() OVER (PARTITION BY config, declared_ops IS NULL ORDER BY place, id DESC) = 1
            THEN declared_ops END AS declared_ops
FROM latest JOIN commits USING (commit) WHERE place <= $3 ORDER BY place, id DESC;

-- name: surroundings
-- A rerun through GitHub may start afresh, and so needs nothing of this run.
SELECT job.id AS job, (SELECT max(id) FROM runs WHERE rerun_of = this.id) AS later_run,
       CASE WHEN finished_at IS NULL OR this.status = 'passed' THEN false
            WHEN job.id IS NOT NULL THEN NOT job.closed
            WHEN is_thinned THEN false
            -- The first test is the cheap one, and mostly enough.
            ELSE EXISTS (SELECT FROM cells WHERE run = $1 AND part = 0 AND status IN ('failed', 'timed_out'))
              OR EXISTS (SELECT FROM cells WHERE run = $1 AND part = 0 AND NOT is_carried(status, attempts, coalesce(origin, id)))
       END AS can_rerun,
       (SELECT coalesce(json_object_agg(op, needs), '{}') FROM (
          SELECT DISTINCT op, demand -> 'needs' AS needs
          FROM queues JOIN cells ON cells.run = $1 AND part = 0 AND coalesce(home_queue, queue) = number
          WHERE queues.run = $1 AND demand -> 'needs' <> '[]'
            -- Most runs have no stages, and this spares them a look at their cells.
            AND EXISTS (SELECT FROM queues WHERE run = $1 AND demand -> 'needs' <> '[]')) AS staged) AS needs
FROM runs AS this
LEFT JOIN LATERAL (SELECT id, closed FROM github_jobs AS own
                   WHERE run = this.id
                     AND NOT EXISTS (SELECT FROM github_jobs WHERE (repository, scope) = (own.repository, own.scope) AND id > own.id)
                   ORDER BY id DESC LIMIT 1) AS job ON true
WHERE this.id = $1;

-- name: past
-- The $2 runs up to a run, the newest first: its branch's and the main branch's, of its ancestors. Where those are not
-- known, dates stand in for them.
WITH this AS MATERIALIZED (
  SELECT id, project, source ->> 'repository' AS repository, branch_behind(id) AS branch, committed_at AS own_time,
         -- A run that is in no history, such as one with edits, stands after all that is.
         CASE WHEN history_branch IS NULL THEN 9223372036854775807 ELSE committed_at END AS last_time,
         coalesce((source -> 'rank')::integer, 0) AS rank, commits
  FROM runs LEFT JOIN run_ancestors ON run = id WHERE id = $1
), descended AS (
  SELECT found.id, place FROM this,
  LATERAL (SELECT DISTINCT unnest(ARRAY[this.branch, 'main', 'master']) AS name) AS line,
  LATERAL (SELECT id, left(source ->> 'commit', 16) AS commit FROM runs
           WHERE project = this.project AND history_branch = line.name AND id <= this.id
             AND is_from(source, this.repository) AND commits IS NOT NULL
           ORDER BY committed_at DESC, id DESC LIMIT 4 * $2) AS found,
  unnest(commits) WITH ORDINALITY AS ancestor (commit, place)
  WHERE ancestor.commit = found.commit
), own AS (
  SELECT found.* FROM this, LATERAL (
    SELECT id, committed_at, placed.rank FROM runs, LATERAL (SELECT coalesce((source -> 'rank')::integer, 0) AS rank) AS placed
    WHERE project = this.project AND history_branch = this.branch AND id <= this.id AND is_from(source, this.repository)
      AND committed_at <= last_time AND (committed_at < last_time OR this.rank = 0 OR placed.rank <= this.rank)
    ORDER BY committed_at DESC, id DESC LIMIT $2) AS found
  WHERE commits IS NULL
), inherited AS (
  SELECT found.* FROM this, unnest('{main,master}'::text[]) AS trunk, LATERAL (
    SELECT id, committed_at, coalesce((source -> 'rank')::integer, 0) AS rank FROM runs
    WHERE project = this.project AND history_branch = trunk AND id < this.id AND is_from(source, this.repository)
      AND committed_at <= least(own_time, (SELECT min(committed_at) FROM own))
    ORDER BY committed_at DESC, id DESC LIMIT $2) AS found
  WHERE commits IS NULL AND this.branch NOT IN ('', 'main', 'master')
)
SELECT ARRAY(SELECT id FROM (SELECT *, 0 AS tier FROM own UNION ALL SELECT *, 1 FROM inherited
                             UNION ALL SELECT id, 0, 0, place FROM descended) AS listed
             ORDER BY tier, committed_at DESC, rank DESC, id DESC LIMIT $2) AS past;

-- name: failed_cells
-- Those that changed after revision $2.
SELECT id FROM cells WHERE run = $1 AND part = 0 AND revision > $2 AND status IN ('failed', 'timed_out');

-- name: failures
-- The cells $2, each beside the latest answer to its like in the runs of $3.
WITH RECURSIVE tries AS (
  SELECT id, rerun_of FROM runs WHERE id = $1
  UNION ALL SELECT runs.id, runs.rerun_of FROM runs JOIN tries ON runs.id = tries.rerun_of
), this AS MATERIALIZED (
  SELECT base IS NOT NULL AS has_base,
         ARRAY(SELECT id FROM unnest($3::bigint[]) WITH ORDINALITY AS past (id, place)
               WHERE base IS NULL AND id NOT IN (SELECT id FROM tries) ORDER BY place) AS earlier
  FROM runs WHERE id = $1
)
SELECT cells.id, cells.status, has_base, result @> '{"fails_at_base": true}' AS fails_at_base,
       coalesce(result -> 'findings', '[]') AS findings, before.status AS status_before,
       coalesce(before.findings, '[]') AS findings_before, counted.*
FROM this, cells LEFT JOIN LATERAL (
  SELECT alike.* FROM unnest((SELECT earlier FROM this)) WITH ORDINALITY AS past (run, place),
  -- OFFSET keeps it a walk that stops at the first answer.
  LATERAL (SELECT status, result -> 'findings' AS findings FROM cells AS old
           WHERE (old.run, old.op, old.dtype, old.arch, old.part) = (past.run, cells.op, cells.dtype, cells.arch, 0)
             AND status IN ('passed', 'xfailed', 'failed', 'timed_out') OFFSET 0) AS alike
  ORDER BY place LIMIT 1) AS before ON true,
LATERAL (SELECT count(*) AS failed_tests, count(*) FILTER (WHERE tests.result @> '{"is_new": true}') AS new_tests,
                count(*) FILTER (WHERE tests.result @> '{"is_new": false}') AS old_tests
         FROM tests WHERE cell = cells.id AND tests.result ->> 'status' IN ('failed', 'timed_out')) AS counted
WHERE cells.id = ANY ($2::bigint[]);

-- name: matrix
-- The cells that changed after revision $2. $3 has the age of each failure, by its cell's id.
SELECT coalesce(json_agg(
  CASE WHEN cells.status IN ('passed', 'xfailed', 'queued', 'running', 'unsupported')
        AND result ->> 'reused_from' IS NULL AND result ->> 'grade' IS NULL
  THEN row_to_json(brief)
  ELSE json_strip_nulls(json_build_object(
    'id', cells.id, 'op', cells.op, 'dtype', cells.dtype, 'arch', cells.arch, 'status', cells.status,
    'optional', nullif(optional, false), 'reason', nullif(left(result ->> 'reason', 400), ''), 'product', nullif(ran_on ->> 'product', ''),
    'excuse', nullif(result ->> 'excuse', ''), 'regressed', nullif(result -> 'regressed', 'false'),
    'slower', nullif(result @> '{"benchmarks": [{"verdict": "slower"}]}', false), 'age', aged -> 'age',
    'reused_from', result -> 'reused_from', 'graded', nullif(result ->> 'grade' IS NOT NULL, false),
    'new_tests', nullif(aged -> 'new_tests', '0'), 'failed_tests', nullif(aged -> 'failed_tests', '0')))
  END ORDER BY cells.id), '[]') AS cells
FROM cells, LATERAL (SELECT cells.id, cells.op, cells.dtype, cells.arch, cells.status) AS brief,
LATERAL (SELECT $3::jsonb -> cells.id::text AS aged) AS told
WHERE run = $1 AND part = 0 AND revision > $2;

-- name: unsteady_tests
-- The first of the tests that failed under a quarantine, and of those that were flaky, in the cells that have ended.
WITH found AS (
  SELECT cells.id AS cell, op, dtype, arch, position, tests.result ->> 'status' AS status, tests.result -> 'name' AS test,
         tests.result -> 'quarantine' AS quarantine, left(tests.result ->> 'message', 400) AS message
  FROM run_ops JOIN cells ON (cells.run, op) = (run_ops.run, name) JOIN tests ON cell = coalesce(origin, cells.id)
  WHERE run_ops.run = $1 AND spec -> 'body' ? 'suite' AND part = 0 AND cells.result IS NOT NULL
    AND tests.result ->> 'status' IN ('quarantined', 'flaky')
)
SELECT (SELECT coalesce(json_agg(listed), '[]') FROM (
          SELECT cell, op, dtype, arch, test, quarantine FROM found WHERE status = 'quarantined'
          ORDER BY cell, position LIMIT 200) AS listed) AS quarantined,
       (SELECT coalesce(json_agg(listed), '[]') FROM (
          SELECT cell, op, dtype, arch, test, coalesce(message, '') AS message FROM found WHERE status = 'flaky'
          ORDER BY cell, position LIMIT 200) AS listed) AS flaky;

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
-- Its attempts, their artifacts, and the cells of the ops that it needs.
SELECT branch_behind(run) AS branch,
  (SELECT coalesce(json_agg(json_build_object(
            'id', attempts.id, 'agent', whereabouts ->> 'agent', 'device', device, 'outcome', outcome, 'detail', detail,
            'part', (SELECT part FROM cells WHERE id = cell),
            'seconds', extract(epoch FROM coalesce(finished_at, clock_timestamp()) - started_at)) ORDER BY attempts.id), '[]')
   FROM attempts JOIN shards ON shards.id = shard
   WHERE attempts.whole = coalesce(this.origin, this.id) AND started_at IS NOT NULL) AS attempts,
  (SELECT coalesce(json_agg(json_build_object('id', artifacts.id, 'name', name, 'size', size) ORDER BY artifacts.id), '[]')
   FROM attempts JOIN artifacts ON attempt = attempts.id JOIN blobs USING (digest)
   WHERE attempts.whole = coalesce(this.origin, this.id)) AS artifacts,
  (SELECT coalesce(json_agg(json_build_object('id', id, 'op', op, 'dtype', dtype, 'arch', arch, 'status', status) ORDER BY id), '[]')
   FROM cells WHERE run = this.run AND part = 0
     AND op = ANY (ARRAY(SELECT jsonb_array_elements_text(demand -> 'needs') FROM queues
                         WHERE (queues.run, number) = (this.run, coalesce(this.home_queue, this.queue))))) AS needs
FROM cells AS this WHERE id = $1;

-- name: past_runs
SELECT id, rerun_of, source ->> 'commit' AS commit, history_branch AS branch,
       to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS created_at
FROM unnest($1::bigint[]) WITH ORDINALITY AS past (id, place) JOIN runs USING (id) ORDER BY place;

-- name: past_cells
-- The likes of the cells $1 in the runs of $2. A pass says nothing of a slowdown if it was compared with no base, nor of a
-- test that it excused or skipped.
SELECT this.id, past.run, alike.*
FROM cells AS this, unnest($2::bigint[]) WITH ORDINALITY AS past (run, place),
-- OFFSET keeps it one look-up for each, however large those runs are.
LATERAL (SELECT id AS cell, status, coalesce(result @> '{"fails_at_base": true}', false) AS fails_at_base,
           status = 'passed' AND this.result IS NOT NULL AND (
           (this.result @> '{"benchmarks": [{"verdict": "slower"}]}' AND NOT old.result @? '$.benchmarks[*] ? (@.verdict != null)')
           OR EXISTS (SELECT FROM tests AS red JOIN tests AS earlier ON (earlier.cell, earlier.key) = (coalesce(old.origin, old.id), red.key)
                      WHERE red.cell = this.id AND red.result ->> 'status' IN ('failed', 'timed_out')
                        AND earlier.result ->> 'status' IN ('quarantined', 'skipped'))) AS says_nothing
         FROM cells AS old
         WHERE (run, op, dtype, arch, part) = (past.run, this.op, this.dtype, this.arch, 0) OFFSET 0) AS alike
WHERE this.id = ANY ($1::bigint[]) ORDER BY place;

-- name: log
-- What an attempt of run $1 has printed from offset $3 on.
SELECT json_build_object('text', coalesce(text, ''), 'next', coalesce(last + 1, $3), 'open', outcome = 'open') AS document
FROM attempts,
LATERAL (SELECT string_agg(content, '' ORDER BY byte_offset) AS text, max(byte_offset) AS last
         FROM logs WHERE attempt = attempts.id AND byte_offset >= $3) AS printed
WHERE id = $2
  AND EXISTS (SELECT 1 FROM cells AS tried JOIN cells AS listed USING (op, dtype, arch)
              WHERE tried.id = attempts.whole AND listed.run = $1 AND coalesce(listed.origin, listed.id) = tried.id);
