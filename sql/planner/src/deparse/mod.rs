//! Writes stored SQL as PostgreSQL's `pg_get_expr` and `pg_get_viewdef` do: with its layout, its parentheses and the
//! casts that binding adds. Clients parse that text, so it must match.
//!
//! The text is parsed and bound, and the syntax tree is then written with the types that the binder traced. Text that
//! cannot be bound, or that has a construct with no layout here, is given back as stored, which means the same.

mod call;
mod expr;
mod from;
mod query;
mod rewrite;

use pgsub_catalog::{Names, SearchPath, Sql};
use pgsub_functions::Registry;
use pgsub_types::{Env, Error, Oid, Result, Type, Typmod};

use self::expr::Wanted;
use crate::bind::{Binder, Clause, Expected, RowScope, Trace};
use crate::parse::ast::{self, DataStatement};
use crate::parse::{parse_expr, parse_query};

/// One step of indentation for a query's clauses.
const INDENT: i32 = 8;
/// Deeper indentation grows more slowly, and wraps around.
const INDENT_MAX: i32 = 40;

#[derive(Clone, Copy)]
pub struct Deparser<'a> {
    pub names: Names<'a>,
    pub registry: &'a Registry,
    pub env: &'a dyn Env,
    /// Leaves out the parentheses that precedence makes needless.
    pub pretty: bool,
}

impl Deparser<'_> {
    /// `ty` is the type that the value is assigned to, if any.
    pub fn expr(&self, sql: &Sql, scope: RowScope, ty: Option<&Type>) -> String {
        let written = parse_expr(&sql.text).and_then(|expr| {
            let bind = |binder: Binder| binder.row_expr(&expr, scope, Clause::Policy, Expected::Any).map(drop);
            self.write(sql, bind, |writer| {
                writer.qualifies_columns = matches!(scope, RowScope::Trigger(_));
                writer.is_domain_check = matches!(scope, RowScope::Domain(..));
                if let RowScope::Table(table) = scope {
                    writer.scopes.push(vec![Item::new(&table.name, Some(table.oid))]);
                }
                writer.value(&expr, Wanted::hidden(ty))
            })
        });
        written.unwrap_or_else(|_| sql.text.clone())
    }

    /// The value of a column. Of all constants, only an interval is read with the column's modifier.
    pub fn assigned(&self, sql: &Sql, scope: RowScope, ty: &Type, typmod: Typmod) -> String {
        match parse_expr(&sql.text).map(|expr| expr.kind) {
            Ok(ast::ExprKind::String(_)) if *ty == Type::INTERVAL => {
                self.expr(&Sql::new(format!("({})::{}", sql.text, self.names.of_type(ty, Some(typmod)))), scope, None)
            }
            _ => self.expr(sql, scope, Some(ty)),
        }
    }

    /// `columns` name its output. Lists are wrapped past `wrap` characters, and never if that is negative.
    pub fn query(&self, sql: &Sql, columns: &[String], wrap: i32) -> String {
        let written = parse_query(&sql.text).and_then(|query| {
            let bind = |binder: Binder| binder.statement(&DataStatement::Query(query.clone())).map(drop);
            self.write(sql, bind, |writer| {
                writer.wrap = wrap;
                writer.query(&query, query::Outputs { names: columns, types: &[], are_visible: true })
            })
        });
        written.unwrap_or_else(|_| self.as_stored(sql, columns))
    }

    fn as_stored(&self, sql: &Sql, columns: &[String]) -> String {
        let path = SearchPath::empty(self.names.path.database);
        let binder = Binder::new(self.names.catalog, self.registry, &path, self.env).for_stored(sql);
        let own = parse_query(&sql.text).and_then(|query| binder.statement(&DataStatement::Query(query)));
        let sql = &sql.text;
        if own.is_ok_and(|own| own.columns.iter().flatten().map(|column| &column.name).ne(columns)) {
            return format!(" SELECT {0} FROM ({sql}\n) renamed({0})", from::name_list(columns));
        }
        format!(" {sql}")
    }

    fn write(
        &self,
        sql: &Sql,
        bind: impl FnOnce(Binder) -> Result<()>,
        write: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<String> {
        let (path, mut trace) = (SearchPath::empty(self.names.path.database), Trace::default());
        bind(Binder::new(self.names.catalog, self.registry, &path, self.env).for_stored(sql).tracing(&mut trace))?;
        let mut writer = Writer {
            deparser: *self,
            binder: Binder::new(self.names.catalog, self.registry, &path, self.env).for_stored(sql),
            stored_path: &path,
            trace: &trace,
            source: &sql.text,
            last_columns: &sql.last_columns,
            out: String::new(),
            indent: 0,
            wrap: 0,
            qualifies_columns: false,
            is_domain_check: false,
            scopes: Vec::new(),
            common_tables: Vec::new(),
        };
        write(&mut writer)?;
        Ok(writer.out)
    }
}

