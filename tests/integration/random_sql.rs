//! Seeded random queries and transactions, run on PostgreSQL and on pgsub. `RANDOM_SEEDS=a..b` runs other seeds.
//!
//! The generator avoids what PostgreSQL leaves open: errors that depend on the order of evaluation, LIMIT without a
//! total order, and which of several equal values stands for a group.

use pgsub_harness::{Answer, Pgsub, Postgres, Report, Session};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Int,
    Numeric,
    Text,
    Date,
    Bool,
}

use Type::{Bool, Date, Int, Numeric, Text};

const TYPES: [Type; 6] = [Int, Int, Numeric, Text, Date, Bool];
const COLUMNS: [(&str, Type); 7] =
    [("id", Int), ("a", Int), ("b", Int), ("n", Numeric), ("s", Text), ("d", Date), ("f", Bool)];
const TABLES: [&str; 5] = ["keyed", "paired", "keyless", "parted", "child"];
const SCHEMA: &str = "
    CREATE TABLE keyless (id int NOT NULL, a int, b bigint, n numeric(8,2), s text COLLATE \"C\", d date, f bool);
    CREATE TABLE keyed (LIKE keyless, PRIMARY KEY (id));
    CREATE TABLE paired (LIKE keyless, PRIMARY KEY (a, id));
    CREATE TABLE parted (LIKE keyless) PARTITION BY RANGE (a);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (2);
    CREATE TABLE parted_middle PARTITION OF parted FOR VALUES FROM (2) TO (5);
    CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
    CREATE TABLE child (LIKE keyless, UNIQUE (id));
    CREATE VIEW some_keyed AS SELECT * FROM keyed WHERE a <> 3;
    CREATE INDEX ON keyed (a, b DESC); CREATE INDEX ON keyed (s); CREATE INDEX ON keyless (n);
    CREATE INDEX ON paired (d NULLS FIRST) WHERE f; CREATE INDEX ON parted (id);
    CREATE INDEX ON child (upper(s), (a + b))";
const FOREIGN_KEY: &str = "
    DELETE FROM child WHERE a NOT IN (SELECT id FROM keyed);
    ALTER TABLE child ADD FOREIGN KEY (a) REFERENCES keyed ON DELETE CASCADE ON UPDATE SET NULL";
const EVERY_COLUMN: &str = "id, a, b, n, s, d, f";

/// In a pattern, `{i}`, `{n}`, `{t}`, `{d}` and `{b}` stand for an expression of that type.
fn patterns(ty: Type) -> &'static [&'static str] {
    match ty {
        Int => &[
            "{i} + {i}",
            "{i} - {i}",
            "{i} % 10 * 3",
            "{i} / nullif({i}, 0)",
            "abs({i})",
            "length({t})",
            "{d} - {d}",
            "({n})::int",
            "({b})::int",
            "extract(month FROM {d})::int",
            "position('a' IN {t})",
            "- {i}",
            "(ARRAY[{i}, {i}])[({i} % 3)::int]",
            "CASE {t} WHEN 'a' THEN {i} WHEN {t} THEN 1 END",
            "(jsonb_build_object('k', {i}) ->> 'k')::int",
        ],
        Numeric => &[
            "{n} + {n}",
            "{n} - {i}",
            "round({n} % 100 * {n}, 2)",
            "round({n} / nullif({i}, 0) % 1000, 2)",
            "abs({n})",
            "({i})::numeric(20,2)",
        ],
        Text => &[
            "{t} || {t}",
            "upper({t})",
            "left({t}, 2)",
            "({i})::text COLLATE \"C\"",
            "replace({t}, 'a', 'bb')",
            "concat({t}, {i})",
        ],
        Date => &["{d} + ({i} % 400)::int", "date_trunc('month', {d})::date", "({d} + interval '1 month')::date"],
        Bool => &[
            "{b} AND {b}",
            "{b} AND {b}",
            "{b} OR {b}",
            "NOT {b}",
            "{b} IS NOT TRUE",
            "{t} LIKE 'a%'",
            "{t} LIKE '%b_'",
            "{i} BETWEEN {i} AND {i}",
            "{i} IN (1, 2, {i})",
            "{i} NOT IN (0, 3, {i})",
            "{i} < {n}",
            "({i}, {t}) >= ({i}, {t})",
            "{i} = ANY (ARRAY[2, 4, NULL])",
            "{i} <> ALL (ARRAY[{i}, {i}])",
            "({i}, {t}) IN ((1, 'a'), ({i}, {t}))",
            "({i}, {d}) IS NOT NULL",
            "{t} ~ '^a|b$'",
            "{d} < {d} + interval '36 hours'",
        ],
    }
}

