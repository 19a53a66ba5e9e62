-- name: send_to_witness
-- Puts cell $1 in a queue for the witness $3, which is made if the run has none like it.
WITH wanted AS (
  SELECT cells.run, number AS home, jsonb_set(demand, '{witness}', $3) AS demand, snapshot
  FROM cells JOIN queues ON (queues.run, number) = (cells.run, coalesce(home_queue, queue)) WHERE id = $1
), found AS (
  SELECT number FROM queues JOIN wanted USING (run, demand)
), added AS (
  INSERT INTO queues (run, number, demand, served_at, snapshot)
  SELECT run, (SELECT max(number) + 1 FROM queues WHERE run = wanted.run), demand, now(), snapshot
  FROM wanted WHERE NOT EXISTS (SELECT FROM found) RETURNING number
)
UPDATE cells
SET status = 'queued', leased = false, ran_on = NULL, revision = $2, dispute = $4, home_queue = (SELECT home FROM wanted),
    queue = (SELECT min(number) FROM (TABLE found UNION ALL TABLE added) AS either)
WHERE id = $1;

-- name: waiting
SELECT id, coalesce(whole, id) AS whole, dispute FROM cells WHERE run = $1 AND queue = $2 AND status = 'queued' AND NOT leased;

-- name: uphold
-- Gives cell $1 the failure $3, which attempt $5 had on the device $4.
WITH first AS (UPDATE attempts SET outcome = 'reported' WHERE id = $5)
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, ran_on = $4, leased = false, dispute = NULL, revision = $2
WHERE id = $1;

-- name: drop
-- Ends the disputes of agent $3's device $4, and queues their cells afresh.
WITH dropped AS (
  UPDATE cells SET status = 'queued', leased = false, ran_on = NULL, revision = $2, dispute = NULL, queue = home_queue
  WHERE run = $1 AND result IS NULL AND dispute -> 'where' @> jsonb_build_object('agent', $3::text, 'device', $4::text)
  RETURNING id
)
UPDATE attempts SET outcome = 'released', detail = $5, finished_at = clock_timestamp()
WHERE cell IN (SELECT id FROM dropped) AND is_live AND outcome = 'open'
RETURNING shard;

-- name: strike
INSERT INTO strikes (run, op, whereabouts) SELECT run, op, $2 FROM cells WHERE id = $1;

-- name: struck_elsewhere
-- Whether the op of cell $1 has been seen to fail at random on another card, in the same run.
SELECT 1 FROM strikes
WHERE (run, op) = (SELECT run, op FROM cells WHERE id = $1) AND NOT whereabouts @> jsonb_build_object('agent', $2::text, 'device', $3::text) LIMIT 1;

-- name: count_strikes
-- Of the last day, in pool $1 and on the model $2. Each op counts once for each card.
SELECT count(*) FILTER (WHERE (agent, device) = ($3, $4)) AS own, count(*) AS all_cards
FROM (SELECT DISTINCT project, op, whereabouts ->> 'agent' AS agent, whereabouts ->> 'device' AS device
      FROM strikes JOIN runs ON runs.id = run
      WHERE struck_at > now() - interval '1 day' AND pool = $1 AND whereabouts @> $2) AS struck;

-- name: share_of_work
SELECT count(*) FILTER (WHERE (whereabouts ->> 'agent', device) = ($3, $4))::float / count(*) AS share
FROM shards JOIN runs ON runs.id = run JOIN attempts ON shard = shards.id
WHERE (closed_at IS NULL OR closed_at > now() - interval '1 day') AND pool = $1 AND whereabouts @> $2;
