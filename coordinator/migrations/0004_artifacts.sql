CREATE TABLE artifacts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempt bigint NOT NULL REFERENCES attempts ON DELETE CASCADE,
  name text NOT NULL,
  digest text NOT NULL REFERENCES blobs,
  UNIQUE (attempt, name)
);
