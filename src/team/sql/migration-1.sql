-- One machine of one member.
CREATE TABLE backstory.origins (
    member text NOT NULL DEFAULT session_user,
    id uuid NOT NULL,
    -- Of its latest change.
    revision bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (member, id)
);

-- A withdrawn item stays without its content, so that colleagues learn of the withdrawal.
CREATE TABLE backstory.items (
    member text NOT NULL DEFAULT session_user,
    origin uuid NOT NULL,
    id text NOT NULL CHECK (id ~ '^[0-9a-f]{12}$'),
    revision bigint NOT NULL,
    -- Counts the changes of this item.
    edition integer NOT NULL,
    -- Colleagues erase the editions before this one from their logs.
    first_kept integer NOT NULL,
    kind text CHECK (kind IN ('task', 'learning', 'tool')),
    repository text CHECK (octet_length(repository) <= 500),
    time_ms bigint,
    digest bigint,
    body text CHECK (octet_length(body) <= 524288),
    PRIMARY KEY (member, origin, id),
    UNIQUE (member, origin, revision),
    FOREIGN KEY (member, origin) REFERENCES backstory.origins ON DELETE CASCADE,
    CHECK (num_nulls(kind, repository, time_ms, digest, body) IN (0, 5))
);

-- The origin's row stays locked until the commit, so an origin's revisions become visible in order, and a reader's
-- cursor never passes one that is still to come.
CREATE FUNCTION backstory.number_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE backstory.origins SET revision = revision + 1
    WHERE member = NEW.member AND id = NEW.origin
    RETURNING revision INTO NEW.revision;
    NEW.edition := coalesce(OLD.edition, 0) + 1;
    -- A writer retracts the earlier editions by giving any value that is not null.
    NEW.first_kept := CASE
        WHEN NEW.body IS NULL OR NEW.first_kept IS NOT NULL THEN NEW.edition
        ELSE coalesce(OLD.first_kept, 1)
    END;
    RETURN NEW;
END
$$;
REVOKE ALL ON FUNCTION backstory.number_change FROM PUBLIC;

CREATE TRIGGER number_change BEFORE INSERT OR UPDATE ON backstory.items
FOR EACH ROW EXECUTE FUNCTION backstory.number_change();

GRANT USAGE ON SCHEMA backstory TO backstory_member;
GRANT SELECT ON backstory.team, backstory.origins, backstory.items TO backstory_member;
GRANT INSERT (member, id), DELETE ON backstory.origins TO backstory_member;
GRANT INSERT, UPDATE (first_kept, kind, repository, time_ms, digest, body) ON backstory.items TO backstory_member;

-- The policies test the login, which SET ROLE does not change, and they bind the tables' owner too.
ALTER TABLE backstory.origins ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE backstory.items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;

CREATE POLICY members_only ON backstory.origins AS RESTRICTIVE
USING ((SELECT pg_has_role(session_user, 'backstory_member', 'USAGE')));
CREATE POLICY read_all ON backstory.origins FOR SELECT USING (true);
CREATE POLICY write_own ON backstory.origins USING (member = session_user);

CREATE POLICY members_only ON backstory.items AS RESTRICTIVE
USING ((SELECT pg_has_role(session_user, 'backstory_member', 'USAGE')));
CREATE POLICY read_all ON backstory.items FOR SELECT USING (true);
CREATE POLICY write_own ON backstory.items USING (member = session_user);
