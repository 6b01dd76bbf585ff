//! Django's migrations, run on the publisher, are followed with no step by hand.

use std::process::Command;

use super::pair::{Pair, with_pair};

fn migrate(pair: &Pair, arguments: &[&str]) {
    let mut python = Command::new("python");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drivers/migrate_django.py")).args(arguments);
    python.envs(pair.publisher.program("psql").get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert!(python.status().unwrap().success());

    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    pair.assert_same(&[tables, "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'"]);
    pair.assert_same(&pair.publisher.rows(tables).iter().map(String::as_str).collect::<Vec<_>>());
    pair.assert_no_conflicts();
}

#[test]
#[ignore = "run by scripts/test-clients"]
fn migrations_are_followed_forwards_and_back() {
    with_pair("CREATE PUBLICATION p FOR ALL TABLES", |pair| {
        pair.subscribe(&[]);
        migrate(pair, &["auth", "0001"]);
        pair.publish(
            "INSERT INTO auth_user (password, last_login, is_superuser, username, first_name, last_name, email, is_staff,
                is_active, date_joined) VALUES ('', now(), true, 'ann', '', '', '', true, true, now())",
        );
        migrate(pair, &[]);
        migrate(pair, &["shelf"]);
        migrate(pair, &["auth", "zero"]);
        migrate(pair, &[]);
    });
}
