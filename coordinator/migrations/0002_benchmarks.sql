ALTER TABLE runs
  ADD COLUMN source jsonb NOT NULL DEFAULT '{}',
  -- Set only for a run whose times belong in that branch's history.
  ADD COLUMN history_branch text,
  -- What it is compared with: as reports show it, and as agents get it, less the ops.
  ADD COLUMN base jsonb,
  ADD COLUMN base_code jsonb;
CREATE INDEX runs_in_history ON runs (project, history_branch) WHERE history_branch IS NOT NULL;

ALTER TABLE run_ops ADD COLUMN base_spec jsonb;

-- One side of one benchmark. The samples stand apart from the facts, so that a history need not read them.
CREATE TABLE timings (
  cell bigint NOT NULL REFERENCES cells ON DELETE CASCADE,
  side text NOT NULL CHECK (side IN ('head', 'base')),
  name text NOT NULL,
  -- In microseconds, of all samples.
  median double precision NOT NULL CHECK (median > 0),
  facts jsonb NOT NULL,
  samples json NOT NULL,
  PRIMARY KEY (cell, side, name)
);

CREATE TABLE baselines (
  project text NOT NULL,
  name text NOT NULL,
  run bigint NOT NULL REFERENCES runs,
  pinned_by text NOT NULL,
  pinned_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (project, name)
);
