SELECT left(repository, 500), count(*) FILTER (WHERE kind = 'task'), count(*) FILTER (WHERE kind = 'learning'),
    count(*) FILTER (WHERE kind = 'tool'), max(time_ms)
FROM backstory.items
WHERE member = $1 AND origin = $2::uuid AND body IS NOT NULL
GROUP BY repository
ORDER BY 5 DESC
LIMIT 500
