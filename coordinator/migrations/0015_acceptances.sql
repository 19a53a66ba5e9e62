-- What has regressed in a run: each slower benchmark with its change, and under no name, a worst error that has grown.
CREATE FUNCTION regressions_of(bigint) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT coalesce(jsonb_agg(jsonb_build_object('op', op, 'dtype', dtype, 'arch', arch, 'benchmark', found.name,
                                               'size', found.size)), '[]')
  FROM cells, LATERAL (
    SELECT timed -> 'name' AS name, timed -> 'change' AS size
    FROM jsonb_path_query(result, '$.benchmarks[*] ? (@.verdict == "slower")') AS timed
    UNION ALL SELECT NULL, result -> 'worst_error' WHERE result @> '{"accuracy": {"regressed": true}}') AS found
  WHERE run = $1 AND part = 0 AND result @> '{"regressed": true}'
$$;

-- An acceptance covers the regressions that there were when it was given.
ALTER TABLE runs ADD COLUMN accepted jsonb NOT NULL DEFAULT '[]';
UPDATE runs SET accepted = regressions_of(id) WHERE accepted_by <> '';

ALTER TABLE github_consents ADD COLUMN accepted jsonb NOT NULL DEFAULT '[]';
UPDATE github_consents AS consent SET accepted = (
  SELECT coalesce(jsonb_agg(DISTINCT regression), '[]')
  FROM github_jobs AS job, jsonb_array_elements(regressions_of(job.run)) AS regression
  WHERE job.repository = consent.repository AND job.scope = 'pull_request ' || consent.pull
    AND job.spec ->> 'commit' = consent.commit)
WHERE kind = 'accept';
