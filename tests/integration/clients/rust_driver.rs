//! The `postgres` crate, which is tokio-postgres underneath, looks types up in the catalogs and reads binary values.

use postgres::types::{FromSql, Kind, Type};

use super::{assert_same_text, museums};
use pgsub_harness::Database;

#[derive(Debug)]
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Raw(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn describe(ty: &Type) -> String {
    let parts = match ty.kind() {
        Kind::Enum(labels) => labels.clone(),
        Kind::Array(inner) | Kind::Range(inner) | Kind::Domain(inner) => vec![describe(inner)],
        Kind::Composite(fields) => fields.iter().map(|it| format!("{} {}", it.name(), describe(it.type_()))).collect(),
        _ => Vec::new(),
    };
    format!("{}.{}{parts:?}", ty.schema(), ty.name())
}

fn transcript(database: &Database) -> String {
    let (mut client, mut lines) = (database.client(), Vec::new());
    let insert = client.prepare("INSERT INTO exhibits (label, state, size, tags) VALUES ($1, $2, $3, $4)").unwrap();
    lines.extend(insert.params().iter().map(describe));
    for table in ["halls", "exhibits", "archive.\"Loans\"", "archive.old_notes"] {
        for row in client.query(&format!("SELECT * FROM {table} ORDER BY 1 LIMIT $1"), &[&5_i64]).unwrap() {
            for (index, column) in row.columns().iter().enumerate() {
                let value = row.get::<_, Option<Raw>>(index).map(|raw| raw.0);
                lines.push(format!("{} {} {value:?}", column.name(), describe(column.type_())));
            }
        }
    }
    lines.join("\n")
}

#[test]
fn reads_the_same_types_and_bytes() {
    let Some((postgres, pgsub)) = museums() else { return };
    assert_same_text(&transcript(&postgres), &transcript(&pgsub));
}
