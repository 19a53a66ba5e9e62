-- The cells in which a snapshot gave a wrong result or crashed, so that running it again cannot make them pass.
CREATE TABLE wrong_results (
  cell bigint PRIMARY KEY REFERENCES cells ON DELETE CASCADE,
  snapshot text NOT NULL,
  found_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX wrong_results_by_snapshot ON wrong_results (snapshot);
