-- name: seconds_until
SELECT extract(epoch FROM time - clock_timestamp()) AS seconds FROM github_times WHERE name = $1;

-- name: set_time
INSERT INTO github_times (name, time) VALUES ($1, clock_timestamp() + $2 * interval '1 second')
ON CONFLICT (name) DO UPDATE SET time = excluded.time;

-- name: save_repository
INSERT INTO github_repositories (id, facts) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET facts = excluded.facts;

-- name: repositories
SELECT facts FROM github_repositories ORDER BY id;

-- name: consent
INSERT INTO github_consents (repository, pull, commit, kind, login) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: accept
INSERT INTO github_consents (repository, pull, commit, kind, login, accepted) VALUES ($1, $2, $3, 'accept', $4, $5)
ON CONFLICT (repository, pull, commit, kind) DO UPDATE SET login = $4, accepted = $5, given_at = now();

-- name: find_consent
SELECT login, accepted FROM github_consents WHERE (repository, pull, commit, kind) = ($1, $2, $3, $4);

-- name: claim_command
INSERT INTO github_commands (comment) VALUES ($1) ON CONFLICT DO NOTHING RETURNING comment;

-- name: known_blobs
SELECT object, digest FROM git_blobs WHERE object IN (SELECT json_array_elements_text($1));

-- name: add_blob
INSERT INTO git_blobs (object, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING;
