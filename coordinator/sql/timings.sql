-- name: add
INSERT INTO timings (cell, side, name, median, facts, samples) VALUES ($1, $2, $3, $4, $5, $6);

-- name: of_run
SELECT op, dtype, arch, facts, samples
FROM cells JOIN timings ON timings.cell = coalesce(cells.origin, cells.id)
WHERE run = $1 AND side = $2
ORDER BY cells.id, name;

-- name: history
-- The latest $6 runs of each series. $2 to $5 narrow the series to a branch, an op, a dtype and a benchmark.
SELECT * FROM (
  SELECT op, dtype, name, facts #>> '{platform,product}' AS product, history_branch AS branch,
         source ->> 'commit' AS commit, runs.id AS run, median, facts,
         row_number() OVER (PARTITION BY op, dtype, name, facts #>> '{platform,product}', history_branch
                            ORDER BY (source -> 'committed_at')::bigint DESC, cells.id DESC) AS age
  FROM runs JOIN cells ON cells.run = runs.id JOIN timings ON timings.cell = cells.id
  WHERE project = $1 AND history_branch IS NOT NULL AND side = 'head'
    AND ($2::text IS NULL OR history_branch = $2) AND ($3::text IS NULL OR op = $3)
    AND ($4::text IS NULL OR dtype = $4) AND ($5::text IS NULL OR name = $5)) AS ranked
WHERE age <= $6
ORDER BY op, dtype, name, product, branch, age DESC
LIMIT $7;
