use super::{assert_same_text, load_museum, museums};
use pgsub_harness::{Database, Pgsub};

#[test]
fn every_catalog_has_postgresqls_oid_and_columns() {
    let Some((postgres, pgsub)) = museums() else { return };
    let names = pgsub.value("SELECT array_agg(relname) FROM pg_class WHERE relnamespace = 11");
    // pgsub has no `anyarray` values, and shows text arrays in their place.
    let query = format!(
        "SELECT relname, relkind, CASE relkind WHEN 'r' THEN c.oid END, attname, replace(atttypid::text, '2277', '1009')
         FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
         WHERE relnamespace = 11 AND relname = ANY ('{names}') ORDER BY relname, attnum"
    );
    assert_same_text(&postgres.rows(&query).join("\n"), &pgsub.rows(&query).join("\n"));
    for table in pgsub.rows("SELECT oid::regclass FROM pg_class WHERE oid < 16384") {
        pgsub.run(&format!("SELECT * FROM {table}"));
    }
}

#[test]
fn information_schema_is_postgresqls() {
    let Some((postgres, pgsub)) = museums() else { return };
    let views = "tables columns views sequences view_table_usage view_column_usage table_constraints key_column_usage \
        constraint_column_usage constraint_table_usage check_constraints parameters triggers table_privileges \
        column_privileges routine_privileges usage_privileges domains domain_constraints";
    let read = |database: &Database, role: &str| {
        let mut session = database.connect();
        session.run(&format!("SET ROLE {role}"));
        // The name of a routine's row ends in its OID.
        let rows = views.split_whitespace().flat_map(|view| {
            session.rows(&format!(
                "SELECT '{view}', regexp_replace(t::text, '_\\d{{5}}', '') FROM information_schema.{view} t
                 WHERE t::text ~ 'postgres,(public|archive),' AND t::text !~ ',DOMAIN,' ORDER BY t::text COLLATE \"C\""
            ))
        });
        rows.collect::<Vec<_>>().join("\n")
    };
    for role in ["postgres", "guide", "curator"] {
        assert_same_text(&read(&postgres, role), &read(&pgsub, role));
    }
}

#[test]
fn one_database_shows_nothing_of_another() {
    let pgsub = Pgsub::start();
    load_museum(&pgsub);
    pgsub.run("CREATE DATABASE other");
    let oids = pgsub
        .value("SELECT ARRAY['on_show'::regclass::oid, 'titles'::regproc, 'by_prefix'::regclass, 'wear'::regtype]");
    let query = format!(
        "SELECT count(*) FROM unnest('{oids}'::oid[]) o WHERE o::regtype::text <> o::text
         OR coalesce(pg_get_viewdef(o), pg_get_functiondef(o), pg_get_indexdef(o), obj_description(o)) IS NOT NULL"
    );
    assert_eq!(pgsub.value(&query), "4");
    assert_eq!(pgsub.named("other").value(&query), "0");
}
