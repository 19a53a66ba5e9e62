-- name: add
INSERT INTO timings (cell, side, name, median, facts, samples) VALUES ($1, $2, $3, $4, $5, $6);

-- name: file
SELECT file_timings($1, $1);

-- name: of_run
-- $3 narrows them to a cell.
SELECT op, dtype, arch, facts, samples
FROM cells JOIN timings ON timings.cell = coalesce(cells.origin, cells.id)
WHERE run = $1 AND side = $2 AND ($3::bigint IS NULL OR cells.id = $3)
ORDER BY cells.id, name;

-- name: history
-- The latest $6 runs of each series, but for its last $8.
-- $2 to $5 narrow the series to a branch, an op, a dtype and a benchmark, and $9 their runs to a repository.
SELECT series.op, series.dtype, series.name, product, branch, source ->> 'commit' AS commit, runs.id AS run, median, facts,
       cell, latest.committed_at
FROM series,
LATERAL (SELECT cell, committed_at, median, facts FROM timings
         WHERE series = key
           AND ($9::text IS NULL OR (SELECT is_from(source, $9) FROM cells JOIN runs ON runs.id = run WHERE cells.id = cell))
         ORDER BY committed_at DESC, cell DESC LIMIT $6 OFFSET $8) AS latest
JOIN cells ON cells.id = cell JOIN runs ON runs.id = cells.run
WHERE series.project = $1 AND ($2::text IS NULL OR branch = $2) AND ($3::text IS NULL OR series.op = $3)
  AND ($4::text IS NULL OR series.dtype = $4) AND ($5::text IS NULL OR series.name = $5)
ORDER BY series.op, series.dtype, series.name, product, branch, latest.committed_at, source -> 'rank' NULLS FIRST, cell
LIMIT $7;

-- name: names
SELECT json_build_object('benchmarks', coalesce(json_agg(names), '[]')) AS document
FROM (SELECT DISTINCT op, dtype, name AS benchmark FROM series WHERE project = $1 AND branch = $2 ORDER BY 1, 2, 3) AS names;
