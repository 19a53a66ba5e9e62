-- name: announce
SELECT pg_notify('gpufleet', $1);
