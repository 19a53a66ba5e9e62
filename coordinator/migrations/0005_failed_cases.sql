-- Cases that failed in trusted runs, which later runs try first.
CREATE TABLE failed_cases (
  project text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  case_id text NOT NULL,
  failed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (project, op, dtype, case_id)
);
