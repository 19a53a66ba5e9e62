-- name: create
INSERT INTO tokens (name, role, hash, pool, project, agent, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, now() + $7 * interval '1 day') ON CONFLICT DO NOTHING RETURNING id;

-- name: find (prepared)
SELECT name, role, pool, project, agent FROM tokens
WHERE hash = $1 AND revoked_at IS NULL AND coalesce(expires_at > now(), true);

-- name: expired
SELECT to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day FROM tokens
WHERE hash = $1 AND revoked_at IS NULL AND expires_at <= now();

-- name: list
SELECT name, role, pool, project, agent, to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS expires_on
FROM tokens WHERE revoked_at IS NULL ORDER BY name;

-- name: revoke
UPDATE tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING id;

-- name: of_agent
SELECT hash FROM tokens WHERE pool = $1 AND agent = $2 AND agent <> '' AND revoked_at IS NULL;

-- name: claims_on_name
SELECT 1 FROM agents WHERE (pool, name) = ($1, $2)
UNION SELECT 1 FROM tokens WHERE (pool, agent) = ($1, $2) AND agent <> '' AND revoked_at IS NULL
UNION SELECT 1 FROM invitations WHERE (pool, agent) = ($1, $2) AND redeemed_for IS NULL AND expires_at > now();

-- name: revoke_agent
WITH withdrawn AS (DELETE FROM invitations WHERE pool = $1 AND agent = $2 AND redeemed_for IS NULL)
UPDATE tokens SET revoked_at = now() WHERE pool = $1 AND agent = $2 AND agent <> '' AND revoked_at IS NULL;

-- name: invite
INSERT INTO invitations (hash, pool, agent, invited_by, expires_at) VALUES ($1, $2, $3, $4, now() + $5 * interval '1 hour');

-- name: lock_invitation
SELECT pool, agent, invited_by, redeemed_for, expires_at < now() AS has_expired FROM invitations WHERE hash = $1 FOR UPDATE;

-- name: open_invitations
SELECT hash, pool, agent, invited_by, to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS expiry
FROM invitations WHERE redeemed_for IS NULL AND expires_at > now() AND ($1::text IS NULL OR pool = $1)
ORDER BY expires_at, hash;

-- name: lock_invitation_by_id
SELECT hash, pool, agent, redeemed_for FROM invitations WHERE starts_with(hash, $1) FOR UPDATE;

-- name: delete_invitation
DELETE FROM invitations WHERE hash = $1;

-- name: redeem
UPDATE invitations SET redeemed_for = $2, agent = $3 WHERE hash = $1;
