-- name: archs
-- What is queued for each selector that the unfinished runs, or those of the last day, ask for.
SELECT demand ->> 'target' AS arch, sum(waiting_cells) AS cells,
       coalesce(extract(epoch FROM now() - min(created_at) FILTER (WHERE waiting_cells > 0)), 0) AS oldest_wait
FROM runs JOIN queues ON queues.run = runs.id
WHERE (finished_at IS NULL OR created_at > now() - interval '1 day') AND (waiting_cells > 0 OR demand ->> 'witness' IS NULL)
GROUP BY 1 ORDER BY 1;

-- name: demand
-- What those runs ask of each pool and selector. Cells that wait for another stage do not wait for a device.
SELECT pool, demand ->> 'target' AS arch, coalesce(sum(waiting_cells) FILTER (WHERE waits), 0) AS cells,
       coalesce(sum(waiting_seconds) FILTER (WHERE waits), 0) AS seconds,
       coalesce(extract(epoch FROM now() - min(created_at) FILTER (WHERE waits)), 0) AS oldest_wait,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY waited) AS median_wait,
       percentile_disc(0.95) WITHIN GROUP (ORDER BY waited) AS p95_wait,
       count(DISTINCT runs.id) FILTER (WHERE unserved_since IS NOT NULL AND served_at IS NULL) AS unserved
FROM runs JOIN queues ON queues.run = runs.id,
extract(epoch FROM served_at - created_at) AS waited,
LATERAL (SELECT waiting_cells > 0 AND NOT is_blocked AS waits) AS state
WHERE (finished_at IS NULL OR created_at > now() - interval '1 day') AND (waiting_cells > 0 OR demand ->> 'witness' IS NULL)
GROUP BY 1, 2 ORDER BY 1, 2;

-- name: unfinished
WITH counted AS (
  SELECT run, queue AS number, count(*) AS cells FROM cells WHERE result IS NULL AND NOT is_split GROUP BY run, queue
)
SELECT pool, demand ->> 'target' AS arch, sum(counted.cells) AS cells
FROM counted JOIN queues USING (run, number) JOIN runs ON runs.id = run GROUP BY 1, 2;

-- name: devices
-- The share of the last day for which each held a shard. A shard counts from where those before it ended.
SELECT coalesce(json_agg(used), '[]') AS devices FROM (
  SELECT pool, name AS agent, device,
         sum(greatest(extract(epoch FROM ended - greatest(granted_at, covered, now() - interval '1 day')), 0)) / 86400 AS busy
  FROM (SELECT agent, device, granted_at, coalesce(closed_at, now()) AS ended,
               max(coalesce(closed_at, now())) OVER (PARTITION BY agent, device ORDER BY id
                                                     ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
        FROM shards WHERE closed_at IS NULL OR closed_at > now() - interval '1 day') AS held
  JOIN agents ON agents.id = held.agent
  GROUP BY pool, name, device) AS used;

-- name: backlog
SELECT (SELECT count(*) FROM runs WHERE finished_at IS NULL) AS runs,
       (SELECT coalesce(extract(epoch FROM now() - min(received_at)), 0) FROM github_deliveries WHERE outcome IS NULL)
         AS webhook_lag,
       (SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0) FROM github_outbox WHERE abandoned_at IS NULL)
         AS outbox_lag;

-- name: ping
SELECT 1;
