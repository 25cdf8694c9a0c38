-- The changes of the origin ($1, $2) after revision $3: up to 2,000 rows or 16 MB. A body of more than $4 bytes is not sent.
SELECT id, revision, edition, first_kept, repository, time_ms, size, CASE WHEN size <= $4 THEN body END
FROM (
    SELECT left(id, 64) AS id, revision, edition, first_kept, left(repository, 1000) AS repository, time_ms, body,
        octet_length(body) AS size,
        sum(least(coalesce(octet_length(body), 0), $4)) OVER (ORDER BY revision) AS size_so_far
    FROM backstory.items
    WHERE member = $1 AND origin = $2::uuid AND revision > $3
    ORDER BY revision
    LIMIT 2000
) AS page
WHERE size_so_far <= 16777216
ORDER BY revision