struct Writer<'a> {
    deparser: Deparser<'a>,
    /// Chooses among overloads.
    binder: Binder<'a>,
    stored_path: &'a SearchPath,
    trace: &'a Trace,
    source: &'a str,
    last_columns: &'a [(Oid, pgsub_catalog::ColumnId)],
    out: String,
    indent: i32,
    wrap: i32,
    qualifies_columns: bool,
    is_domain_check: bool,
    /// The FROM items of the enclosing queries, outermost first.
    scopes: Vec<Vec<Item>>,
    common_tables: Vec<String>,
}

/// A FROM item, which is renamed where an enclosing query has one of the same name.
struct Item {
    name: String,
    relation: Option<Oid>,
    written_as: String,
    /// Which node of the tree it is.
    address: *const ast::FromItem,
    is_in_sight: bool,
}

impl Item {
    fn new(name: &str, relation: Option<Oid>) -> Self {
        Self { name: name.into(), relation, written_as: name.into(), address: std::ptr::null(), is_in_sight: true }
    }
}

fn no_layout() -> Error {
    Error::unsupported("writing out this construct")
}

impl Writer<'_> {
    fn push(&mut self, text: impl AsRef<str>) {
        self.out.push_str(text.as_ref());
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for (index, item) in items.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { separator });
            write(self, item)?;
        }
        Ok(())
    }

    fn enclosed(&mut self, is_enclosed: bool, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.push(if is_enclosed { "(" } else { "" });
        write(self)?;
        self.push(if is_enclosed { ")" } else { "" });
        Ok(())
    }

    /// Starts a line with `text`, moving the indentation before and after it. `extra` indents this line alone.
    fn line(&mut self, text: &str, before: i32, after: i32, extra: i32) {
        self.indent += before;
        let width = match self.indent {
            ..INDENT_MAX => self.indent.max(0),
            deep => (INDENT_MAX + (deep - INDENT_MAX) / (INDENT / 2)) % INDENT_MAX,
        };
        self.trim_spaces();
        self.push(format!("\n{}{text}", " ".repeat((width + extra) as usize)));
        self.indent = (self.indent + after).max(0);
    }

    fn clause(&mut self, text: &str, extra: i32) {
        self.line(text, -INDENT, INDENT, extra);
    }

    fn trim_spaces(&mut self) {
        self.out.truncate(self.out.trim_end_matches(' ').len());
    }

    /// Writes an item of a list, on a line of its own if it would make this one too long. True if it spans lines.
    fn wrapped(
        &mut self,
        may_break: bool,
        must_break: bool,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let before = std::mem::take(&mut self.out);
        write(self)?;
        let item = std::mem::replace(&mut self.out, before);
        let line_length = self.out.rsplit('\n').next().map_or(0, str::len) + item.len();
        if self.wrap >= 0 && item.starts_with('\n') {
            self.trim_spaces();
        } else if self.wrap >= 0 && may_break && (must_break || line_length > self.wrap as usize) {
            self.clause("", 4);
        }
        self.push(&item);
        Ok(item.strip_prefix('\n').unwrap_or(&item).contains('\n'))
    }
}
