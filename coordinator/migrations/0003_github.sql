ALTER TABLE runs
  ADD COLUMN config text NOT NULL DEFAULT 'fleet.toml',
  ADD COLUMN accepted_by text NOT NULL DEFAULT '';

-- The content of a git blob, so that each is read out of git once.
CREATE TABLE git_blobs (
  object text PRIMARY KEY,
  digest text NOT NULL REFERENCES blobs ON DELETE CASCADE
);

-- By GitHub's id, which outlasts a rename.
CREATE TABLE github_repositories (
  id bigint PRIMARY KEY,
  facts jsonb NOT NULL
);

CREATE TABLE github_deliveries (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  guid text NOT NULL UNIQUE,
  -- What matters of the payload; null if nothing does.
  event jsonb,
  received_at timestamptz NOT NULL DEFAULT now(),
  attempts integer NOT NULL DEFAULT 0,
  -- How often it was handled while GitHub or another delivery seemed to be behind.
  looks integer NOT NULL DEFAULT 0,
  given_up boolean NOT NULL DEFAULT false,
  not_before timestamptz NOT NULL DEFAULT now(),
  -- Null until it has been handled.
  outcome text
);
CREATE INDEX github_deliveries_waiting ON github_deliveries (id) WHERE outcome IS NULL;

-- Comments whose commands have been obeyed, whichever delivery brought them.
CREATE TABLE github_commands (comment bigint PRIMARY KEY);

-- Who let a fork's commit run, or said that a commit's regressions are meant.
CREATE TABLE github_consents (
  repository bigint NOT NULL REFERENCES github_repositories,
  pull bigint NOT NULL,
  commit text NOT NULL,
  kind text NOT NULL CHECK (kind IN ('approve', 'accept')),
  login text NOT NULL,
  given_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (repository, pull, commit, kind)
);

-- One check on one commit. It has a run, or an ending that says why not, or neither while it is being started.
CREATE TABLE github_jobs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  repository bigint NOT NULL REFERENCES github_repositories,
  -- A job takes the place of the one before it in its scope: a pull request, a branch or a merge group.
  scope text NOT NULL,
  external_id text NOT NULL UNIQUE,
  spec jsonb NOT NULL,
  run bigint REFERENCES runs,
  ending jsonb,
  notes jsonb NOT NULL DEFAULT '{}',
  -- It was stopped because its commit was no longer wanted, so the same commit may start again.
  superseded boolean NOT NULL DEFAULT false,
  -- Its pull request is.
  closed boolean NOT NULL DEFAULT false,
  attempts integer NOT NULL DEFAULT 0,
  not_before timestamptz NOT NULL DEFAULT now(),
  -- What the outbox has been given.
  announced text NOT NULL DEFAULT '' CHECK (announced IN ('', 'queued', 'in_progress', 'completed')),
  created_at timestamptz NOT NULL DEFAULT now(),
  CHECK (run IS NULL OR ending IS NULL)
);
CREATE INDEX github_jobs_by_scope ON github_jobs (repository, scope, id);
CREATE INDEX github_jobs_by_commit ON github_jobs ((spec ->> 'commit'));
CREATE INDEX github_jobs_by_run ON github_jobs (run);
CREATE INDEX github_jobs_open ON github_jobs (id) WHERE announced <> 'completed';

-- What GitHub is known to hold, by a job's check or a pull request's comment.
CREATE TABLE github_objects (
  key text PRIMARY KEY,
  id bigint NOT NULL,
  annotations integer NOT NULL DEFAULT 0
);

CREATE TABLE github_outbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  repository bigint NOT NULL REFERENCES github_repositories,
  -- Writes of one lane go in order.
  lane text NOT NULL,
  write jsonb NOT NULL,
  -- Counted before a try, so that after a crash the write is known to be in doubt.
  attempts integer NOT NULL DEFAULT 0,
  not_before timestamptz NOT NULL DEFAULT now(),
  error text NOT NULL DEFAULT '',
  created_at timestamptz NOT NULL DEFAULT now(),
  -- A write that was made is deleted.
  abandoned_at timestamptz
);
CREATE INDEX github_outbox_waiting ON github_outbox (lane, id) WHERE abandoned_at IS NULL;

-- Times that all coordinators go by, such as the end of a rate limit.
CREATE TABLE github_times (
  name text PRIMARY KEY,
  time timestamptz NOT NULL
);