struct Generator {
    random: StdRng,
    /// The aliases whose columns an expression may use.
    scope: Vec<String>,
    aliases: usize,
    /// How many more tables the statement may read, which bounds its cost.
    tables_left: usize,
    /// The common table that the query may read.
    common: Option<&'static str>,
    /// Those of a statement that is to be prepared.
    arguments: Option<Vec<String>>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    fn literal(&mut self, ty: Type) -> String {
        let is_null = self.below(8) == 0;
        let (value, name) = match ty {
            Int => ((self.below(10) as i32 - 2).to_string(), "int"),
            Numeric => (format!("{}.{}", self.below(7) as i32 - 2, self.pick(&["00", "25", "50"])), "numeric"),
            Text => (self.pick(&["", "a", "ab", "abc", "B", "ba", "é"]).to_owned(), "text COLLATE \"C\""),
            Date => (format!("2024-0{}-{}", 1 + self.below(3), self.pick(&["01", "15", "29"])), "date"),
            Bool => (self.pick(&["t", "f"]).to_owned(), "bool"),
        };
        let (value, is_argument) = (if is_null { "NULL".into() } else { format!("'{value}'") }, self.below(2) == 0);
        match &mut self.arguments {
            Some(arguments) if is_argument => {
                arguments.push(value);
                format!("(${}::{name})", arguments.len())
            }
            _ => format!("({value}::{name})"),
        }
    }

    fn column_of(&mut self, alias: &str, ty: Type) -> String {
        let columns: Vec<_> = COLUMNS.iter().filter(|column| column.1 == ty).collect();
        format!("{alias}.{}", self.pick(&columns).0)
    }

    fn column(&mut self, ty: Type) -> String {
        let alias = self.scope.choose(&mut self.random).unwrap().clone();
        self.column_of(&alias, ty)
    }

