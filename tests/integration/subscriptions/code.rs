//! The publisher's views, routines and triggers.

use super::pair::{on_versions, with_pair};

const SHOP: &str = "
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE SCHEMA tools;
    CREATE FUNCTION tools.shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)';
    CREATE FUNCTION feel(n int) RETURNS mood LANGUAGE plpgsql AS $$ BEGIN RETURN CASE WHEN n > 1 THEN 'high' ELSE 'low' END; END $$;
    CREATE FUNCTION glue(text, text) RETURNS text LANGUAGE sql AS $$ SELECT concat_ws('+', $1, $2) $$;
    CREATE AGGREGATE glued(text) (SFUNC = glue, STYPE = text);
    CREATE TABLE items (id int PRIMARY KEY, name text DEFAULT tools.shout('new') CHECK (tools.shout(name) <> 'BAD'), edits int);
    CREATE UNIQUE INDEX items_loud ON items (tools.shout(name));
    CREATE FUNCTION label(items) RETURNS text LANGUAGE sql AS $$ SELECT $1.id || $1.name $$;
    CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.edits := coalesce(new.edits, 0) + 1; RETURN new; END $$;
    CREATE TRIGGER counted BEFORE INSERT OR UPDATE ON items FOR EACH ROW EXECUTE PROCEDURE count_edit();
    ALTER TABLE items ENABLE ALWAYS TRIGGER counted;
    CREATE VIEW moods AS SELECT id, feel(id), label(items) FROM items;
    CREATE VIEW summary AS SELECT glued(label ORDER BY id) FROM moods;
    CREATE MATERIALIZED VIEW frozen AS SELECT count(*) FROM items;
    COMMENT ON VIEW moods IS 'it''s a view';
    COMMENT ON COLUMN moods.feel IS 'a column';
    COMMENT ON FUNCTION feel(int) IS 'a function';
    COMMENT ON INDEX items_loud IS 'an index';
    INSERT INTO items VALUES (1, 'nail'), (2, 'saw');
    CREATE PUBLICATION p FOR ALL TABLES";

#[test]
fn code_comes_across_and_triggers_fire_for_local_writes_only() {
    on_versions(&[10, 18], SHOP, |pair| {
        pair.subscribe(&[]);
        pair.publish("UPDATE items SET name = 'screw' WHERE id = 1");
        let comments = "SELECT obj_description('moods'::regclass, 'pg_class'), col_description('moods'::regclass, 2), \
            obj_description('feel'::regproc, 'pg_proc') AS routine, obj_description('items_loud'::regclass, 'pg_class') AS index";
        pair.assert_same(&["items", "moods", "summary", comments]);
        pair.assert_rows("TABLE pgsub.schema_gaps", &[]);
        assert_eq!(pair.replica.value("INSERT INTO items (id) VALUES (3) RETURNING name, edits"), "NEW|1");
        assert_eq!(pair.replica.error("INSERT INTO items VALUES (4, 'bad')").code, "23514");
        assert_eq!(pair.replica.error("INSERT INTO items VALUES (4, 'SAW')").code, "23505");
        assert_eq!(pair.replica.value("REFRESH MATERIALIZED VIEW frozen; TABLE frozen"), "3");
    });
}

#[test]
fn code_follows_the_publisher_and_keeps_what_was_granted() {
    with_pair(SHOP, |pair| {
        pair.subscribe(&[]);
        pair.replica
            .run("CREATE ROLE analyst; GRANT SELECT ON moods TO analyst; CREATE VIEW mine AS SELECT id FROM moods");
        pair.publish(
            "CREATE OR REPLACE FUNCTION feel(n int) RETURNS mood LANGUAGE sql AS $$ SELECT 'high'::mood $$;
            ALTER TABLE items RENAME name TO title;
            CREATE OR REPLACE FUNCTION label(items) RETURNS text LANGUAGE sql AS 'SELECT $1.title';
            CREATE OR REPLACE VIEW moods AS SELECT id, feel(id), label(items), title FROM items;
            DROP TRIGGER counted ON items;
            CREATE VIEW edited AS SELECT edits FROM items",
        );
        pair.assert_same(&["moods", "summary", "edited"]);
        pair.assert_rows("SET ROLE analyst; SELECT title FROM moods", &["nail", "saw"]);
        assert_eq!(pair.replica.value("INSERT INTO items VALUES (3, 'awl') RETURNING edits"), "NULL");

        pair.publish("ALTER TABLE items DROP edits CASCADE;\nDROP VIEW moods CASCADE;\nDROP FUNCTION count_edit");
        pair.assert_same(&[
            "SELECT * FROM items WHERE id < 3",
            "SELECT to_regclass('summary'), to_regproc('count_edit')",
        ]);
        pair.assert_rows("TABLE mine", &["1", "2", "3"]);
    });
}

