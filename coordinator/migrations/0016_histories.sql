-- The names of all ops in its config, whichever of them it ran. Null for a rerun, and for runs from before this column.
ALTER TABLE runs ADD COLUMN declared_ops jsonb;

-- Whether a run's source may be of that repository. An empty name is an unknown one, and fits all.
CREATE FUNCTION is_from(jsonb, text) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
  SELECT coalesce($2, '') = '' OR lower(coalesce($1 ->> 'repository', '')) IN ('', lower($2))
$$;

-- Whether a rerun keeps a cell's result: a pass, but for a quarantined card's, or what the plan settled without a device.
CREATE FUNCTION is_carried(status text, attempts integer, origin bigint) RETURNS boolean STABLE LANGUAGE sql AS $$
  SELECT ($1 IN ('passed', 'xfailed') AND NOT is_tainted($3)) OR ($2 = 0 AND $1 IN ('unsupported', 'not_tested', 'error'))
$$;

-- The branch whose history a run is held against: the one that it is to be merged into, or else its own.
CREATE FUNCTION branch_behind(bigint) RETURNS text STABLE LANGUAGE sql AS $$
  SELECT coalesce((SELECT nullif(spec ->> 'base_branch', '') FROM github_jobs WHERE run = $1 ORDER BY id DESC LIMIT 1),
                  source ->> 'branch', '')
  FROM runs WHERE id = $1
$$;
