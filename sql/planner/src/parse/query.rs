//! SELECT, VALUES and TABLE, with set operations, WITH and windows.

use pgsub_types::{Result, error};

use super::ast::*;
use super::{Parser, syntax_error};
use pgsub_types::identifier::label_needs_as;

impl Parser<'_> {
    fn starts_query_at(&self, ahead: usize) -> bool {
        match self.word_at(ahead) {
            "select" | "with" | "table" => true,
            word => word == "values" && self.symbol_at(ahead + 1) == "(",
        }
    }

    /// Whether the parentheses that come next hold a query and nothing else, as `((SELECT 1) + 1)` does not.
    pub fn at_parenthesized_query(&self) -> bool {
        let opened = (0..=super::DEPTH_MAX as usize).take_while(|ahead| self.symbol_at(*ahead) == "(").count();
        if opened == 0 || !self.starts_query_at(opened) {
            return false;
        }
        // Each inner parenthesis must be followed by more of the query.
        (1..opened).all(|ahead| {
            let next = self.past_parentheses(ahead);
            self.symbol_at(next) == ")"
                || matches!(
                    self.word_at(next),
                    "union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch" | "for"
                )
        })
    }

    /// SELECT, VALUES, TABLE, INSERT, UPDATE, DELETE or MERGE.
    pub fn data_statement(&mut self) -> Result<DataStatement> {
        self.nested(|parser| {
            let with = parser.with_clause()?;
            Ok(match parser.word() {
                "insert" | "update" | "delete" | "merge" => DataStatement::Change(parser.change(with)?),
                _ => DataStatement::Query(parser.query_after(with)?),
            })
        })
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        self.nested(|parser| {
            let with = parser.with_clause()?;
            parser.query_after(with)
        })
    }

    fn query_after(&mut self, with: Option<With>) -> Result<Box<Query>> {
        let mut query = self.set_operations(false)?;
        let repeated =
            |clause: &str, position| syntax_error(format!("multiple {clause} clauses not allowed"), position);
        if let Some(with) = with {
            let position = with.tables[0].name.position;
            if query.with.replace(with).is_some() {
                return Err(repeated("WITH", position));
            }
        }
        if self.at("order") {
            if !query.order_by.is_empty() {
                return Err(repeated("ORDER BY", self.peek(2).start));
            }
            query.order_by = self.order_by()?;
        }
        loop {
            let position = self.position();
            let (clause, slot, value) = match self.eat_any(&["limit", "offset", "fetch", "for read only", "for"]) {
                None => break,
                Some("limit") => ("LIMIT", &mut query.limit, self.limit()?),
                Some("offset") => {
                    let offset = self.expr()?;
                    self.eat_any(&["row", "rows"]);
                    ("OFFSET", &mut query.offset, offset)
                }
                Some("fetch") => {
                    self.expect_any(&["first", "next"])?;
                    let omitted = matches!(self.word(), "row" | "rows");
                    let count = if omitted { Expr::new(ExprKind::Integer(1), position) } else { self.expr()? };
                    self.expect_any(&["row", "rows"])?;
                    query.with_ties = self.expect_any(&["only", "with ties"])? != "only";
                    ("LIMIT", &mut query.limit, count)
                }
                Some("for") => {
                    query.locking.push(self.locking()?);
                    continue;
                }
                Some(_) => continue,
            };
            if slot.replace(value.into()).is_some() {
                return Err(repeated(clause, position));
            }
        }
        if query.with_ties && query.order_by.is_empty() {
            return Err(error!(SYNTAX_ERROR, "WITH TIES cannot be specified without ORDER BY clause"));
        }
        if query.with_ties && query.locking.iter().any(|locking| locking.wait == LockWait::SkipLocked) {
            return Err(error!(SYNTAX_ERROR, "SKIP LOCKED and WITH TIES options cannot be used together"));
        }
        Ok(query)
    }

    fn limit(&mut self) -> Result<Expr> {
        let position = self.position();
        let limit = if self.eat("all") { Expr::new(ExprKind::Null, position) } else { self.expr()? };
        if self.at_symbol(",") {
            return Err(syntax_error("LIMIT #,# syntax is not supported", position)
                .with_hint("Use separate LIMIT and OFFSET clauses."));
        }
        Ok(limit)
    }

    fn locking(&mut self) -> Result<Locking> {
        let strength = match self.expect_any(&["update", "no key update", "share", "key share"])? {
            "update" => LockStrength::Update,
            "no key update" => LockStrength::NoKeyUpdate,
            "share" => LockStrength::Share,
            _ => LockStrength::KeyShare,
        };
        let tables = self.after("of", |parser| parser.list(Self::qualified_name))?.unwrap_or_default();
        let wait = match self.eat_any(&["nowait", "skip locked"]) {
            Some("nowait") => LockWait::NoWait,
            Some(_) => LockWait::SkipLocked,
            None => LockWait::Block,
        };
        Ok(Locking { strength, tables, wait })
    }

    /// A chain of INTERSECTs, or else of the looser UNIONs and EXCEPTs.
    fn set_operations(&mut self, intersections: bool) -> Result<Box<Query>> {
        let operand =
            |parser: &mut Self| if intersections { parser.simple_query() } else { parser.set_operations(true) };
        let (mut left, mut chain) = (operand(self)?, None);
        loop {
            let operator = match (self.word(), intersections) {
                ("intersect", true) => SetOperator::Intersect,
                ("union", false) => SetOperator::Union,
                ("except", false) => SetOperator::Except,
                _ => return Ok(left),
            };
            self.advance();
            let all = !self.eat("distinct") && self.eat("all");
            let right = *self.nested(operand)?;
            match &mut left.body {
                QueryBody::SetOperation { operands, .. } if chain == Some((operator, all)) => operands.push(right),
                _ => {
                    left = Box::new(QueryBody::SetOperation { operator, all, operands: vec![*left, right] }.into());
                    self.grow()?;
                }
            }
            // Only a union stays flat once it is planned.
            if operator != SetOperator::Union {
                self.grow()?;
            }
            chain = Some((operator, all));
        }
    }

    fn simple_query(&mut self) -> Result<Box<Query>> {
        let position = self.position();
        let body = if self.eat("select") {
            QueryBody::Select(self.select()?)
        } else if self.eat("values") {
            QueryBody::Values(self.list(|parser| parser.parenthesized_list(Self::expr))?)
        } else if self.eat("table") {
            QueryBody::Select(Box::new(Select {
                items: vec![SelectItem { expr: Expr::new(ExprKind::Star(Vec::new()), position), alias: None }],
                from: vec![FromItem::Table { table: self.table_name()?, alias: None, sample: None }],
                ..Select::default()
            }))
        } else {
            return self.parenthesized(Self::query);
        };
        Ok(Box::new(body.into()))
    }

    /// What follows `SELECT`.
    fn select(&mut self) -> Result<Box<Select>> {
        let mut select = Box::<Select>::default();
        if !self.eat("all") && self.eat("distinct") {
            select.distinct =
                Some(self.after("on", |parser| parser.parenthesized_list(Self::expr))?.unwrap_or_default());
        }
        let no_items = self.at_statement_end()
            || self.at_symbol(")")
            || matches!(
                self.word(),
                "from"
                    | "where"
                    | "into"
                    | "group"
                    | "having"
                    | "window"
                    | "union"
                    | "intersect"
                    | "except"
                    | "order"
                    | "limit"
                    | "offset"
                    | "fetch"
                    | "for"
            );
        if !no_items || select.distinct.is_some() {
            select.items = self.list(Self::select_item)?;
        }
        select.into = self.after("into", Self::select_into)?;
        select.from = self.after("from", Self::table_references)?.unwrap_or_default();
        select.filter = self.after("where", Self::expr)?;
        if self.eat("group") {
            self.expect("by")?;
            select.group_distinct = !self.eat("all") && self.eat("distinct");
            select.group_by = self.list(Self::group_item)?;
        }
        select.having = self.after("having", Self::expr)?;
        if self.eat("window") {
            select.windows = self.list(|parser| {
                let name = parser.identifier()?;
                parser.expect("as")?;
                Ok((name, parser.window()?))
            })?;
        }
        Ok(select)
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        let position = self.position();
        if self.eat_symbol("*") {
            return Ok(SelectItem { expr: Expr::new(ExprKind::Star(Vec::new()), position), alias: None });
        }
        let expr = self.expr()?;
        let labelled = self.eat("as") || self.is_name_at(0, |_| true) && !label_needs_as(self.word());
        Ok(SelectItem { expr, alias: if labelled { Some(self.label()?) } else { None } })
    }

    fn select_into(&mut self) -> Result<Box<SelectInto>> {
        let has_prefix = self.word_at(1) == "table" || self.is_name_at(1, |kind| kind != super::Category::Reserved);
        let prefixes =
            ["temporary", "temp", "local temporary", "local temp", "global temporary", "global temp", "unlogged"];
        let prefix = if has_prefix { self.eat_any(&prefixes) } else { None };
        self.eat("table");
        let unlogged = prefix == Some("unlogged");
        Ok(Box::new(SelectInto { table: self.qualified_name()?, temporary: prefix.is_some() && !unlogged, unlogged }))
    }

    fn group_item(&mut self) -> Result<GroupItem> {
        if self.at_symbol("(") && self.symbol_at(1) == ")" {
            self.skip(2);
            return Ok(GroupItem::Empty);
        }
        if self.eat("grouping sets") {
            return Ok(GroupItem::Sets(self.nested(|parser| parser.parenthesized_list(Self::group_item))?));
        }
        let keyword = if self.symbol_at(1) == "(" { self.eat_any(&["rollup", "cube"]) } else { None };
        Ok(match keyword {
            Some("rollup") => GroupItem::Rollup(self.parenthesized_list(Self::expr)?),
            Some(_) => GroupItem::Cube(self.parenthesized_list(Self::expr)?),
            None => GroupItem::Expr(self.expr()?),
        })
    }

    /// An `ORDER BY` clause, or nothing.
    pub(super) fn order_by(&mut self) -> Result<Vec<OrderItem>> {
        if !self.eat("order") {
            return Ok(Vec::new());
        }
        self.expect("by")?;
        self.order_items()
    }

    pub(super) fn order_items(&mut self) -> Result<Vec<OrderItem>> {
        self.list(|parser| {
            let expr = parser.expr()?;
            let using = parser.after("using", Self::operator_name)?;
            let descending = using.is_none() && parser.eat_any(&["asc", "desc"]) == Some("desc");
            let nulls_first = parser.eat_any(&["nulls first", "nulls last"]).map(|phrase| phrase == "nulls first");
            Ok(OrderItem { expr, descending, using, nulls_first })
        })
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        let position = self.position();
        self.parenthesized(|parser| {
            let named = parser.at_identifier() && !matches!(parser.word(), "partition" | "range" | "rows" | "groups");
            Ok(Window {
                base: if named { Some(parser.identifier()?) } else { None },
                partition_by: parser.after("partition by", |parser| parser.list(Self::expr))?.unwrap_or_default(),
                order_by: parser.order_by()?,
                frame: parser.frame()?,
                position,
            })
        })
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        use FrameBound::*;
        let unit = match self.eat_any(&["rows", "range", "groups"]) {
            None => return Ok(None),
            Some("rows") => FrameUnit::Rows,
            Some("range") => FrameUnit::Range,
            Some(_) => FrameUnit::Groups,
        };
        let (between, position) = (self.eat("between"), self.position());
        let start = self.frame_bound()?;
        let end = if between { self.expect("and").and_then(|()| self.frame_bound())? } else { CurrentRow };
        let problem = match (&start, &end) {
            (UnboundedFollowing, _) => Some("frame start cannot be UNBOUNDED FOLLOWING"),
            (_, UnboundedPreceding) => Some("frame end cannot be UNBOUNDED PRECEDING"),
            (CurrentRow, Preceding(_)) => Some("frame starting from current row cannot have preceding rows"),
            (Following(_), _) if !between => Some("frame starting from following row cannot end with current row"),
            (Following(_), Preceding(_) | CurrentRow) => {
                Some("frame starting from following row cannot have preceding rows")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(error!(WINDOWING_ERROR, "{problem}").at(position));
        }
        let exclusion =
            match self.after("exclude", |parser| parser.expect_any(&["current row", "group", "ties", "no others"]))? {
                Some("current row") => FrameExclusion::CurrentRow,
                Some("group") => FrameExclusion::Group,
                Some("ties") => FrameExclusion::Ties,
                _ => FrameExclusion::NoOthers,
            };
        Ok(Some(Frame { unit, start, end, exclusion, has_between: between }))
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        Ok(match self.eat_any(&["unbounded preceding", "unbounded following", "current row"]) {
            Some("unbounded preceding") => FrameBound::UnboundedPreceding,
            Some("unbounded following") => FrameBound::UnboundedFollowing,
            Some(_) => FrameBound::CurrentRow,
            None => match (self.expr()?, self.expect_any(&["preceding", "following"])?) {
                (offset, "preceding") => FrameBound::Preceding(offset),
                (offset, _) => FrameBound::Following(offset),
            },
        })
    }

    fn with_clause(&mut self) -> Result<Option<With>> {
        self.after("with", |parser| {
            Ok(With { recursive: parser.eat("recursive"), tables: parser.list(Self::common_table)? })
        })
    }

    fn common_table(&mut self) -> Result<CommonTable> {
        let (name, columns) = (self.located_identifier()?, self.optional_column_list()?);
        self.expect("as")?;
        self.grow()?;
        Ok(CommonTable {
            name,
            columns,
            materialized: self.eat_any(&["materialized", "not materialized"]).map(|phrase| phrase == "materialized"),
            statement: self.parenthesized(Self::data_statement)?,
            search: self.after("search", |parser| {
                let breadth_first = parser.expect_any(&["breadth first by", "depth first by"])? == "breadth first by";
                let columns = parser.list(Self::identifier)?;
                parser.expect("set")?;
                Ok(Search { breadth_first, columns, sequence_column: parser.identifier()? })
            })?,
            cycle: self.after("cycle", Self::cycle)?,
        })
    }

    fn cycle(&mut self) -> Result<Box<Cycle>> {
        let columns = self.list(Self::identifier)?;
        self.expect("set")?;
        let mark_column = self.identifier()?;
        let [mut mark_value, mut mark_default] =
            [true, false].map(|mark| Expr::new(ExprKind::Bool(mark), self.position()));
        if self.eat("to") {
            mark_value = self.restricted_expr()?;
            self.expect("default")?;
            mark_default = self.restricted_expr()?;
        }
        self.expect("using")?;
        Ok(Box::new(Cycle { columns, mark_column, mark_value, mark_default, path_column: self.identifier()? }))
    }
}
