-- name: record
-- Not of a single case, whose id may have been edited, of some tests alone, or of an op whose code lies outside the snapshot.
INSERT INTO wrong_results (cell, snapshot)
SELECT cells.id, snapshot FROM cells JOIN runs ON runs.id = cells.run JOIN run_ops ON (run_ops.run, name) = (cells.run, op)
WHERE cells.id = $1 AND coalesce(settings ->> 'only_case', '') = '' AND NOT spec @> '{"external": true}'
  AND coalesce(settings -> 'only_tests', '[]') = '[]'
ON CONFLICT (cell) DO UPDATE SET found_at = excluded.found_at;

-- name: recall
-- The first of what cell $1 has just run on the arch $2, from a card that has not been quarantined since, nor given
-- artifacts by one that is. On its own agent $3, a result that was built with other software than $4 is none of them.
WITH subjects AS NOT MATERIALIZED (
  SELECT cells.id, cells.run, queue, snapshot, op, dtype, cells.status, result, ran_on, base_code ->> 'snapshot' AS base,
         coalesce(settings ->> 'only_case', '') AS only_case, coalesce(settings -> 'only_tests', '[]') AS only_tests,
         jsonb_build_array(project, trusted, spec - 'line' - 'dtypes', settings -> 'directory',
                           settings -> 'python_path', settings -> 'build_command', settings -> 'build_variables') AS code
  FROM cells JOIN runs ON runs.id = cells.run JOIN run_ops ON (run_ops.run, name) = (cells.run, op)
)
SELECT earlier.run, earlier.result, earlier.ran_on, earlier.base IS NOT DISTINCT FROM this.base AS has_same_base
FROM subjects AS this
JOIN wrong_results AS wrong ON wrong.snapshot = this.snapshot
JOIN subjects AS earlier ON earlier.id = wrong.cell
WHERE this.id = $1 AND (earlier.op, earlier.dtype, earlier.code) = (this.op, this.dtype, this.code)
  AND this.only_tests = '[]' AND earlier.status = 'failed' AND earlier.ran_on ->> 'arch' = $2
  AND (earlier.ran_on ->> 'agent' <> $3 OR $4 = '' OR coalesce(earlier.result ->> 'built_with', '') IN ('', $4))
  AND this.only_case IN ('', earlier.result #>> '{failure,case_id}', earlier.result #>> '{failure,smallest_case}')
  AND NOT EXISTS (SELECT FROM attempts JOIN shards ON shards.id = shard JOIN quarantines ON card_key = shards.card
                  WHERE whole = earlier.id AND outcome = 'reported' AND coalesce(released_at, 'infinity') > found_at)
  AND NOT EXISTS (SELECT FROM queues JOIN cells AS needed ON needed.run = queues.run AND demand -> 'needs' ? needed.op
                  JOIN run_ops ON (run_ops.run, name) = (needed.run, needed.op)
                  WHERE (queues.run, number) = (earlier.run, earlier.queue) AND spec #> '{body,suite,artifacts}' <> '[]'
                    AND is_tainted(coalesce(origin, needed.id)))
ORDER BY earlier.id LIMIT 1;
