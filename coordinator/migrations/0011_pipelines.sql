ALTER TABLE queues
  -- Its cells wait for those of the ops that they need.
  ADD COLUMN is_blocked boolean NOT NULL DEFAULT false,
  -- The run's snapshot with those ops' artifacts in it; null if they have none.
  ADD COLUMN snapshot text;

-- For such a snapshot, the run's base with the artifacts that were made there.
CREATE TABLE staged_bases (
  run bigint REFERENCES runs ON DELETE CASCADE,
  snapshot text,
  base text NOT NULL,
  PRIMARY KEY (run, snapshot)
);

CREATE OR REPLACE VIEW waiting_queues AS
SELECT run, pool, parallel_jobs, no_agent_timeout, number, demand, waiting_cells AS cells, waiting_seconds AS seconds,
       extract(epoch FROM now() - unserved_since) AS unserved_for,
       -- Beyond the limit, or without one, the count is of no use.
       (SELECT count(*) FROM (SELECT FROM shards WHERE run = runs.id AND closed_at IS NULL
                              LIMIT coalesce(parallel_jobs, 0)) AS open) AS open_shards,
       priority, coalesce(nullif(source ->> 'repository', ''), project) AS project,
       coalesce(nullif(owner, ''), submitted_by) AS owner, (spent_seconds + 1) / (spent_estimate + 1) AS pace,
       coalesce(queue.snapshot, '') AS snapshot
FROM runs, LATERAL (SELECT * FROM queues WHERE run = runs.id AND waiting_cells > 0 AND NOT is_blocked OFFSET 0) AS queue
WHERE finished_at IS NULL;

ALTER TABLE shards
  -- As in queues.
  ADD COLUMN own_snapshot text,
  -- The further devices of a cell that has several, and their cards.
  ADD COLUMN companions text[] NOT NULL DEFAULT '{}',
  ADD COLUMN companion_cards text[] NOT NULL DEFAULT '{}';

CREATE OR REPLACE FUNCTION is_tainted(bigint) RETURNS boolean STABLE LANGUAGE sql AS $$
  SELECT EXISTS (SELECT FROM attempts JOIN shards ON shards.id = shard
                 JOIN quarantines ON card_key = shards.card OR card_key = ANY (companion_cards)
                 WHERE whole = $1 AND outcome = 'reported' AND released_at IS NULL)
$$;

-- An earlier run, and a rerun of it, keep to their project's files.
UPDATE runs SET settings = jsonb_set(settings, '{facts}', jsonb_build_object('realm', project));

-- What the tokens of one project have shown that they have.
CREATE TABLE project_blobs (
  digest text REFERENCES blobs ON DELETE CASCADE,
  project text,
  PRIMARY KEY (digest, project)
);
CREATE TABLE project_snapshots (
  snapshot text REFERENCES snapshots ON DELETE CASCADE,
  project text,
  PRIMARY KEY (snapshot, project)
);

-- The one repository whose runs from GitHub count as the project's own.
CREATE TABLE project_repositories (
  project text PRIMARY KEY,
  repository text NOT NULL
);

CREATE TABLE secrets (
  project text,
  name text,
  -- In hex: the nonce, the value under AES-256-GCM, and the tag.
  sealed text NOT NULL,
  -- Tells the key from others, and gives nothing of it away.
  key_id text NOT NULL,
  set_by text NOT NULL,
  set_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (project, name)
);
