-- name: add
-- A cell that has never run is expected to take as long as its op has elsewhere.
INSERT INTO cells (run, queue, op, dtype, arch, optional, status, result, revision, estimate)
SELECT $1, queue, op, dtype, arch, optional, status, result, $2,
       coalesce((SELECT seconds FROM durations AS d
                 WHERE (d.project, d.op, d.dtype, d.arch) = ($3, planned.op, planned.dtype, planned.arch)),
                (SELECT avg(seconds) FROM durations AS d WHERE (d.project, d.op) = ($3, planned.op)),
                $4)
FROM ROWS FROM (jsonb_to_recordset($5) AS (queue integer, op text, dtype text, arch text, optional boolean, status text,
                                           result jsonb))
     WITH ORDINALITY AS planned (queue, op, dtype, arch, optional, status, result, position)
ORDER BY position;

-- name: copy
-- Passes are carried over, but for a quarantined card's, as is whatever the plan settled without a device. The rest are queued again.
INSERT INTO cells (run, queue, op, dtype, arch, optional, status, result, ran_on, attempts, origin, revision, estimate)
SELECT $1, coalesce(home_queue, queue), op, dtype, arch, optional,
       CASE WHEN carried THEN status ELSE 'queued' END, CASE WHEN carried THEN result END,
       CASE WHEN carried THEN ran_on END, CASE WHEN carried THEN attempts ELSE 0 END,
       CASE WHEN carried THEN coalesce(origin, id) END, $2, estimate
FROM cells, LATERAL (SELECT is_carried(status, attempts, coalesce(origin, id)) AS carried) AS choice
WHERE run = $3 AND part = 0
ORDER BY id
RETURNING status;

-- name: waiting (prepared)
-- Up to $3 from the queues in $2, the urgent ones first, then by their rank, and the longest first.
SELECT id, estimate, faults, number AS queue
FROM json_to_recordset($2) AS wanted (number integer, rank integer),
LATERAL (SELECT id, estimate, is_urgent, nullif(faults, '[]') AS faults FROM cells
         WHERE run = $1 AND queue = number AND status = 'queued' AND NOT leased
         ORDER BY is_urgent DESC, estimate DESC, id LIMIT $3) AS longest
ORDER BY is_urgent DESC, rank, estimate DESC, id
LIMIT $3;

-- name: holds_suspect
-- Whether agent $1 has a cell that may have taken a device down.
SELECT 1 FROM shards JOIN attempts ON shard = shards.id JOIN cells ON cells.id = cell
WHERE agent = $1 AND closed_at IS NULL AND finished_at IS NULL
  AND (faults @> '[{"harm": "agent"}]' OR faults @> '[{"harm": "device"}]')
LIMIT 1;

-- name: others_that_met_harm
SELECT other.id, other.faults, (other.op, other.arch) = (this.op, this.arch) AS is_of_op
FROM cells AS other, cells AS this
WHERE other.run = $1 AND this.id = $2 AND other.id <> $2 AND other.faults @> '[{"harm": "device"}]' ORDER BY other.id;

-- name: requeue
UPDATE cells SET status = 'queued', leased = false, ran_on = NULL, faults = $3, was_lost = was_lost OR $4, revision = $2
WHERE id = $1;

-- name: demand
SELECT demand FROM cells JOIN queues ON (queues.run, number) = (cells.run, coalesce(home_queue, queue)) WHERE id = $1;

-- name: settle
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, leased = false, revision = $2 WHERE id = $1;

-- name: settle_queue
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, revision = $2
WHERE run = $1 AND queue = $4 AND status = 'queued' AND NOT leased RETURNING part;

-- name: settle_op
-- The cells that wait, of the op and arch of cell $1.
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, revision = $2
WHERE (run, op, arch) = (SELECT run, op, arch FROM cells WHERE id = $1) AND status = 'queued' AND NOT leased AND dispute IS NULL
RETURNING part;

-- name: settle_rest
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, leased = false, revision = $2
WHERE run = $1 AND result IS NULL AND NOT is_split RETURNING part;

-- name: blocking_regressions
SELECT id, result FROM cells WHERE run = $1 AND part = 0 AND result @> '{"regressed": true}' AND coalesce(result ->> 'excuse', '') = '';

-- name: accepted
SELECT coalesce(jsonb_agg(regression), '[]') AS regressions
FROM cells JOIN runs ON runs.id = run, jsonb_array_elements(accepted) AS regression
WHERE cells.id = $1 AND regression @> jsonb_build_object('op', op, 'dtype', dtype, 'arch', arch);

-- name: excuse
UPDATE cells SET result = jsonb_set(result, '{excuse}', to_jsonb($3::text)), revision = $2 WHERE id = $1;

-- name: record_duration
INSERT INTO durations (project, op, dtype, arch, seconds) SELECT $2, op, dtype, arch, $3 FROM cells WHERE id = $1
ON CONFLICT (project, op, dtype, arch) DO UPDATE SET seconds = (durations.seconds + excluded.seconds) / 2;

-- name: record_failed_case
INSERT INTO failed_cases (project, op, dtype, case_id) SELECT $2, op, dtype, $3 FROM cells WHERE id = $1
ON CONFLICT (project, op, dtype, case_id) DO UPDATE SET failed_at = excluded.failed_at;

-- name: open_changed
-- $3 narrows them to one cell.
DECLARE changed_cells NO SCROLL CURSOR FOR
WITH ops AS MATERIALIZED (
  SELECT name, coalesce(spec ->> 'line', '0') AS line, spec ->> 'environment' AS environment, spec -> 'body' ? 'suite' AS is_suite
  FROM (SELECT DISTINCT op FROM cells WHERE run = $1 AND revision > $2 AND ($3::bigint IS NULL OR id = $3)) AS changed,
  LATERAL (SELECT name, spec FROM run_ops WHERE run = $1 AND name = op OFFSET 0) AS found
)
SELECT id, op, dtype, arch, optional, attempts, status, result, ran_on,
       (SELECT jsonb_object_agg(name, line) FROM ops) ->> op AS line,
       coalesce((SELECT jsonb_object_agg(name, environment) FROM ops WHERE environment <> '') ->> op, '') AS environment,
       coalesce((SELECT jsonb_object_agg(name, true) FROM ops WHERE is_suite) ? op, false) AS is_suite
FROM cells WHERE run = $1 AND part = 0 AND revision > $2 AND ($3::bigint IS NULL OR id = $3) ORDER BY id;

-- name: fetch_changed
FETCH 2000 FROM changed_cells;

-- name: close_changed
CLOSE changed_cells;

-- name: groups
SELECT op, status, optional, coalesce(result ->> 'excuse', '') <> '' AS is_excused,
       result @> '{"regressed": true}' AS regressed, count(*) AS cells
FROM cells WHERE run = $1 AND part = 0 GROUP BY 1, 2, 3, 4, 5 ORDER BY min(id);
