CREATE TABLE tokens (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL,
  role text NOT NULL CHECK (role IN ('reader', 'submitter', 'agent', 'admin')),
  hash text NOT NULL UNIQUE,
  created_at timestamptz NOT NULL DEFAULT now(),
  revoked_at timestamptz
);
CREATE UNIQUE INDEX tokens_live_name ON tokens (name) WHERE revoked_at IS NULL;

CREATE TABLE blobs (
  digest text PRIMARY KEY,
  size bigint NOT NULL CHECK (size >= 0),
  created_at timestamptz NOT NULL DEFAULT now()
);

-- Content comes in parts, so that no statement has to hold a large file.
CREATE TABLE blob_parts (
  digest text NOT NULL REFERENCES blobs ON DELETE CASCADE,
  part integer NOT NULL,
  content bytea NOT NULL,
  PRIMARY KEY (digest, part)
);

CREATE TABLE snapshots (
  id text PRIMARY KEY,
  manifest json NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- The lease on a session covers every shard that the agent holds.
CREATE TABLE agents (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pool text NOT NULL,
  name text NOT NULL,
  profile jsonb NOT NULL,
  -- The hash of the token that it enrolled with.
  credential text NOT NULL,
  session_hash text UNIQUE,
  lease_until timestamptz,
  last_seen timestamptz NOT NULL DEFAULT now(),
  UNIQUE (pool, name),
  CHECK ((session_hash IS NULL) = (lease_until IS NULL))
);

CREATE TABLE device_faults (
  agent bigint NOT NULL REFERENCES agents ON DELETE CASCADE,
  device text NOT NULL,
  faults integer NOT NULL,
  PRIMARY KEY (agent, device)
);

CREATE TABLE runs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  project text NOT NULL,
  version text NOT NULL,
  submitted_by text NOT NULL,
  pool text NOT NULL,
  snapshot text NOT NULL REFERENCES snapshots,
  trusted boolean NOT NULL,
  settings jsonb NOT NULL,
  notices jsonb NOT NULL,
  parallel_jobs integer CHECK (parallel_jobs > 0),
  run_timeout double precision NOT NULL,
  -- Null: the coordinator's.
  no_agent_timeout double precision,
  rerun_of bigint REFERENCES runs,
  idempotency_key text,
  status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'passed', 'failed', 'incomplete')),
  reason text NOT NULL DEFAULT '',
  revision bigint NOT NULL DEFAULT 0,
  created_at timestamptz NOT NULL DEFAULT now(),
  started_at timestamptz,
  finished_at timestamptz,
  UNIQUE (submitted_by, idempotency_key),
  CHECK ((finished_at IS NULL) = (status IN ('queued', 'running')))
);
CREATE INDEX runs_unfinished ON runs (pool, id) WHERE finished_at IS NULL;

CREATE TABLE run_ops (
  run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  name text NOT NULL,
  spec jsonb NOT NULL,
  PRIMARY KEY (run, name)
);

-- The cells of a run that ask the same of a device.
CREATE TABLE queues (
  run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  number integer NOT NULL,
  demand jsonb NOT NULL,
  unserved_since timestamptz,
  PRIMARY KEY (run, number)
);

CREATE TABLE cells (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  queue integer NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  arch text NOT NULL,
  optional boolean NOT NULL,
  status text NOT NULL CHECK (status IN ('queued', 'running', 'passed', 'xfailed', 'unsupported', 'failed',
                                         'timed_out', 'no_agent', 'not_tested', 'error', 'cancelled')),
  result jsonb,
  ran_on jsonb,
  -- Seconds that it is expected to take.
  estimate double precision NOT NULL,
  -- Whether an open attempt holds it.
  leased boolean NOT NULL DEFAULT false,
  attempts integer NOT NULL DEFAULT 0,
  -- The devices that failed it: [{"agent", "device"}].
  faults jsonb NOT NULL DEFAULT '[]',
  -- The cell of an earlier run whose pass it carries.
  origin bigint REFERENCES cells,
  -- The run's revision when it last changed.
  revision bigint NOT NULL,
  UNIQUE (run, op, dtype, arch),
  FOREIGN KEY (run, queue) REFERENCES queues,
  CHECK ((result IS NULL) = (status IN ('queued', 'running'))),
  CHECK (result IS NULL OR NOT leased)
);
CREATE INDEX cells_waiting ON cells (run, queue) WHERE status = 'queued' AND NOT leased;
CREATE INDEX cells_unfinished ON cells (run) WHERE result IS NULL;

CREATE TABLE shards (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  token text NOT NULL UNIQUE,
  run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  -- Not a foreign key: an agent can be forgotten, and its work stays.
  agent bigint NOT NULL,
  device text NOT NULL,
  whereabouts jsonb NOT NULL,
  phase text NOT NULL CHECK (phase IN ('building', 'running')),
  granted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  closed_at timestamptz
);
CREATE INDEX shards_open_by_agent ON shards (agent) WHERE closed_at IS NULL;
CREATE INDEX shards_open_by_run ON shards (run) WHERE closed_at IS NULL;

CREATE TABLE attempts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  cell bigint NOT NULL REFERENCES cells ON DELETE CASCADE,
  shard bigint NOT NULL REFERENCES shards ON DELETE CASCADE,
  outcome text NOT NULL DEFAULT 'open' CHECK (outcome IN ('open', 'reported', 'machine_fault', 'lost', 'released')),
  detail text NOT NULL DEFAULT '',
  started_at timestamptz,
  finished_at timestamptz,
  CHECK ((finished_at IS NULL) = (outcome = 'open'))
);
CREATE INDEX attempts_by_cell ON attempts (cell);
CREATE INDEX attempts_by_shard ON attempts (shard);
-- A cell runs in one place at a time, and gets one result.
CREATE UNIQUE INDEX attempts_one_live ON attempts (cell) WHERE outcome IN ('open', 'reported');

CREATE TABLE logs (
  attempt bigint NOT NULL REFERENCES attempts ON DELETE CASCADE,
  byte_offset bigint NOT NULL,
  content text NOT NULL,
  PRIMARY KEY (attempt, byte_offset)
);

CREATE TABLE durations (
  project text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  arch text NOT NULL,
  seconds double precision NOT NULL,
  PRIMARY KEY (project, op, dtype, arch)
);
