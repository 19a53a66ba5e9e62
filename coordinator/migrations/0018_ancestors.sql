-- The starts of the ids of a run's commit and of its first parents, in that order.
CREATE TABLE run_ancestors (
  run bigint PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
  commits text[] NOT NULL
);
