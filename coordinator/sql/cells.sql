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
-- Passes are carried over, as is whatever the plan settled without a device. The rest are queued again.
INSERT INTO cells (run, queue, op, dtype, arch, optional, status, result, ran_on, attempts, origin, revision, estimate)
SELECT $1, queue, op, dtype, arch, optional,
       CASE WHEN carried THEN status ELSE 'queued' END, CASE WHEN carried THEN result END,
       CASE WHEN carried THEN ran_on END, CASE WHEN carried THEN attempts ELSE 0 END,
       CASE WHEN carried THEN coalesce(origin, id) END, $2, estimate
FROM cells, LATERAL (SELECT status IN ('passed', 'xfailed')
                         OR (attempts = 0 AND status IN ('unsupported', 'not_tested', 'error')) AS carried) AS choice
WHERE run = $3 AND part = 0
ORDER BY id
RETURNING status;

-- name: waiting
-- From the queues in $2, by their rank, and the longest first.
SELECT cells.id, estimate, faults, queue
FROM cells JOIN json_to_recordset($2) AS wanted (number integer, rank integer) ON queue = number
WHERE run = $1 AND status = 'queued' AND NOT leased
ORDER BY rank, estimate DESC, cells.id
LIMIT 512;

-- name: start
UPDATE cells SET status = 'running', attempts = attempts + 1, ran_on = $3, revision = $2 WHERE id = $1;

-- name: requeue
UPDATE cells SET status = 'queued', leased = false, ran_on = NULL, faults = $3, revision = $2 WHERE id = $1;

-- name: settle
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, leased = false, revision = $2 WHERE id = $1;

-- name: settle_queue
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, revision = $2
WHERE run = $1 AND queue = $4 AND status = 'queued' AND NOT leased RETURNING part;

-- name: settle_rest
UPDATE cells SET status = $3::jsonb ->> 'status', result = $3, leased = false, revision = $2
WHERE run = $1 AND result IS NULL AND NOT is_split RETURNING part;

-- name: excuse_regressions
UPDATE cells SET result = jsonb_set(result, '{excuse}', to_jsonb($3::text)), revision = $2
WHERE run = $1 AND result @> '{"regressed": true}';

-- name: record_duration
INSERT INTO durations (project, op, dtype, arch, seconds) SELECT $2, op, dtype, arch, $3 FROM cells WHERE id = $1
ON CONFLICT (project, op, dtype, arch) DO UPDATE SET seconds = (durations.seconds + excluded.seconds) / 2;

-- name: record_failed_case
INSERT INTO failed_cases (project, op, dtype, case_id) SELECT $2, op, dtype, $3 FROM cells WHERE id = $1
ON CONFLICT (project, op, dtype, case_id) DO UPDATE SET failed_at = excluded.failed_at;

-- name: changed
-- $3 narrows them to one cell.
SELECT id, op, dtype, arch, optional, attempts, status, result, ran_on, coalesce(spec ->> 'line', '0') AS line,
       jsonb_typeof(spec -> 'suite') IS NOT DISTINCT FROM 'object' AS is_suite
FROM cells JOIN run_ops ON (run_ops.run, name) = (cells.run, op)
WHERE cells.run = $1 AND part = 0 AND revision > $2 AND ($3::bigint IS NULL OR id = $3) ORDER BY id;