#[test]
fn a_deleted_comment_goes_and_the_users_own_stays() {
    with_pair(
        &format!("{SHOP}; COMMENT ON TABLE items IS 'a table'; COMMENT ON COLUMN items.name IS 'a name'"),
        |pair| {
            pair.subscribe(&[]);
            pair.replica.run("COMMENT ON COLUMN items.edits IS 'mine'");
            let comments =
                "SELECT description FROM pg_description WHERE objoid >= 16384 AND description !~ '^(mine|standard)'";
            for object in [
                "TABLE items",
                "COLUMN items.name",
                "VIEW moods",
                "COLUMN moods.feel",
                "FUNCTION feel",
                "INDEX items_loud",
            ] {
                pair.publish(&format!("COMMENT ON {object} IS NULL"));
                pair.assert_same(&[comments]);
            }
            pair.assert_rows("SELECT col_description('items'::regclass, 3)", &["mine"]);
        },
    );
}

#[test]
fn nothing_unpublished_is_revealed_and_gaps_hold_up_no_rows() {
    let setup = "
        CREATE TABLE staff (id int PRIMARY KEY, name text, salary int);
        CREATE TABLE layoffs (id int);
        CREATE VIEW names AS SELECT name FROM staff;
        CREATE VIEW pay AS SELECT name, salary FROM staff;
        CREATE VIEW leaving AS SELECT name FROM staff JOIN layoffs USING (id);
        CREATE FUNCTION cost() RETURNS bigint LANGUAGE sql AS 'SELECT sum(Salary) FROM staff';
        CREATE FUNCTION native(int, int) RETURNS int LANGUAGE internal AS 'int4pl';
        CREATE FUNCTION plan() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO layoffs VALUES (new.id); RETURN NULL; END $$;
        CREATE TRIGGER planned AFTER INSERT ON staff FOR EACH ROW EXECUTE FUNCTION plan();
        CREATE RULE kept AS ON DELETE TO staff DO INSTEAD NOTHING;
        CREATE PUBLICATION p FOR TABLE staff (id, name)";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("INSERT INTO staff VALUES (1, 'first', 10)");
        pair.assert_same(&["names"]);
        let gaps = [
            "function public.cost()",
            "function public.native(integer,integer)",
            "function public.plan()",
            "rule kept on table public.staff",
            "view public.leaving",
            "view public.pay",
        ];
        pair.assert_rows("SELECT object FROM pgsub.schema_gaps", &gaps);
        let texts = "SELECT prosrc FROM pg_proc UNION SELECT definition FROM pg_views UNION SELECT reason FROM pgsub.schema_gaps";
        pair.assert_rows(&format!("SELECT * FROM ({texts}) t(text) WHERE text ~* 'salary|layoffs'"), &[]);
        assert_eq!(pair.replica.error("INSERT INTO staff VALUES (2)").code, "0A000");
        pair.replica.run("ALTER TABLE staff DISABLE TRIGGER planned; INSERT INTO staff VALUES (2)");
    });
}

