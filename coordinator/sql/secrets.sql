-- name: set
INSERT INTO secrets (project, name, sealed, key_id, set_by) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (project, name) DO UPDATE SET sealed = $3, key_id = $4, set_by = $5, set_at = now();

-- name: under_other_key
SELECT count(*) AS secrets FROM secrets WHERE key_id <> $1;

-- name: list
SELECT json_build_object(
  'project', $1::text,
  'repository', (SELECT repository FROM project_repositories WHERE project = $1),
  'secrets', coalesce(json_agg(json_build_object(
    'name', name, 'set_by', set_by, 'set_at', to_char(set_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))
    ORDER BY name), '[]')) AS document
FROM secrets WHERE project = $1;

-- name: delete
DELETE FROM secrets WHERE (project, name) = ($1, $2) RETURNING name;

-- name: sealed
SELECT name, sealed FROM secrets WHERE project = $1 AND name = ANY (ARRAY(SELECT jsonb_array_elements_text($2)));

-- name: link_repository
-- Only $3 takes the project from another repository.
INSERT INTO project_repositories (project, repository) VALUES ($1, lower($2))
ON CONFLICT (project) DO UPDATE SET repository = excluded.repository WHERE $3;

-- name: is_linked
SELECT 1 FROM project_repositories WHERE (project, repository) = ($1, lower($2));
