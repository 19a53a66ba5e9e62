-- What the listing of a split suite found beyond its tests, until its parts have ended.
ALTER TABLE cells ADD COLUMN survey jsonb;

-- The tests that no cell ran, and the test files that no suite collects.
ALTER TABLE runs ADD COLUMN untested jsonb;
