-- Adds or replaces items of the origin $1. With $2, colleagues erase the editions that are replaced.
INSERT INTO backstory.items (origin, id, kind, repository, time_ms, digest, body)
SELECT $1::uuid, * FROM unnest($3, $4, $5, $6, $7, $8)
ON CONFLICT (member, origin, id) DO UPDATE
SET (kind, repository, time_ms, digest, body) =
        (excluded.kind, excluded.repository, excluded.time_ms, excluded.digest, excluded.body),
    first_kept = CASE WHEN $2 THEN 0 END
