-- All that an idle sync asks.
SELECT team.id::text, team.version, session_user::text, pg_has_role(session_user, 'backstory_member', 'USAGE'),
    origins.member, origins.id::text, origins.revision
FROM backstory.team LEFT JOIN backstory.origins ON true
