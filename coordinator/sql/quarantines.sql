-- name: add
-- With $4, an agent, the cells that are running on the card are suspects.
INSERT INTO quarantines (pool, card, card_key, evidence, suspects)
SELECT $1, $2, $5, $3, ARRAY(SELECT cell FROM shards JOIN attempts ON shard = shards.id
                         WHERE agent = $4 AND $2::jsonb ->> 'device' = ANY (companions || device) AND closed_at IS NULL AND outcome = 'open'
                           AND started_at IS NOT NULL);

-- name: active
SELECT id, pool, card, evidence, to_char(since AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS since
FROM quarantines WHERE released_at IS NULL ORDER BY id;

-- name: release
-- That one, or those that the cells $2 brought about. What was held against a card goes too.
WITH released AS (
  UPDATE quarantines SET released_at = now() WHERE released_at IS NULL AND (id = $1 OR $2::bigint[] && suspects)
  RETURNING pool, card ->> 'agent' AS agent, card ->> 'device' AS device
), forgiven AS (
  DELETE FROM strikes USING released WHERE (whereabouts ->> 'agent', whereabouts ->> 'device') = (agent, device)
)
SELECT * FROM released;

-- name: runs_of_device
SELECT id FROM runs
WHERE finished_at IS NULL AND pool = $1
  AND (rerun_of IS NOT NULL
       OR EXISTS (SELECT 1 FROM shards WHERE run = runs.id
                  AND ($4 = ANY (companion_cards || card) OR (whereabouts ->> 'agent', device) = ($2, $3))))
ORDER BY id;

-- name: discard_results
-- Queues again what agent $3's device $4, the card $6, has settled in a run. A suite waits for such parts anew.
WITH spoilt AS (
  UPDATE attempts SET outcome = 'discarded', detail = $5
  FROM shards, cells
  WHERE shards.run = $1 AND shards.id = shard AND ($6 = ANY (companion_cards || card) OR (whereabouts ->> 'agent', device) = ($3, $4))
    AND outcome = 'reported' AND cells.id = cell AND NOT is_split
  RETURNING cell, attempts.whole, assignment -> 'tests' AS tests
), untimed AS (
  DELETE FROM timings WHERE cell IN (SELECT whole FROM spoilt WHERE coalesce(tests, '[]') = '[]')
), unlisted AS (
  DELETE FROM tests WHERE cell IN (SELECT whole FROM spoilt WHERE tests IS NULL) AND NOT is_kept
), untested AS (
  UPDATE tests SET result = result || '{"status": "not_run", "message": "", "trace": ""}', is_kept = false
  WHERE (cell, key) IN (SELECT whole, key_of(name) FROM spoilt, jsonb_array_elements_text(spoilt.tests) AS name)
)
UPDATE cells
SET status = CASE WHEN is_split THEN 'running' ELSE 'queued' END, result = NULL, ran_on = CASE WHEN is_split THEN ran_on END,
    queue = coalesce(home_queue, queue), revision = $2
WHERE id IN (SELECT cell FROM spoilt UNION SELECT whole FROM spoilt);

-- name: discard_carried
UPDATE cells SET status = 'queued', result = NULL, ran_on = NULL, attempts = 0, origin = NULL, revision = $2
WHERE run = $1 AND origin IS NOT NULL AND is_tainted(origin);
