-- $1 is the number of days that are kept.

-- name: old_run
-- The latest before id $2. `in_use` keeps a run whole, and `is_cited` keeps its cells and timings. With $3, thinned
-- runs count too. $4 says that nobody has chosen the days.
SELECT id, is_thinned,
       EXISTS (SELECT 1 FROM baselines WHERE run = old.id)
         OR (history_branch IS NOT NULL
             AND id = (SELECT id FROM runs WHERE (project, history_branch) = (old.project, old.history_branch)
                         AND lower(coalesce(source ->> 'repository', '')) = lower(coalesce(old.source ->> 'repository', ''))
                       ORDER BY committed_at DESC, id DESC LIMIT 1))
         OR EXISTS (SELECT 1 FROM github_jobs AS job
                    WHERE run = old.id
                      AND (announced <> 'completed'
                           OR (NOT closed AND spec ->> 'trigger' <> 'merge_group'
                               AND id = (SELECT max(id) FROM github_jobs WHERE (repository, scope) = (job.repository, job.scope)))))
         OR EXISTS (SELECT 1 FROM runs WHERE rerun_of = old.id AND NOT is_thinned) AS in_use,
       EXISTS (SELECT 1 FROM runs WHERE rerun_of = old.id)
         OR EXISTS (SELECT 1 FROM cells JOIN timings ON cell = cells.id WHERE run = old.id AND series IS NOT NULL) AS is_cited
FROM runs AS old
WHERE finished_at < now() - $1 * interval '1 day' AND id < $2 AND ($3 OR NOT is_thinned)
  AND NOT ($4 AND coalesce(files_age_from >= now() - $1 * interval '1 day', false))
ORDER BY id DESC LIMIT 1;

-- name: renew_files
-- A backup may be restored for the sake of its old logs.
UPDATE runs SET files_age_from = greatest(files_age_from, now()) WHERE NOT is_thinned;

-- name: thin
WITH tried AS (SELECT attempts.id FROM shards JOIN attempts ON shard = shards.id WHERE run = $1),
     unlogged AS (DELETE FROM logs WHERE attempt IN (TABLE tried)),
     emptied AS (DELETE FROM artifacts WHERE attempt IN (TABLE tried))
UPDATE runs SET is_thinned = true WHERE id = $1;

-- name: delete_jobs
DELETE FROM github_jobs WHERE run = $1;

-- name: delete_run
DELETE FROM runs WHERE id = $1;

-- name: lock_files
SELECT pg_advisory_xact_lock(2, 0);

-- name: expire_snapshots
-- `used_at` may be a day behind.
UPDATE snapshots SET manifest = NULL
WHERE manifest IS NOT NULL AND used_at < now() - ($1::float + 1) * interval '1 day'
  AND id NOT IN (SELECT unnest(ARRAY[snapshot, coalesce(base_code ->> 'snapshot', snapshot)]) FROM runs WHERE NOT is_thinned)
RETURNING id;

-- name: delete_snapshots
DELETE FROM snapshots WHERE manifest IS NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE snapshot = snapshots.id);

-- name: delete_blobs
-- A blob is at most a day behind a snapshot that holds it, so only old snapshots need to be read.
WITH held AS MATERIALIZED (
  SELECT DISTINCT file ->> 'digest' AS digest FROM snapshots, json_array_elements(manifest -> 'files') AS file
  WHERE used_at < now() - $1 * interval '1 day'
)
DELETE FROM blobs
WHERE digest IN (SELECT digest FROM blobs AS old
                 WHERE used_at < now() - ($1::float + 2) * interval '1 day'
                   AND NOT EXISTS (SELECT 1 FROM artifacts WHERE digest = old.digest)
                   AND NOT EXISTS (SELECT 1 FROM held WHERE digest = old.digest)
                 LIMIT 5000)
RETURNING size;

-- name: delete_leftovers
-- GitHub offers a delivery again for three days, and it is then to be known. $2 is the days of results, or null.
WITH cutoff AS (SELECT now() - greatest($1::float, 7) * interval '1 day' AS time),
     of_results AS (SELECT now() - greatest($2::float, 7) * interval '1 day' AS time WHERE $2::float IS NOT NULL),
     deliveries AS (DELETE FROM github_deliveries WHERE outcome IS NOT NULL AND received_at < (TABLE cutoff)),
     writes AS (DELETE FROM github_outbox WHERE abandoned_at < (TABLE cutoff)),
     cases AS (DELETE FROM failed_cases WHERE failed_at < (TABLE of_results)),
     expired AS (DELETE FROM test_quarantines WHERE expires_at < (TABLE of_results)),
     struck AS (DELETE FROM strikes WHERE struck_at < (TABLE of_results))
DELETE FROM invitations WHERE expires_at < (TABLE cutoff);
