-- name: list
-- $2 narrows them to one.
SELECT json_build_object('project', $1::text, 'quarantines', coalesce(json_agg(
         terms_of(quarantine) || jsonb_build_object(
           'id', id, 'repository', repository, 'added_by', added_by, 'is_expired', expires_at <= now(),
           'added_at', to_char(added_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))
         ORDER BY expires_at <= now(), expires_at, id), '[]')) AS document
FROM test_quarantines AS quarantine WHERE project = $1 AND ($2::bigint IS NULL OR id = $2);

-- name: days_until
-- To the end of the day $1, in UTC.
SELECT extract(epoch FROM ($1::date + 1)::timestamp AT TIME ZONE 'UTC' - now()) / 86400 AS days;

-- name: count_others
SELECT count(*) AS quarantines FROM test_quarantines WHERE project = $1 AND test <> $2 AND expires_at > now();

-- name: add
-- It lasts for $7 days, or else through the day $8. Adding a test again renews it.
INSERT INTO test_quarantines (project, test, key, repository, owner, reason, added_by, expires_at)
VALUES ($1, $2, key_of($2), lower($3), $4, $5, $6,
        coalesce(now() + $7::integer * interval '24 hours', ($8::date + time '23:59:59') AT TIME ZONE 'UTC'))
ON CONFLICT (project, key) DO UPDATE
SET repository = coalesce(nullif(excluded.repository, ''), test_quarantines.repository), owner = excluded.owner,
    reason = excluded.reason, added_by = excluded.added_by, added_at = now(), expires_at = excluded.expires_at
RETURNING id;

-- name: count_matches
-- Among the tests of the project's latest runs with suites.
SELECT count(DISTINCT key) AS tests
FROM (SELECT id FROM runs WHERE project = $1 AND EXISTS (SELECT FROM cells JOIN tests ON cell = cells.id WHERE run = runs.id)
        AND coalesce(settings -> 'only_tests', '[]') = '[]'
      ORDER BY id DESC LIMIT 5) AS latest
JOIN cells ON run = latest.id JOIN tests ON cell = cells.id
WHERE tests.result ->> 'name' LIKE pattern_of_glob($2);

-- name: lift
DELETE FROM test_quarantines WHERE project = $1 AND id = $2 RETURNING test;

-- name: requeue_lapsed
-- The cells of the rerun $1 of run $2 keep nothing that rests on a quarantine which has ended since.
WITH lapsed AS (
  SELECT again.id FROM cells AS again JOIN cells AS before USING (op, dtype, arch, part)
  WHERE again.run = $1 AND before.run = $2 AND part = 0 AND EXISTS (
    SELECT FROM tests
    WHERE cell = coalesce(before.origin, before.id) AND tests.result ->> 'status' = 'quarantined'
      AND NOT EXISTS (SELECT FROM test_quarantines_of_runs
                      WHERE run = $1 AND tests.result ->> 'name' LIKE pattern_of_glob(test)))
), forgotten AS (
  DELETE FROM tests WHERE cell IN (TABLE lapsed)
)
UPDATE cells SET status = 'queued', result = NULL, ran_on = NULL, attempts = 0, origin = NULL
WHERE id IN (TABLE lapsed) RETURNING id;
