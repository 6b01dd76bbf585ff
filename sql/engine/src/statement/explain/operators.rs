//! Describes a plan's operators under the names that PostgreSQL has for the like, which tools know.

use pgsub_planner::optimize::Estimator;
use pgsub_planner::plan::{
    ColumnSet, Expr, ExprKind, Join, JoinKind, KeyRange, Plan, Query, SetOperator, Subquery, TableScan,
};
use pgsub_types::Oid;
use pgsub_types::identifier::quote_identifier;

use super::Options;
use super::expression::Writer;
use super::format::{Field, Fields, Node};
use crate::Context;
use crate::exec::{Actual, Measures};

/// Assumed of a value whose size varies.
const VARYING_WIDTH: usize = 32;

pub(super) struct Describer<'a> {
    context: &'a Context,
    options: &'a Options,
    query: &'a Query,
    measures: &'a Measures,
    writer: Writer<'a>,
    estimator: Estimator<'a>,
    read: ColumnSet,
}

impl Node {
    pub(super) fn of(kind: &str, title: impl Into<String>) -> Node {
        Node { title: title.into(), summary: vec![("Node Type", Field::Text(kind.into()))], ..Node::default() }
    }

    fn named(kind: &str) -> Node {
        Node::of(kind, kind)
    }

    pub(super) fn saying(mut self, name: &'static str, text: &str) -> Node {
        self.summary.push((name, Field::Text(text.into())));
        self
    }

    pub(super) fn adopt(&mut self, mut child: Node, relationship: &str, label: Option<String>) {
        child.summary.insert(1, ("Parent Relationship", Field::Text(relationship.into())));
        child.summary.splice(2..2, label.iter().map(|label| ("Subplan Name", Field::Text(label.clone()))));
        self.children.push(Node { label, ..child });
    }

    /// Names the table that it reads or changes.
    pub(super) fn on(mut self, table: Oid, alias: Option<&str>, context: &Context, options: &Options) -> Node {
        let Some(table) = context.catalog().relation(table) else { return self };
        self.title += " on ";
        self = self.saying("Relation Name", &table.name);
        if options.verbose {
            let schema = context.catalog().schema_name(table.schema);
            self.title += &format!("{}.", quote_identifier(schema));
            self = self.saying("Schema", schema);
        }
        self.title += &quote_identifier(&table.name);
        if let Some(alias) = alias.filter(|alias| *alias != table.name) {
            self.title += &format!(" {}", quote_identifier(alias));
        }
        self.saying("Alias", alias.unwrap_or(&table.name))
    }
}

impl<'a> Describer<'a> {
    pub fn describe(context: &'a Context, options: &'a Options, query: &'a Query, measures: &'a Measures) -> Node {
        let mut read: ColumnSet = query.output.iter().copied().collect();
        query.plan.walk(&mut |plan| plan.add_read(&mut read));
        let writer = Writer::new(context, &query.plan, &query.columns, options.verbose);
        Describer { context, options, query, measures, writer, estimator: Estimator::new(context), read }
            .node(&query.plan)
    }

    /// Filters, computed columns and common tables are shown as parts of the operator beneath them.
    fn node(&mut self, top: &'a Plan) -> Node {
        let estimate = self.options.costs.then(|| self.estimator.plan(top));
        let mut layers = vec![top];
        while let Plan::Filter { input, .. } | Plan::Compute { input, .. } | Plan::With { body: input, .. } =
            layers[layers.len() - 1]
        {
            layers.push(input);
        }
        let plan = layers[layers.len() - 1];
        let mut node = self.operator(plan);
        let filters = layers.iter().rev().flat_map(|layer| match layer {
            Plan::Filter { conditions, .. } => &conditions[..],
            Plan::Scan(scan) => &scan.filter,
            _ => &[],
        });
        node.details.extend(self.conditions("Filter", filters.collect()));
        let output: Vec<_> = match std::ptr::eq(top, &self.query.plan) {
            true => self.query.output.clone(),
            false => top.produced().iter().filter(|id| self.read.contains(*id)).collect(),
        };
        if self.options.verbose && !output.is_empty() {
            node.details.insert(0, ("Output", Field::List(output.iter().map(|id| self.writer.column(*id)).collect())));
        }
        if let Some(estimate) = estimate {
            let width = |id| usize::try_from(self.query.columns[id].ty.length()).unwrap_or(VARYING_WIDTH);
            let (cost, rows, width) =
                (estimate.cost / 1000.0, estimate.rows, output.into_iter().map(width).sum::<usize>());
            node.title += &format!("  (cost=0.00..{cost:.2} rows={rows:.0} width={width})");
            let figures = [
                ("Startup Cost", "0.00".into()),
                ("Total Cost", format!("{cost:.2}")),
                ("Plan Rows", format!("{rows:.0}")),
                ("Plan Width", width.to_string()),
            ];
            node.summary.extend(figures.map(|(name, figure)| (name, Field::Bare(figure))));
        }
        if let Some(actual) = self.measures.of(top).filter(|_| self.options.analyze) {
            self.add_actual(&mut node, &actual);
        }
        self.add_children(&mut node, &layers);
        node
    }

