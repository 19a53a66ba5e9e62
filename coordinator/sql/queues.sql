-- name: add
INSERT INTO queues (run, number, demand)
SELECT $1, position - 1, demand FROM jsonb_array_elements($2) WITH ORDINALITY AS listed (demand, position);

-- name: copy
INSERT INTO queues (run, number, demand) SELECT $1, number, demand FROM queues WHERE run = $2;

-- name: waiting
-- Queues that have cells which no device holds. $1 narrows them to a pool, and $2 to a run.
SELECT runs.id AS run, runs.pool, runs.parallel_jobs, runs.no_agent_timeout, queues.number, queues.demand,
       waiting.cells, waiting.seconds, extract(epoch FROM now() - queues.unserved_since) AS unserved_for,
       (SELECT count(*) FROM shards WHERE run = runs.id AND closed_at IS NULL) AS open_shards,
       NOT EXISTS (SELECT 1 FROM cells WHERE run = runs.id AND result IS NULL AND NOT optional) AS only_optional_left
FROM runs
JOIN queues ON queues.run = runs.id
JOIN LATERAL (SELECT count(*) AS cells, sum(estimate) AS seconds FROM cells
              WHERE run = runs.id AND queue = queues.number AND status = 'queued' AND NOT leased) AS waiting
  ON waiting.cells > 0
WHERE runs.finished_at IS NULL AND ($1::text IS NULL OR runs.pool = $1) AND ($2::bigint IS NULL OR runs.id = $2)
ORDER BY runs.id, queues.number;

-- name: mark_served
UPDATE queues SET unserved_since = CASE WHEN NOT $3 THEN coalesce(unserved_since, now()) END
WHERE run = $1 AND number = $2;

-- name: note_first_lease
-- For the queues of the cells in $2.
UPDATE queues SET served_at = clock_timestamp()
FROM runs
WHERE runs.id = $1 AND run = $1 AND served_at IS NULL
  AND number IN (SELECT queue FROM cells WHERE id IN (SELECT json_array_elements_text($2)::bigint))
RETURNING demand ->> 'target' AS arch, extract(epoch FROM served_at - created_at) AS seconds;