    fn expression(&mut self, ty: Type, depth: usize) -> String {
        if depth == 0 {
            return if self.below(4) == 0 { self.literal(ty) } else { self.column(ty) };
        }
        let (other, depth) = (self.pick(&TYPES), self.below(depth));
        let text = match self.below(if ty == Bool { 20 } else { 10 }) {
            0 => format!(
                "CASE WHEN {} THEN {} ELSE {} END",
                self.expression(Bool, depth),
                self.expression(ty, depth),
                self.expression(ty, depth)
            ),
            1 => format!(
                "{}({}, {})",
                self.pick(&["coalesce", "nullif", "greatest"]),
                self.expression(ty, depth),
                self.expression(ty, depth)
            ),
            2 if self.tables_left > 0 => self.subquery(|generator, alias| generator.aggregate(ty, Some(alias))),
            3 if self.tables_left > 0 && self.below(2) == 0 => {
                let rows = self.subquery(|generator, _| generator.expression(ty, depth));
                let sorted = format!("{} ORDER BY 1 {}", &rows[..rows.len() - 1], self.direction());
                self.pick(&["@ LIMIT 1)", "@ LIMIT 1 OFFSET 1)", "(ARRAY@))[2]"]).replace('@', &sorted)
            }
            19 if self.tables_left > 0 => {
                let (left, test) = ([Int, other].map(|ty| self.column(ty)).join(", "), self.pick(&["IN", "NOT IN"]));
                let pair = |generator: &mut Self, _: &str| [Int, other].map(|ty| generator.column(ty)).join(", ");
                format!("({left}) {test} {}", self.subquery(pair))
            }
            10 if self.tables_left > 0 => {
                format!("{}EXISTS {}", self.pick(&["", "NOT "]), self.subquery(|_, _| "1".into()))
            }
            11 if self.tables_left > 0 => {
                let (left, test) = (self.expression(other, depth), self.pick(&["IN", "NOT IN", "> ALL", "<= ANY"]));
                format!("{left} {test} {}", self.subquery(|generator, _| generator.expression(other, depth)))
            }
            12 => format!("{} IS {}NULL", self.expression(other, depth), self.pick(&["", "NOT "])),
            13.. => {
                let operator = self.pick(&["=", "=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"]);
                format!("{} {operator} {}", self.expression(other, depth), self.expression(other, 0))
            }
            _ => {
                let mut pieces = self.pick(patterns(ty)).split('{');
                let mut text = pieces.next().unwrap().to_owned();
                for piece in pieces {
                    text +=
                        &self.expression([Int, Numeric, Text, Date, Bool]["intdb".find(&piece[..1]).unwrap()], depth);
                    text += &piece[2..];
                }
                text
            }
        };
        format!("({text})")
    }

    /// With `alias`, it reads only that table: an aggregate of outer columns alone would belong to the outer query.
    fn aggregate(&mut self, ty: Type, alias: Option<&str>) -> String {
        let name = match ty {
            Int => self.pick(&["count", "count", "min", "max"]),
            Numeric => self.pick(&["sum", "min", "max"]),
            Text | Date => self.pick(&["min", "max"]),
            Bool => self.pick(&["bool_and", "bool_or"]),
        };
        if let Some(alias) = alias {
            return format!("{name}({})", self.column_of(alias, ty));
        }
        let call = format!("{name}({}{})", self.pick(&["", "", "DISTINCT "]), self.expression(ty, 1));
        if self.below(4) == 0 { format!("{call} FILTER (WHERE {})", self.expression(Bool, 1)) } else { call }
    }

