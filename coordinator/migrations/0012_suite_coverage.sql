-- What the listing of a split suite found beyond its tests.
ALTER TABLE cells ADD COLUMN survey jsonb;

-- The tests that no cell ran, and the test files that no suite collects.
ALTER TABLE runs ADD COLUMN untested jsonb;

-- False while it has passed only after all the tests that come before it.
ALTER TABLE test_durations ADD COLUMN has_run_apart boolean NOT NULL DEFAULT true;

-- What later runs of a suite go by: how many tests it ran, and whether it may be split.
CREATE TABLE suite_runs (
  cell bigint PRIMARY KEY REFERENCES cells ON DELETE CASCADE,
  project text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  -- That of the card, where the cell's may be a family.
  arch text NOT NULL,
  snapshot text NOT NULL,
  -- Its branch, or "#" and its pull request.
  line text NOT NULL,
  -- Runs on other lines may go by it.
  is_shared boolean NOT NULL,
  tests_run integer NOT NULL,
  falls_short boolean NOT NULL,
  was_whole boolean NOT NULL,
  file_order text NOT NULL,
  gains_from_parts boolean NOT NULL,
  ended_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX suite_runs_by_suite ON suite_runs (project, op, dtype, arch, cell);
CREATE INDEX suite_runs_by_snapshot ON suite_runs (snapshot);

CREATE FUNCTION line_of(source jsonb) RETURNS text IMMUTABLE LANGUAGE sql AS $$
  SELECT coalesce('#' || nullif(source ->> 'pull', '0'), source ->> 'branch', '')
$$;
