-- name: add
INSERT INTO queues (run, number, demand, is_blocked)
SELECT $1, position - 1, demand, demand -> 'needs' <> '[]' FROM jsonb_array_elements($2) WITH ORDINALITY AS listed (demand, position);

-- name: copy
INSERT INTO queues (run, number, demand, is_blocked)
SELECT $1, number, demand, coalesce(demand -> 'needs' <> '[]', false) FROM queues WHERE run = $2;

-- name: waiting
-- Queues that have cells which no device holds.
SELECT * FROM waiting_queues ORDER BY run, number;

-- name: waiting_in_run (prepared)
SELECT run, pool, parallel_jobs, no_agent_timeout, number, demand, cells, seconds, unserved_for, open_shards, priority,
       project, owner, pace, snapshot
FROM waiting_queues WHERE run = $1 ORDER BY number;

-- name: has_required_left
SELECT 1 FROM cells WHERE run = $1 AND result IS NULL AND NOT optional LIMIT 1;

-- name: usage
SELECT priority, coalesce(nullif(source ->> 'repository', ''), project) AS project,
       coalesce(nullif(owner, ''), submitted_by) AS owner, demand ->> 'target' AS target,
       sum(faded(used_seconds, used_at)) AS seconds
FROM runs JOIN queues ON run = runs.id
WHERE (finished_at IS NULL OR finished_at > now() - interval '1 hour') AND used_seconds > 0 AND pool = $1
GROUP BY 1, 2, 3, 4;

-- name: mark_served
UPDATE queues SET unserved_since = CASE WHEN NOT $3 THEN coalesce(unserved_since, now()) END
WHERE run = $1 AND number = $2;

-- name: charge (prepared)
-- Says how long the queue waited, if this is its first shard.
UPDATE queues
SET used_seconds = faded(used_seconds, used_at) + $3, used_at = now(), served_at = coalesce(served_at, statement_timestamp())
WHERE run = $1 AND number = $2
RETURNING CASE WHEN served_at = statement_timestamp()
               THEN extract(epoch FROM served_at - (SELECT created_at FROM runs WHERE id = $1)) END AS waited;