    /// A table or derived table, whose alias joins the scope.
    fn source(&mut self, is_lateral: bool) -> String {
        self.tables_left = self.tables_left.saturating_sub(1);
        self.aliases += 1;
        let (alias, usual) = (format!("t{}", self.aliases), self.pick(&TABLES));
        let table = self.pick(&[usual, usual, usual, "some_keyed"]);
        let table = self.common.filter(|_| self.below(2) == 0).unwrap_or(table);
        let outer = if is_lateral { self.scope.clone() } else { Vec::new() };
        let saved = std::mem::replace(&mut self.scope, [outer, vec![alias.clone()]].concat());
        let body = match self.below(16) {
            0 | 8 => {
                let columns = COLUMNS.map(|(name, ty)| format!("{} AS {name}", self.expression(ty, 1))).join(", ");
                Some(format!("SELECT {}{columns} FROM {table} {alias}", self.pick(&["", "DISTINCT "])))
            }
            1 => Some(format!(
                "SELECT * FROM {table} {alias} WHERE {} ORDER BY 1, 2, 3, 4, 5, 6, 7 LIMIT 5",
                self.expression(Bool, 2)
            )),
            2 if is_lateral => Some(format!(
                "SELECT * FROM {table} {alias} WHERE {} UNION SELECT * FROM keyed WHERE id < 2",
                self.expression(Bool, 1)
            )),
            3 => {
                let mut output = |(name, ty)| match name {
                    "a" => name.to_owned(),
                    _ => format!("{} AS {name}", self.aggregate(ty, Some(&alias))),
                };
                let columns = COLUMNS.map(&mut output).join(", ");
                let (condition, keys) = (self.expression(Bool, 1), self.pick(&["a", "a", "ROLLUP (a)"]));
                Some(format!("SELECT {columns} FROM {table} {alias} WHERE {condition} GROUP BY {keys}"))
            }
            4 => {
                let columns = COLUMNS.map(|(name, ty)| format!("{} AS {name}", self.aggregate(ty, Some(&alias))));
                Some(format!("SELECT {} FROM {table} {alias} WHERE {}", columns.join(", "), self.expression(Bool, 2)))
            }
            5 => {
                let (key, condition) = (self.pick(&COLUMNS).0, self.expression(Bool, 1));
                let rows = self.pick(&[
                    "SELECT DISTINCT ON (@) * # ORDER BY @, 1, 2, 3, 4, 5, 6, 7",
                    "SELECT id, a, rank() OVER (PARTITION BY @ ORDER BY id) AS b, n, s, d, f #",
                    "SELECT id, a, generate_series(1, (b % 3)::int) AS b, n, s, d, f #",
                    "SELECT * # ORDER BY @ FETCH FIRST 2 ROWS WITH TIES",
                ]);
                Some(rows.replace('@', key).replace('#', &format!("FROM {table} {alias} WHERE {condition}")))
            }
            6 => {
                let (condition, other) = (self.expression(Bool, 1), self.pick(&TABLES));
                let operator = self.pick(&["UNION ALL", "UNION ALL", "EXCEPT", "INTERSECT ALL"]);
                Some(format!("SELECT * FROM {table} {alias} WHERE {condition} {operator} TABLE {other}"))
            }
            7 if self.scope.len() > 1 => {
                self.scope.pop();
                let mut row = || COLUMNS.map(|(name, ty)| format!("{} AS {name}", self.expression(ty, 0))).join(", ");
                Some(format!("SELECT {} UNION ALL SELECT {}", row(), row()))
            }
            _ => None,
        };
        self.scope = [saved, vec![alias.clone()]].concat();
        body.map_or(format!("{table} {alias}"), |body| {
            format!("{}({body}) {alias}", if is_lateral { "LATERAL " } else { "" })
        })
    }

    /// Equates a column of the newest table with one of another.
    fn link(&mut self) -> String {
        let (ty, newest, other) = (self.pick(&TYPES), self.scope.len() - 1, self.below(self.scope.len() - 1));
        let [newest, other] = [newest, other].map(|at| self.scope[at].clone());
        format!("{} = {}", self.column_of(&newest, ty), self.column_of(&other, ty))
    }

    fn subquery(&mut self, output: impl FnOnce(&mut Self, &str) -> String) -> String {
        let source = self.source(false);
        let alias = self.scope.last().unwrap().clone();
        let condition = match self.below(3) {
            0 => self.expression(Bool, 2),
            1 => self.link(),
            _ => format!("{} AND {}", self.link(), self.expression(Bool, 1)),
        };
        let text = format!("(SELECT {} FROM {source} WHERE {condition})", output(self, &alias));
        self.scope.pop();
        text
    }

