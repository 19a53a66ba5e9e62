-- A suite's cell is split into parts once its tests are known. They are queued and leased as cells are, but no report
-- shows them: the last to end gives the whole cell its result.
ALTER TABLE cells
  ADD COLUMN whole bigint REFERENCES cells ON DELETE CASCADE,
  -- From 1; 0 for a whole cell.
  ADD COLUMN part integer NOT NULL DEFAULT 0,
  -- A part's {"tests"}.
  ADD COLUMN assignment jsonb,
  ADD COLUMN is_split boolean NOT NULL DEFAULT false,
  ADD CHECK ((whole IS NULL) = (part = 0)),
  DROP CONSTRAINT cells_run_op_dtype_arch_key,
  ADD UNIQUE (run, op, dtype, arch, part);
CREATE INDEX cells_by_whole ON cells (whole) WHERE whole IS NOT NULL;
CREATE INDEX cells_awaiting_parts ON cells (run) WHERE is_split AND result IS NULL;

-- The whole cell that an attempt works for.
ALTER TABLE attempts ADD COLUMN whole bigint REFERENCES cells ON DELETE CASCADE;
UPDATE attempts SET whole = cell;
ALTER TABLE attempts ALTER COLUMN whole SET NOT NULL;
CREATE INDEX attempts_by_whole ON attempts (whole);

-- A test's name may be too long for an index.
CREATE FUNCTION key_of(text) RETURNS bytea STABLE LANGUAGE sql AS $$ SELECT sha256(convert_to($1, 'UTF8')) $$;

CREATE TABLE tests (
  cell bigint NOT NULL REFERENCES cells ON DELETE CASCADE,
  key bytea NOT NULL,
  position integer NOT NULL,
  result jsonb NOT NULL,
  -- Nothing went wrong in its part, so a rerun keeps it.
  is_kept boolean NOT NULL DEFAULT false,
  PRIMARY KEY (cell, key)
);

CREATE TABLE test_durations (
  project text NOT NULL,
  op text NOT NULL,
  key bytea NOT NULL,
  dtype text NOT NULL,
  arch text NOT NULL,
  seconds double precision NOT NULL,
  PRIMARY KEY (project, op, key, dtype, arch)
);

CREATE OR REPLACE FUNCTION tally_of(bigint) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT coalesce(jsonb_object_agg(status, cells), '{}')
  FROM (SELECT status, count(*) AS cells FROM cells WHERE run = $1 AND part = 0 GROUP BY status) AS counted
$$;

CREATE OR REPLACE FUNCTION op_statuses_of(bigint) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT coalesce(jsonb_object_agg(op, status), '{}')
  FROM (SELECT DISTINCT ON (op) op, status FROM cells WHERE run = $1 AND part = 0
        ORDER BY op, optional, array_position('{failed,timed_out,error,no_agent,not_tested,cancelled,running,queued,
                                                xfailed,passed,unsupported}', status)) AS worst
$$;
