-- Runs before the migrations, every time, in their transaction.

-- Two people may run `team create` at once.
SELECT pg_advisory_xact_lock(hashtext('backstory'));

DO $$
BEGIN
    IF to_regrole('backstory_member') IS NULL THEN
        CREATE ROLE backstory_member NOLOGIN;
    END IF;
    IF NOT pg_has_role(session_user, 'backstory_member', 'USAGE') THEN
        EXECUTE format('GRANT backstory_member TO %I', session_user);
    END IF;
    IF to_regnamespace('backstory') IS NULL THEN
        CREATE SCHEMA backstory;
    END IF;
    IF to_regclass('backstory.team') IS NULL THEN
        CREATE TABLE backstory.team (id uuid NOT NULL, version integer NOT NULL);
        INSERT INTO backstory.team VALUES (gen_random_uuid(), 0);
    END IF;
END
$$;