    fn joins(&mut self) -> String {
        self.scope.clear();
        let mut from = self.source(false);
        while self.tables_left > 1 && self.below(2) == 0 {
            let kind = self.pick(&["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
            let source = self.source(kind.starts_with(['J', 'L']));
            // PostgreSQL runs a full join only on equalities.
            let condition = match self.below(if kind == "FULL JOIN" { 1 } else { 4 }) {
                0 | 1 => self.link(),
                2 => format!("{} AND {}", self.link(), self.expression(Bool, 2)),
                _ => self.expression(Bool, 2),
            };
            from = format!("{from} {kind} {source} ON {condition}");
        }
        let conditions: Vec<_> = (0..self.below(3)).map(|_| self.expression(Bool, 3)).collect();
        if conditions.is_empty() { from } else { format!("{from} WHERE {}", conditions.join(" AND ")) }
    }

    fn window(&mut self, ty: Type) -> String {
        let call = match (ty, self.below(3)) {
            (Int, 0) => self.pick(&["rank()", "dense_rank()"]).to_owned(),
            // Rows that tie here are alike in all that the query gives.
            (_, 1) if self.scope.len() == 1 => {
                let call = self.pick(&["lag(@)", "lead(@, 2)", "first_value(@)", "last_value(@)", "nth_value(@, 2)"]);
                let frame = self.pick(&["", "ROWS 2 PRECEDING", "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING"]);
                let (call, key) = (call.replace('@', &self.column(ty)), self.column(Bool));
                let order = COLUMNS.map(|(name, _)| format!("{}.{name}", self.scope[0])).join(", ");
                return format!("{call} OVER (PARTITION BY {key} ORDER BY {order} {frame})");
            }
            _ => {
                let alias = self.scope[0].clone();
                self.aggregate(ty, Some(&alias))
            }
        };
        let frame = self.pick(&[
            "",
            "RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING",
            "GROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
            "GROUPS BETWEEN 2 PRECEDING AND CURRENT ROW EXCLUDE GROUP",
            "RANGE UNBOUNDED PRECEDING EXCLUDE TIES",
        ]);
        format!(
            "{call} OVER (PARTITION BY {} ORDER BY {} {} {frame})",
            self.column(Bool),
            self.column(Int),
            self.direction()
        )
    }

    fn direction(&mut self) -> &'static str {
        self.pick(&["", "", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
    }

    fn select(&mut self, types: &[Type]) -> String {
        self.tables_left = 3;
        let from = self.joins();
        let (style, keys) = (self.below(6), self.below(types.len()));
        let output = |(index, ty): (usize, &Type)| match style {
            0 | 1 if index >= keys => self.aggregate(*ty, None),
            0 | 1 => self.column(*ty),
            2 if index >= keys => self.window(*ty),
            _ => {
                let depth = self.below(4);
                self.expression(*ty, depth)
            }
        };
        let outputs: Vec<_> = types.iter().enumerate().map(output).collect();
        let grouping = match style {
            0 | 1 if keys > 0 => {
                let keys = self.pick(&["@", "@", "ROLLUP (@)", "CUBE (@)"]).replace('@', &outputs[..keys].join(", "));
                format!(" GROUP BY {keys}{}", self.pick(&["", " HAVING count(*) > 1"]))
            }
            _ => String::new(),
        };
        format!("SELECT {}{} FROM {from}{grouping}", if style == 3 { "DISTINCT " } else { "" }, outputs.join(", "))
    }

    fn query(&mut self) -> String {
        let types: Vec<Type> = (0..=self.below(3)).map(|_| self.pick(&TYPES)).collect();
        let mut with = String::new();
        if self.below(5) == 0 {
            (self.scope, self.tables_left) = (Vec::new(), 2);
            let (source, how) = (self.source(false), self.pick(&["", "MATERIALIZED", "NOT MATERIALIZED"]));
            with = format!("WITH common AS {how} (SELECT * FROM {source} WHERE {}) ", self.expression(Bool, 1));
            self.common = Some("common");
        }
        let mut query = with + &self.select(&types);
        if self.below(6) == 0 {
            let operator = self.pick(&["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]);
            query = format!("{query} {operator} {}", self.select(&types));
        }
        if self.below(2) == 0 {
            let order: Vec<_> = (1..=types.len()).map(|column| format!("{column} {}", self.direction())).collect();
            query =
                format!("{query} ORDER BY {}{}", order.join(", "), self.pick(&["", " LIMIT 3", " LIMIT 4 OFFSET 2"]));
        }
        self.common = None;
        query
    }

    /// With some of its constants as arguments.
    fn prepared(&mut self, name: usize) -> String {
        self.arguments = Some(Vec::new());
        let (query, arguments) = (self.query(), self.arguments.take().unwrap());
        let list = if arguments.is_empty() { String::new() } else { format!("({})", arguments.join(", ")) };
        format!("PREPARE p{name} AS {query}; EXECUTE p{name} {list}")
    }

    /// One of a few texts that come again and again with other constants.
    fn look_up(&mut self) -> String {
        let text = self.pick(&[
            "SELECT * FROM keyed WHERE id = @",
            "SELECT * FROM paired WHERE a = @ AND id >= @",
            "SELECT * FROM parted WHERE a = @ AND id < @",
            "SELECT count(*) FROM child JOIN keyed USING (id) WHERE id BETWEEN @ AND @",
            "UPDATE keyed SET n = @ WHERE id = @ RETURNING *",
        ]);
        let constants = ["0", "2", "3", "5", "-1", "2.5", "'4'", "30", "3000000000"];
        text.split('@').map(str::to_owned).reduce(|text, rest| text + self.pick(&constants) + &rest).unwrap()
    }

    /// Joins the table with a source that has each `id` once.
    fn joined_change(&mut self, table: &str) -> String {
        let other = self.pick(&TABLES);
        let source = format!("(SELECT DISTINCT ON (id) * FROM {other} ORDER BY {EVERY_COLUMN}) source");
        self.scope.push("source".into());
        let (link, condition) = (format!("source.id = {table}.id"), self.expression(Bool, 2));
        let set = format!("SET s = left({}, 4), f = {}", self.expression(Text, 1), self.expression(Bool, 1));
        match self.below(5) {
            0 => format!("UPDATE {table} {set} FROM {source} WHERE {link} AND {condition} RETURNING old.s, *"),
            1 => {
                format!("DELETE FROM {table} USING {source} WHERE {link} AND source.a < 2 AND {condition} RETURNING *")
            }
            2 => format!(
                "WITH changed AS (UPDATE {table} {set} FROM {source} WHERE {link} AND {condition} RETURNING {table}.*) \
                 SELECT * FROM changed EXCEPT ALL TABLE {table}"
            ),
            3 => format!(
                "INSERT INTO keyed SELECT * FROM {source} WHERE id % 5 = 0 ON CONFLICT (id) DO UPDATE SET n = excluded.n"
            ),
            _ => format!(
                "MERGE INTO {table} USING {source} ON {link} WHEN MATCHED AND {condition} THEN UPDATE {set} \
                 WHEN MATCHED AND source.a = 1 THEN DELETE WHEN NOT MATCHED AND source.a = 2 THEN INSERT VALUES (source.*) \
                 WHEN NOT MATCHED BY SOURCE AND {table}.f THEN UPDATE SET d = NULL RETURNING merge_action(), *"
            ),
        }
    }

    fn insert(&mut self, table: &str, rows: usize) -> String {
        let mut row = |_| {
            let (id, a) = (self.below(40), self.below(8));
            let rest: Vec<_> = COLUMNS[2..].iter().map(|(_, ty)| self.literal(*ty)).collect();
            format!("({id}, {a}, {})", rest.join(", "))
        };
        format!("INSERT INTO {table} VALUES {}", (0..rows).map(&mut row).collect::<Vec<_>>().join(", "))
    }

    fn change(&mut self) -> String {
        let table = self.pick(&TABLES);
        (self.scope, self.tables_left) = (vec![table.to_owned()], 1);
        match self.below(17) {
            0 | 1 => self.insert(table, 2),
            2 => format!(
                "{} ON CONFLICT (id) DO UPDATE SET b = excluded.b, s = keyed.s RETURNING *",
                self.insert("keyed", 1)
            ),
            3 => format!(
                "DELETE FROM {table} WHERE id % 4 = {} AND {} RETURNING id",
                self.below(4),
                self.expression(Bool, 2)
            ),
            4 => format!("UPDATE {table} SET id = {} WHERE id = {}", self.below(40), self.below(40)),
            5..8 => {
                let (column, ty) = self.pick(&COLUMNS[if table == "paired" { 2 } else { 1 }..]);
                let bounded =
                    ["@ % 9", "@ % 50", "left(@, 4)", "@", "@"][ty as usize].replace('@', &self.expression(ty, 2));
                format!("UPDATE {table} SET {column} = {bounded} WHERE {} RETURNING *", self.expression(Bool, 2))
            }
            8..12 => self.joined_change(table),
            12 => {
                let (first, second) = (self.pick(&COLUMNS).0, self.pick(&COLUMNS).0);
                let definition = self.pick(&[
                    "CREATE INDEX ON # (@)",
                    "CREATE INDEX ON # (@ DESC) WHERE b > 1",
                    "ALTER TABLE keyless ALTER b TYPE bigint USING b % 7",
                    "ANALYZE #",
                ]);
                definition.replace('#', table).replace('@', &format!("{first}, {second}"))
            }
            _ => self
                .pick(&["BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s", "RELEASE s"])
                .to_owned(),
        }
    }
}

fn outcome(session: &mut Session, sql: &str) -> Result<Answer, String> {
    let mut answer = session.try_run(sql).map_err(|Report { code, .. }| code)?;
    if !sql.split("; EXECUTE").next().unwrap().rsplit(')').next().unwrap().contains("ORDER BY") {
        answer.rows.sort();
    }
    Ok(answer)
}

#[test]
fn pgsub_answers_as_postgres_does() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    postgres.run("ALTER SYSTEM SET jit = off");
    postgres.run("SELECT pg_reload_conf()");
    let pgsub = Pgsub::start();
    let (mut answered, mut malformed, mut differences) = (0, 0, 0);

    for seed in crate::seeds(0..8) {
        let mut generator = Generator {
            random: StdRng::seed_from_u64(seed),
            scope: Vec::new(),
            aliases: 0,
            tables_left: 0,
            common: None,
            arguments: None,
        };
        let mut sessions = [postgres.connect(), pgsub.connect()];
        let rows = TABLES.map(|table| format!("{} ON CONFLICT DO NOTHING", generator.insert(table, 25))).join(";");
        for session in &mut sessions {
            session.run(&format!(
                "CREATE SCHEMA seed_{seed}; SET search_path = seed_{seed}; {SCHEMA}; {rows}; {FOREIGN_KEY}"
            ));
        }
        for step in 0..300 {
            let is_change = generator.below(4) == 0;
            let sql = match generator.below(8) {
                0 => generator.look_up(),
                _ if is_change => generator.change(),
                1 => generator.prepared(step),
                _ => generator.query(),
            };
            let [expected, found] = sessions.each_mut().map(|session| outcome(session, &sql));
            answered += usize::from(expected.as_ref().is_ok_and(|answer| !answer.rows.is_empty()));
            malformed += usize::from(expected.as_ref().is_err_and(|code| code.starts_with("42")));
            if found != expected {
                let show = |outcome: &Result<Answer, String>| {
                    format!("{:?}", outcome.as_ref().map(|it| (it.lines(), &it.columns, &it.tag)))
                };
                println!(
                    "seed {seed}: {sql}\n  PostgreSQL {:.500}\n  pgsub      {:.500}",
                    show(&expected),
                    show(&found)
                );
                differences += 1;
                // The two may no longer hold the same rows.
                if is_change || found.is_err() != expected.is_err() {
                    break;
                }
            }
            if expected.is_err_and(|code| code == "25P02") {
                sessions.iter_mut().for_each(|session| drop(session.run("ROLLBACK")));
            }
        }
    }
    assert_eq!(differences, 0);
    assert!(answered > 100, "only {answered} statements gave rows");
    assert!(malformed < answered / 20, "{malformed} statements were malformed, and {answered} gave rows");
}