#[test]
fn mirrored_code_never_has_a_superusers_rights() {
    let setup = "
        CREATE FUNCTION run(command text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN EXECUTE command; RETURN current_user; END $$;
        CREATE FUNCTION definer() RETURNS text LANGUAGE sql SECURITY DEFINER AS 'SELECT current_user::text';
        CREATE FUNCTION ours() RETURNS text LANGUAGE sql AS $$ SELECT 'theirs' $$;
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.c := current_user; RETURN new; END $$;
        CREATE TABLE t (a text DEFAULT run('SELECT'), b text DEFAULT ours(), c text);
        CREATE TRIGGER stamped BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE TABLE by_default (a text DEFAULT set_config('search_path', 'x', false));
        CREATE TABLE by_check (a int CHECK (pg_reload_conf()));
        CREATE VIEW by_view AS SELECT pg_terminate_backend(pg_backend_pid()) FROM t;
        CREATE VIEW by_catalog AS SELECT subconninfo FROM pg_subscription LEFT JOIN t ON false;
        CREATE VIEW through_ours AS SELECT ours() FROM t;
        CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        let replica = &pair.replica;
        replica.run("CREATE TABLE private (n int); CREATE FUNCTION ours() RETURNS text LANGUAGE sql AS 'SELECT current_user::text'");
        pair.subscribe(&[]);
        assert_eq!(replica.value("TABLE by_catalog"), "NULL");
        for _ in ["subscribed", "released"] {
            let confined = "pg_mirrored_code";
            assert_eq!(replica.value("INSERT INTO t DEFAULT VALUES RETURNING *"), [confined; 3].join("|"));
            assert_eq!(
                replica.value("SELECT definer(), run('TABLE t'), min(ours) FROM through_ours"),
                [confined; 3].join("|")
            );
            for command in [
                "TABLE private",
                "TABLE pg_authid",
                "CREATE ROLE intruder SUPERUSER",
                "RESET ROLE",
                "SET search_path = x",
                "CREATE TEMP VIEW t AS SELECT",
            ] {
                assert_eq!(replica.error(&format!("SELECT run('{command}')")).code, "42501", "{command}");
            }
            for sql in [
                "INSERT INTO by_default DEFAULT VALUES",
                "INSERT INTO by_check VALUES (1)",
                "TABLE by_view",
                "SET ROLE pg_monitor; SELECT definer()",
            ] {
                assert_eq!(replica.error(sql).code, "42501", "{sql}");
            }
            replica.run("DROP SUBSCRIPTION IF EXISTS s");
        }
    });
}

#[test]
fn replica_triggers_fire_on_the_copy_and_on_apply() {
    with_pair(
        "CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (-1, 'b'); CREATE PUBLICATION p FOR TABLE t",
        |pair| {
            pair.replica.run(
                "CREATE TABLE t (k int PRIMARY KEY, v text);
            CREATE TABLE log (entry text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN INSERT INTO public.log VALUES (concat_ws(' ', tg_name, tg_op, old, new)); RETURN NULL; END $$;
            CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN new.v := upper(new.v); RETURN CASE WHEN new.k > 0 THEN new END; END $$;
            CREATE TRIGGER loud BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION shout();
            CREATE TRIGGER plain AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
            CREATE TRIGGER rows AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
            CREATE TRIGGER whole AFTER INSERT OR UPDATE OR TRUNCATE ON t EXECUTE FUNCTION note();
            ALTER TABLE t ENABLE REPLICA TRIGGER loud, ENABLE ALWAYS TRIGGER rows, ENABLE REPLICA TRIGGER whole",
            );
            pair.subscribe(&[]);
            pair.publish(
                "INSERT INTO t VALUES (2, 'c');\nUPDATE t SET v = 'd' WHERE k = 1;\nDELETE FROM t WHERE k = 2",
            );
            pair.assert_rows("TABLE t", &["1|D"]);
            pair.publish("TRUNCATE t");
            let log = [
                "rows INSERT (1,A)",
                "whole INSERT",
                "rows INSERT (2,C)",
                "rows UPDATE (1,A) (1,D)",
                "rows DELETE (2,C)",
                "whole TRUNCATE",
            ];
            pair.assert_rows("TABLE log", &log);
        },
    );
}