    fn add_actual(&self, node: &mut Node, actual: &Actual) {
        let loops = actual.loops.max(1) as f64;
        let (time, rows) = (
            format!("{:.3}", actual.time.as_secs_f64() * 1000.0 / loops),
            format!("{:.2}", actual.rows as f64 / loops),
        );
        node.title += &match (actual.loops, self.options.timing) {
            (0, _) => " (never executed)".into(),
            (loops, true) => format!(" (actual time=0.000..{time} rows={rows} loops={loops})"),
            (loops, false) => format!(" (actual rows={rows} loops={loops})"),
        };
        let times = [("Actual Startup Time", "0.000".into()), ("Actual Total Time", time)]
            .into_iter()
            .filter(|_| self.options.timing);
        let figures = times.chain([("Actual Rows", rows), ("Actual Loops", actual.loops.to_string())]);
        node.summary.extend(figures.map(|(name, figure)| (name, Field::Bare(figure))));
    }

    fn add_children(&mut self, node: &mut Node, layers: &[&'a Plan]) {
        fn find<'e>(expr: &'e Expr, found: &mut Vec<&'e Subquery>) {
            if let ExprKind::Subquery(subquery) = &expr.kind {
                found.push(subquery);
            }
            expr.for_each_child(&mut |child| find(child, found));
        }
        let mut subqueries = Vec::new();
        for layer in layers {
            if let Plan::With { cte, .. } = layer {
                node.adopt(self.node(&cte.query.plan), "InitPlan", Some(format!("CTE {}", cte.name)));
            }
            match layer {
                // Its range has a copy of each value in these.
                Plan::Scan(scan) => {
                    scan.access.conditions.iter().chain(&scan.filter).for_each(|expr| find(expr, &mut subqueries))
                }
                _ => layer.for_each_expr(&mut |expr| find(expr, &mut subqueries)),
            }
        }
        let (plan, mut is_first) = (layers[layers.len() - 1], true);
        plan.for_each_input(&mut |input| {
            let side = if std::mem::take(&mut is_first) { "Outer" } else { "Inner" };
            if !(input.is_unit() && matches!(plan, Plan::Functions { .. })) {
                node.adopt(self.node(input), if matches!(plan, Plan::Append { .. }) { "Member" } else { side }, None);
            }
        });
        for subquery in subqueries {
            let name = self.writer.subplan_name(subquery);
            node.adopt(
                self.node(&subquery.plan),
                if name.starts_with("Init") { "InitPlan" } else { "SubPlan" },
                Some(name),
            );
        }
    }

    fn conditions(&mut self, name: &'static str, conditions: Vec<&Expr>) -> Option<(&'static str, Field)> {
        (!conditions.is_empty()).then(|| (name, Field::Text(self.writer.joined(conditions, " AND "))))
    }

