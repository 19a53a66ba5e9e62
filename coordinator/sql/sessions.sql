-- name: add
WITH expired AS (DELETE FROM sessions WHERE expires_at < now())
INSERT INTO sessions (hash, kind, credential, expires_at) VALUES ($1, $2, $3, now() + $4 * interval '1 second');

-- name: find
SELECT credential FROM sessions WHERE hash = $1 AND kind = 'session' AND expires_at > now();

-- name: take
DELETE FROM sessions WHERE hash = $1 AND kind = $2 AND expires_at > now() RETURNING credential;
