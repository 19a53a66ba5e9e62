-- A browser's sign-in, or a ticket that can be exchanged once for one. It ends with its token.
CREATE TABLE sessions (
  hash text PRIMARY KEY,
  kind text NOT NULL CHECK (kind IN ('session', 'ticket')),
  -- The token's hash. Not a foreign key: FLEET_ADMIN_TOKEN has no row.
  credential text NOT NULL,
  expires_at timestamptz NOT NULL
);

ALTER TABLE agents ADD COLUMN draining boolean NOT NULL DEFAULT false;

-- When a device first took some of its cells.
ALTER TABLE queues ADD COLUMN served_at timestamptz;

CREATE FUNCTION tally_of(bigint) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT coalesce(jsonb_object_agg(status, cells), '{}')
  FROM (SELECT status, count(*) AS cells FROM cells WHERE run = $1 GROUP BY status) AS counted
$$;

-- Each op's worst status. Optional arches count only where an op has no other.
CREATE FUNCTION op_statuses_of(bigint) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT coalesce(jsonb_object_agg(op, status), '{}')
  FROM (SELECT DISTINCT ON (op) op, status FROM cells WHERE run = $1
        ORDER BY op, optional, array_position('{failed,timed_out,error,no_agent,not_tested,cancelled,running,queued,
                                                xfailed,passed,unsupported}', status)) AS worst
$$;

ALTER TABLE runs
  ADD COLUMN committed_at bigint GENERATED ALWAYS AS (coalesce((source -> 'committed_at')::bigint, 0)) STORED,
  ADD COLUMN overrides jsonb NOT NULL DEFAULT '[]',
  -- Empty unless it was asked for only some dtypes or arches. Runs that were asked for the same have the same.
  ADD COLUMN narrowing text NOT NULL DEFAULT '',
  -- These two are kept once it has finished, so that lists need not read its cells.
  ADD COLUMN tally jsonb,
  ADD COLUMN op_statuses jsonb;

DROP INDEX runs_in_history;
CREATE INDEX runs_in_history ON runs (project, history_branch, committed_at, id) WHERE history_branch IS NOT NULL;
CREATE INDEX runs_by_time ON runs (created_at);
CREATE INDEX runs_by_original ON runs (rerun_of) WHERE rerun_of IS NOT NULL;
CREATE INDEX shards_by_run ON shards (run);
CREATE INDEX shards_by_end ON shards (closed_at);
CREATE INDEX github_jobs_unapproved ON github_jobs (id) WHERE ending ->> 'kind' = 'needs_approval' AND NOT closed;

-- One benchmark on one card model and branch. Its key is a hash, since its names together may be too long for an index.
CREATE TABLE series (
  key bytea PRIMARY KEY,
  project text NOT NULL,
  branch text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  name text NOT NULL,
  product text NOT NULL
);
CREATE INDEX series_by_op ON series (project, branch, op);

ALTER TABLE timings ADD COLUMN series bytea REFERENCES series, ADD COLUMN committed_at bigint;
CREATE INDEX timings_in_series ON timings (series, committed_at, cell) WHERE series IS NOT NULL;

-- Puts the timings of the cells from $1 to $2 into their series, as far as they belong in a history.
CREATE FUNCTION file_timings(bigint, bigint) RETURNS void LANGUAGE sql AS $$
  WITH placed AS (
    SELECT cell, runs.committed_at, project, history_branch, op, dtype, name, product,
           sha256(convert_to(jsonb_build_array(project, history_branch, op, dtype, name, product)::text, 'UTF8')) AS key
    FROM timings JOIN cells ON cells.id = cell JOIN runs ON runs.id = run,
         coalesce(facts #>> '{platform,product}', '') AS product
    WHERE cell BETWEEN $1 AND $2 AND side = 'head' AND history_branch IS NOT NULL
  ), added AS (
    INSERT INTO series SELECT DISTINCT key, project, history_branch, op, dtype, name, product FROM placed
    ON CONFLICT DO NOTHING
  )
  UPDATE timings SET series = key, committed_at = placed.committed_at
  FROM placed WHERE (timings.cell, side, timings.name) = (placed.cell, 'head', placed.name)
$$;
SELECT file_timings(0, max(id)) FROM cells;