    fn list<'e>(&mut self, name: &'static str, exprs: impl IntoIterator<Item = &'e Expr>) -> Fields {
        let items: Vec<_> = exprs.into_iter().map(|expr| self.writer.expr(expr)).collect();
        if items.is_empty() { Vec::new() } else { vec![(name, Field::List(items))] }
    }

    fn operator(&mut self, plan: &'a Plan) -> Node {
        let hashed = || Node::of("Aggregate", "HashAggregate").saying("Strategy", "Hashed");
        match plan {
            Plan::Scan(scan) => self.scan(scan),
            Plan::Join(join) => self.join(join),
            Plan::Virtual(scan) => {
                Node::named("Seq Scan").on(scan.table, Some(&scan.alias), self.context, self.options)
            }
            Plan::Values { rows, .. } if rows.is_empty() => {
                Node { details: vec![("One-Time Filter", Field::Text("false".into()))], ..Node::named("Result") }
            }
            Plan::Values { rows, .. } if rows.len() > 1 => Node::of("Values Scan", "Values Scan on \"*VALUES*\""),
            Plan::Values { .. } | Plan::Filter { .. } | Plan::Compute { .. } | Plan::With { .. } => {
                Node::named("Result")
            }
            Plan::Functions { input, items, .. } => Node {
                details: self.list("Function Call", items.iter().map(|item| &item.call)),
                ..Node::named(if input.is_unit() { "Function Scan" } else { "ProjectSet" })
            },
            Plan::Aggregate(aggregate) if aggregate.keys.is_empty() => {
                Node::named("Aggregate").saying("Strategy", "Plain")
            }
            Plan::Aggregate(aggregate) => {
                let mut details = self.list("Group Key", aggregate.keys.iter().map(|key| &key.1));
                details.extend(
                    aggregate.sets.iter().map(|sets| ("Grouping Set Count", Field::Bare(sets.len().to_string()))),
                );
                let sorted = || Node::of("Aggregate", "GroupAggregate").saying("Strategy", "Sorted");
                Node { details, ..if aggregate.sorted_keys.is_empty() { hashed() } else { sorted() } }
            }
            Plan::Distinct { keys, .. } => Node { details: self.list("Group Key", keys), ..hashed() },
            Plan::Window(window) => {
                let mut details = self.list("Partition Key", &window.partition);
                let order: Vec<_> = window.order.iter().map(|key| self.writer.sort_key(key)).collect();
                details.extend((!order.is_empty()).then_some(("Sort Key", Field::List(order))));
                Node { details, ..Node::named("WindowAgg") }
            }
            Plan::Append { .. } => Node::named("Append"),
            Plan::SetOperation { operator, all, .. } => {
                let name = if *operator == SetOperator::Except { "Except" } else { "Intersect" };
                let command = format!("{name}{}", if *all { " All" } else { "" });
                Node::of("SetOp", format!("HashSetOp {command}"))
                    .saying("Strategy", "Hashed")
                    .saying("Command", &command)
            }
            Plan::Sort { keys, .. } => {
                let keys = keys.iter().map(|key| self.writer.sort_key(key)).collect();
                Node { details: vec![("Sort Key", Field::List(keys))], ..Node::named("Sort") }
            }
            Plan::Limit { .. } => Node::named("Limit"),
            Plan::CteScan { name, .. } => {
                Node::of("CTE Scan", format!("CTE Scan on {}", quote_identifier(name))).saying("CTE Name", name)
            }
            Plan::Recursive(_) => Node::named("Recursive Union"),
            Plan::Lock { .. } => Node::named("LockRows"),
        }
    }

    fn scan(&mut self, scan: &TableScan) -> Node {
        let (access, table) = (&scan.access, self.context.catalog().relation(scan.table));
        let index = table.and_then(|table| access.index.map_or(table.row_key_index(), |oid| table.index(oid)));
        let node =
            match index.filter(|_| access.index.is_some() || access.ordered || access.range != KeyRange::default()) {
                None => Node::named("Seq Scan"),
                Some(index) => {
                    let title = format!(
                        "Index Scan{} using {}",
                        if access.backward { " Backward" } else { "" },
                        quote_identifier(&index.name)
                    );
                    let direction = if access.backward { "Backward" } else { "Forward" };
                    Node::of("Index Scan", title).saying("Scan Direction", direction).saying("Index Name", &index.name)
                }
            };
        let details = self.conditions("Index Cond", access.conditions.iter().collect()).into_iter().collect();
        Node { details, ..node.on(scan.table, Some(&scan.alias), self.context, self.options) }
    }

    fn join(&mut self, join: &Join) -> Node {
        let kind = match join.kind {
            JoinKind::Inner => "Inner",
            JoinKind::Left => "Left",
            JoinKind::Right => "Right",
            JoinKind::Full => "Full",
            JoinKind::Semi => "Semi",
            JoinKind::Anti => "Anti",
            JoinKind::RightSemi => "Right Semi",
            JoinKind::RightAnti => "Right Anti",
        };
        let (name, method) = if join.keys.is_empty() { ("Nested Loop", "Nested Loop") } else { ("Hash Join", "Hash") };
        let title = if join.kind == JoinKind::Inner { name.into() } else { format!("{method} {kind} Join") };
        let keys =
            join.keys.iter().map(|key| format!("({} = {})", self.writer.expr(&key.left), self.writer.expr(&key.right)));
        let keys = keys.reduce(|all, key| format!("({all} AND {key})")).map(|keys| ("Hash Cond", Field::Text(keys)));
        let details =
            keys.into_iter().chain(self.conditions("Join Filter", join.conditions.iter().collect())).collect();
        Node { details, ..Node::of(name, title).saying("Join Type", kind) }
    }
}
