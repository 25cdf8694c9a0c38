SELECT id, digest FROM backstory.items WHERE member = $1 AND origin = $2::uuid AND body IS NOT NULL
