UPDATE backstory.items SET (kind, repository, time_ms, digest, body) = (NULL, NULL, NULL, NULL, NULL)
WHERE member = $1 AND origin = $2::uuid AND id = ANY ($3) AND body IS NOT NULL
