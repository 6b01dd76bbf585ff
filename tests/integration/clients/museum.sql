-- One of most things that a schema can hold, for the tests of catalogs and clients.
CREATE SCHEMA archive;
COMMENT ON SCHEMA archive IS 'what is not on show';
CREATE TYPE wear AS ENUM ('mint', 'worn', 'broken');
CREATE TYPE extent AS (width numeric(6,1), height numeric(6,1), unit text);
COMMENT ON TYPE extent IS 'outer measures';
CREATE DOMAIN code AS varchar(12) DEFAULT 'none' CHECK (VALUE ~ '^[a-z0-9-]+$') NOT NULL;
CREATE SEQUENCE ticket_numbers AS integer START 100 INCREMENT 5 MAXVALUE 100000 CYCLE;

CREATE TABLE halls (
    id serial PRIMARY KEY,
    name varchar(40) NOT NULL UNIQUE,
    floor smallint DEFAULT -1 CHECK (floor BETWEEN -2 AND 5),
    wing char(2) DEFAULT 'N' CHECK (wing IN ('N', 'S')),
    opened date DEFAULT CURRENT_DATE,
    gone int,
    "Open Hours" interval hour to minute DEFAULT '8:00'
);
ALTER TABLE halls DROP COLUMN gone;
COMMENT ON TABLE halls IS 'rooms that visitors may enter';
COMMENT ON COLUMN halls.floor IS 'the ground floor''s is 0';

CREATE TABLE exhibits (
    id bigint GENERATED ALWAYS AS IDENTITY (START 10) PRIMARY KEY,
    hall int REFERENCES halls ON DELETE SET NULL ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED,
    label code,
    title text COLLATE "C" NOT NULL,
    status varchar(10) DEFAULT 'shown' CHECK (status IN ('shown', 'stored', 'lent')),
    state wear DEFAULT 'mint',
    size extent,
    price numeric(10,2) DEFAULT 0 CONSTRAINT fair_price CHECK (price >= 0 AND (price < 1e6 OR state <> 'broken')),
    insured numeric GENERATED ALWAYS AS (price * 1.2 + 100) STORED,
    tags text[] DEFAULT '{}',
    facts jsonb DEFAULT '{"on": true}',
    serial_key uuid DEFAULT gen_random_uuid(),
    added timestamptz(3) NOT NULL DEFAULT now(),
    UNIQUE NULLS NOT DISTINCT (hall, title) INCLUDE (price)
) WITH (fillfactor = 90);
CREATE INDEX ON exhibits (lower(title), added DESC NULLS LAST) WHERE price > 10 AND status <> 'lent';
CREATE INDEX by_prefix ON exhibits (status varchar_pattern_ops, (price + 1)) WITH (fillfactor = 70);
CREATE INDEX by_facts ON exhibits USING gin (facts jsonb_path_ops);
COMMENT ON INDEX by_prefix IS 'for LIKE';
COMMENT ON CONSTRAINT fair_price ON exhibits IS 'no debts';

CREATE TABLE visits (
    day date NOT NULL,
    ticket int NOT NULL DEFAULT nextval('ticket_numbers'),
    hall int REFERENCES halls,
    PRIMARY KEY (day, ticket)
) PARTITION BY RANGE (day);
CREATE TABLE visits_2030 PARTITION OF visits FOR VALUES FROM ('2030-01-01') TO ('2031-01-01');
CREATE TABLE visits_other PARTITION OF visits DEFAULT;
CREATE INDEX ON visits (hall);

CREATE TABLE notes (author text NOT NULL, body text CHECK (length(body) < 500), pinned bool DEFAULT false);
ALTER TABLE notes REPLICA IDENTITY FULL;
ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
CREATE TABLE archive.old_notes (shelved timestamp DEFAULT '2020-02-02 10:00') INHERITS (notes);
CREATE TABLE archive."Loans" ("order" int NOT NULL, exhibit bigint, during daterange);
CREATE UNIQUE INDEX loan_order ON archive."Loans" ("order");
ALTER TABLE archive."Loans" REPLICA IDENTITY USING INDEX loan_order;
ALTER TABLE archive."Loans" ADD FOREIGN KEY (exhibit) REFERENCES exhibits MATCH FULL NOT VALID;

