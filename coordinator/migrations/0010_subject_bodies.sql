-- 0 for an agent whose coordinator did not record it.
CREATE FUNCTION protocol_of(profile jsonb) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT coalesce((profile -> 'protocol')::integer, 0)
$$;

-- Such agents would misread the specs below. The check keeps a coordinator that still runs from giving them work.
ALTER TABLE agents ADD CHECK (session_hash IS NULL OR protocol_of(profile) > 0 OR pause <> '') NOT VALID;
UPDATE agents SET pause = 'its protocol is too old; upgrade it' WHERE session_hash IS NOT NULL;

-- An op's spec has a body of its own kind, and keeps its cases and its reference together.
CREATE FUNCTION members_of_spec(spec jsonb, VARIADIC names text[]) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(spec) WHERE key = ANY (names)
$$;

CREATE FUNCTION regrouped_spec(spec jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE STRICT AS $$
  SELECT members_of_spec(spec, 'name', 'family', 'external', 'environment', 'variables', 'dtypes', 'line',
                      'expected_failures', 'benchmark')
    || jsonb_build_object(
      'space', members_of_spec(spec, 'inputs', 'scalars', 'dims', 'make_inputs', 'cases', 'seed', 'values', 'layouts', 'huge'),
      'reference', jsonb_strip_nulls(jsonb_build_object('entry', spec -> 'reference', 'framework', spec -> 'reference_framework',
                                                        'dtype', spec -> 'reference_dtype', 'on_gpu', spec -> 'reference_on_gpu')),
      'checks', coalesce(spec -> 'checks', '{}') || members_of_spec(spec, 'gradients'),
      'body', CASE
        WHEN spec ->> 'suite' IS NOT NULL THEN members_of_spec(spec, 'suite')
        WHEN spec ->> 'kernel' IS NOT NULL THEN members_of_spec(spec, 'kernel')
        WHEN spec ->> 'implementation' IS NULL THEN '{"nothing": {}}'
        WHEN spec #>> '{implementation,kind}' = 'script'
          THEN jsonb_build_object('script', jsonb_build_object('entry', spec -> 'implementation'))
        ELSE jsonb_build_object('callable', jsonb_build_object('entry', spec -> 'implementation')
                                            || members_of_spec(spec, 'frameworks', 'twins'))
      END)
$$;

UPDATE run_ops SET spec = regrouped_spec(spec), base_spec = regrouped_spec(base_spec);
-- Nor may such a coordinator store more of the old form.
ALTER TABLE run_ops ADD CHECK (spec ? 'body');

DROP FUNCTION regrouped_spec, members_of_spec;
