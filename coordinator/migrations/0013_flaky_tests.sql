-- One that has expired stays in the list until retention takes it. One that is lifted is deleted.
CREATE TABLE test_quarantines (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  project text NOT NULL,
  -- A name, or a glob of names. It may be too long for an index, so `key` stands in.
  test text NOT NULL,
  key bytea NOT NULL,
  -- In lower case. Its runs from GitHub have the quarantine even if the project is not linked to it. May be empty.
  repository text NOT NULL,
  owner text NOT NULL,
  reason text NOT NULL,
  added_by text NOT NULL,
  added_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL,
  UNIQUE (project, key)
);

-- As agents and reports have it.
CREATE FUNCTION terms_of(test_quarantines) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT jsonb_build_object('test', $1.test, 'owner', $1.owner, 'reason', $1.reason,
                            'expires_at', to_char($1.expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))
$$;

-- Those in force for each run. Any repository on GitHub can call its project by another's name.
CREATE VIEW test_quarantines_of_runs AS
SELECT runs.id AS run, quarantine.id, test, terms_of(quarantine) AS terms
FROM runs JOIN test_quarantines AS quarantine USING (project)
WHERE expires_at > now()
  AND (settings #>> '{facts,realm}' = project OR nullif(repository, '') = lower(source ->> 'repository'));

-- The pattern for LIKE that matches what a glob of `*` and `?` does.
CREATE FUNCTION pattern_of_glob(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
  SELECT translate(regexp_replace($1, '[\\%_]', '\\\&', 'g'), '*?', '%_')
$$;

-- Flakes are looked for among these few, and not among all that passed.
CREATE INDEX tests_that_failed ON tests (cell) WHERE result ->> 'status' IN ('flaky', 'failed', 'timed_out', 'quarantined');