CREATE FUNCTION entry_fee(age int, OUT fee numeric, discount numeric DEFAULT 0.5) IMMUTABLE STRICT LANGUAGE sql
    AS 'SELECT CASE WHEN age < 18 THEN 10 * discount ELSE 10 END';
CREATE FUNCTION titles(VARIADIC halls int[]) RETURNS TABLE (title text, hall int) STABLE LANGUAGE sql
    SET search_path = public, archive AS 'SELECT title, hall FROM exhibits WHERE hall = ANY (halls)';
CREATE FUNCTION trim_title() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.title := btrim(NEW.title); RETURN NEW; END$$;
CREATE PROCEDURE close_hall(which int) LANGUAGE sql AS 'UPDATE exhibits SET status = ''stored'' WHERE hall = which';
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OF title ON exhibits FOR EACH ROW WHEN (NEW.title LIKE ' %')
    EXECUTE FUNCTION trim_title('an', 'argument');

CREATE VIEW on_show AS SELECT id, title, price FROM exhibits WHERE status = 'shown' WITH CHECK OPTION;
CREATE VIEW hall_summary (hall, pieces, worth, mood) AS
    SELECT h.name, count(e.id), coalesce(sum(price), 0), CASE WHEN count(*) > 1 THEN 'busy' ELSE 'calm' END
    FROM halls h LEFT JOIN exhibits e ON e.hall = h.id AND e.state <> 'broken'
    WHERE EXISTS (SELECT 1 FROM visits WHERE visits.hall = h.id) OR floor IS NULL
    GROUP BY 1 HAVING max(entry_fee(floor)) > 0 ORDER BY 2 DESC LIMIT 10;
CREATE VIEW crowds AS SELECT name, count(*) FROM halls JOIN visits ON hall = id GROUP BY id;
CREATE MATERIALIZED VIEW daily AS SELECT day, count(*) AS visitors FROM visits GROUP BY day;
CREATE UNIQUE INDEX ON daily (day);

CREATE ROLE guide;
CREATE ROLE curator LOGIN CREATEDB CONNECTION LIMIT 3 IN ROLE guide;
GRANT SELECT, UPDATE (title) ON exhibits TO guide;
GRANT ALL ON halls TO curator WITH GRANT OPTION;
GRANT USAGE ON SEQUENCE halls_id_seq, exhibits_id_seq TO curator;
GRANT USAGE ON SCHEMA archive TO guide;
ALTER DEFAULT PRIVILEGES IN SCHEMA archive GRANT SELECT ON TABLES TO guide;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_notes ON notes FOR UPDATE TO guide USING (author = current_user) WITH CHECK (NOT pinned);
CREATE PUBLICATION for_sale FOR TABLE exhibits (id, title, price) WHERE (id > 10), TABLE notes WITH (publish = 'insert');

INSERT INTO halls (name, floor, opened) VALUES ('Maps', 0, '1990-05-01'), ('Clocks', 2, '2001-09-09');
INSERT INTO exhibits (hall, label, title, state, size, price, tags, serial_key, added) VALUES
    (1, 'm-1', ' Coast', 'worn', (40, 30.5, 'cm'), 1200.5, '{paper,"hand drawn",NULL}',
     '00000000-0000-4000-8000-000000000001', '2030-01-01 12:00+00'),
    (2, 'c-1', E'Tab\there \\ ünï', 'mint', NULL, 7, '{}', NULL, '2030-06-01 00:00:00.125+00');
INSERT INTO visits (day, hall) VALUES ('2030-03-01', 1), ('2030-03-01', 2), ('2029-12-31', 1);
INSERT INTO notes VALUES ('ann', 'dust the clocks'), ('ann', 'dust the clocks');
INSERT INTO archive.old_notes VALUES ('bo', E'two\nlines');
INSERT INTO archive."Loans" VALUES (1, 10, '[2030-02-01,2030-04-01)');
REFRESH MATERIALIZED VIEW daily;
