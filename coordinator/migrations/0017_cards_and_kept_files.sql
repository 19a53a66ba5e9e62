-- The default retention counts a run's age from here, if that is later than its end. What was stored while the default
-- was "for ever" does not age.
ALTER TABLE runs ADD COLUMN files_age_from timestamptz DEFAULT 'infinity';
ALTER TABLE runs ALTER files_age_from DROP DEFAULT;

-- An AMD card's uuid spells its serial number in hex digits. Those without one all had the same, and now go by their
-- PCI address.
CREATE FUNCTION lacks_serial(device text, uuid text) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
  SELECT $1 LIKE 'hip:%' AND $2 LIKE 'GPU-%' AND replace(substr($2, 5), '-', '') !~ '^(3[0-9]|[46][1-6]){16}$'
$$;

-- As key_of() in store/quarantines.cpp has it for a card with a uuid.
CREATE FUNCTION key_of_card(pool text, card jsonb) RETURNS text IMMUTABLE LANGUAGE sql AS $$
  SELECT concat_ws(E'\n', $1, CASE
    WHEN NOT $2 @> '{"ephemeral": true}' THEN 'agent ' || ($2 ->> 'agent')
    WHEN $2 ->> 'host' = '' OR $2 ->> 'device' LIKE 'cuda:%' OR ($2 ->> 'device' LIKE 'hip:%' AND $2 ->> 'uuid' LIKE 'GPU-%')
      THEN NULL
    ELSE 'host ' || ($2 ->> 'host') END, $2 ->> 'uuid')
$$;

-- A quarantine held for all cards that shared its key, and is narrowed only as far as its own card is known. Its PCI
-- address is not: an ordinal passes to the next card when one drops off the bus. Nor is its host, if that was named
-- as its agent was, like a pod.
CREATE TEMPORARY TABLE rekeyed ON COMMIT DROP AS
SELECT id, released_at, card_key AS old_key, known AS card, key_of_card(pool, known) AS card_key
FROM quarantines, LATERAL (
  SELECT card || CASE WHEN lacks_serial(card ->> 'device', card ->> 'uuid') THEN '{"uuid": "PCI-"}'::jsonb ELSE '{}' END
              || CASE WHEN card @> '{"ephemeral": true}' AND card -> 'host' = card -> 'agent' THEN '{"host": ""}'::jsonb ELSE '{}' END
         AS known) AS identified
WHERE lacks_serial(card ->> 'device', card ->> 'uuid') OR (card ->> 'device' LIKE 'ze:%' AND card ->> 'uuid' <> '');

UPDATE quarantines SET card = rekeyed.card, card_key = rekeyed.card_key FROM rekeyed WHERE quarantines.id = rekeyed.id;

-- What such a quarantine has tainted stays so, since a shard does not record its host or its card's address either.
UPDATE shards SET card = rekeyed.card_key FROM rekeyed
WHERE shards.card = old_key AND old_key <> card_key AND released_at IS NULL;

-- The other shards, and the devices themselves, take the ids that their agents will enrol with.
CREATE TEMPORARY TABLE renamed ON COMMIT DROP AS
SELECT agents.id AS agent, position, device, uuid,
       key_of_card(pool, jsonb_build_object('agent', name, 'device', device ->> 'id', 'uuid', uuid,
                                            'host', coalesce(profile ->> 'host', ''), 'ephemeral', profile -> 'ephemeral')) AS card_key
FROM agents, jsonb_array_elements(profile -> 'devices') WITH ORDINALITY AS listed (device, position),
     coalesce(CASE WHEN lacks_serial(device ->> 'id', device ->> 'uuid') THEN 'PCI-' || (device ->> 'pci') END,
              device ->> 'uuid') AS uuid;

UPDATE shards SET card = card_key FROM renamed
WHERE (shards.agent, shards.device) = (renamed.agent, renamed.device ->> 'id') AND shards.device ~ '^(hip|ze):'
  AND uuid <> '' AND card <> card_key AND card LIKE E'%\n' || (renamed.device ->> 'uuid')
  AND card NOT IN (SELECT card_key FROM quarantines WHERE released_at IS NULL);

UPDATE agents SET profile = jsonb_set(profile, '{devices}', (
  SELECT jsonb_agg(device || jsonb_build_object('uuid', uuid) ORDER BY position) FROM renamed WHERE agent = agents.id))
WHERE id IN (SELECT agent FROM renamed WHERE uuid <> device ->> 'uuid');

DROP FUNCTION lacks_serial, key_of_card;
