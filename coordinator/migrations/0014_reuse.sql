-- What the units that passed in an attempt rest on.
CREATE TABLE footprints (
  attempt bigint PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
  cell bigint NOT NULL,
  realm text NOT NULL,
  op text NOT NULL,
  setup text NOT NULL,
  -- Its branch, or "#" and its pull request.
  line text NOT NULL,
  snapshot text NOT NULL,
  -- Some of its cell's tests were reused themselves.
  is_partial boolean NOT NULL,
  body jsonb NOT NULL,
  made_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX footprints_by_setup ON footprints (realm, setup, cell);
CREATE INDEX footprints_by_op ON footprints (realm, op, cell);
CREATE INDEX footprints_by_snapshot ON footprints (snapshot);

-- What has failed lately: a test, or under an empty name, a cell. It runs first, and is not reused.
CREATE TABLE setbacks (
  realm text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  arch text NOT NULL,
  key bytea NOT NULL,
  name text NOT NULL,
  snapshot text NOT NULL,
  is_flaky boolean NOT NULL,
  failed_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (realm, op, dtype, arch, key)
);

-- The Triton kernels that an op, or a file of tests, asked for when it last ran.
CREATE TABLE compile_recipes (
  realm text NOT NULL,
  arch text NOT NULL,
  op text NOT NULL,
  dtype text NOT NULL,
  key bytea NOT NULL,
  recipe jsonb NOT NULL,
  made_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (realm, arch, op, dtype, key)
);

-- Entries of compilers' caches. Backups leave out their rows.
CREATE TABLE compiled (
  realm text NOT NULL,
  arch text NOT NULL,
  name text NOT NULL,
  digest text NOT NULL,
  size bigint NOT NULL,
  content bytea NOT NULL,
  made_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (realm, arch, name)
);
-- Compressing it would take longer than sending it.
ALTER TABLE compiled ALTER content SET STORAGE EXTERNAL;

ALTER TABLE runs
  ADD COLUMN gpu_seconds jsonb NOT NULL DEFAULT '{}',
  ADD COLUMN first_failure text NOT NULL DEFAULT '';

ALTER TABLE cells ADD COLUMN is_urgent boolean NOT NULL DEFAULT false;
DROP INDEX cells_waiting;
CREATE INDEX cells_waiting ON cells (run, queue, is_urgent DESC, estimate DESC, id) WHERE status = 'queued' AND NOT leased;

CREATE FUNCTION realm_of(runs) RETURNS text IMMUTABLE LANGUAGE sql AS $$
  SELECT coalesce(nullif($1.settings #>> '{facts,realm}', ''), $1.project)
$$;

-- The foreign key locked each cell once more as it was leased. An attempt is made only from a cell's own row.
ALTER TABLE attempts DROP CONSTRAINT attempts_whole_fkey;
CREATE FUNCTION delete_attempts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM attempts WHERE whole = ANY (ARRAY(SELECT id FROM old_cells));
  RETURN NULL;
END $$;
CREATE TRIGGER cells_deleted AFTER DELETE ON cells REFERENCING OLD TABLE AS old_cells
  FOR EACH STATEMENT EXECUTE FUNCTION delete_attempts();
