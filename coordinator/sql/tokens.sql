-- name: create
INSERT INTO tokens (name, role, hash) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id;

-- name: find
SELECT name, role FROM tokens WHERE hash = $1 AND revoked_at IS NULL;

-- name: list
SELECT name, role FROM tokens WHERE revoked_at IS NULL ORDER BY name;

-- name: revoke
UPDATE tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING id;
