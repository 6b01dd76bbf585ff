//! EXPLAIN. Its costs are in rough microseconds of one core.

mod expression;
mod format;
mod operators;

use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_planner::bind::{self, Action, BoundStatement};
use pgsub_planner::parse::ast::{DataStatement, QueryBody};
use pgsub_planner::parse::ddl::Ddl;
use pgsub_planner::parse::utility::Utility;
use pgsub_planner::parse::{NamedOption, Statement};
use pgsub_types::{Batch, Datum, Error, Oid, Result, Type, bail, error};

use self::format::{Field, Node};
use self::operators::Describer;
use super::{Arguments, Plan, Rows};
use crate::exec::{Measures, Program};
use crate::{Context, ResultColumn, optimize};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Json,
    Yaml,
    Xml,
}

pub(super) struct Options {
    format: Format,
    analyze: bool,
    verbose: bool,
    costs: bool,
    timing: bool,
    summary: bool,
    generic_plan: bool,
}

impl Options {
    pub fn read(given: &[NamedOption]) -> Result<Options> {
        let mut format = Format::Text;
        for option in given {
            let unknown = |value| {
                error!(
                    INVALID_PARAMETER_VALUE,
                    "unrecognized value for EXPLAIN option \"{}\": \"{value}\"", option.name
                )
            };
            match option.name.as_str() {
                "format" => {
                    format = match option.text()? {
                        "text" => Format::Text,
                        "json" => Format::Json,
                        "yaml" => Format::Yaml,
                        "xml" => Format::Xml,
                        value => return Err(unknown(value).at(option.position)),
                    }
                }
                "analyze" | "analyse" | "verbose" | "costs" | "timing" | "summary" | "generic_plan" => {}
                // These add figures about parts that pgsub does not have.
                "buffers" | "wal" | "settings" | "memory" | "serialize" => {}
                name => return Err(error!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\"").at(option.position)),
            }
        }
        let flag = |name: &str, default: bool| {
            given.iter().rfind(|option| option.name == name).map_or(Ok(default), NamedOption::boolean)
        };
        let analyze = flag("analyze", flag("analyse", false)?)?;
        for name in ["timing", "wal"] {
            if flag(name, false)? && !analyze {
                bail!(INVALID_PARAMETER_VALUE, "EXPLAIN option {} requires ANALYZE", name.to_uppercase());
            }
        }
        let generic_plan = flag("generic_plan", false)?;
        if generic_plan && analyze {
            bail!(INVALID_PARAMETER_VALUE, "EXPLAIN options ANALYZE and GENERIC_PLAN cannot be used together");
        }
        let (verbose, costs) = (flag("verbose", false)?, flag("costs", true)?);
        Ok(Options {
            format,
            analyze,
            verbose,
            costs,
            timing: flag("timing", analyze)?,
            summary: flag("summary", analyze)?,
            generic_plan,
        })
    }

    pub fn columns(&self) -> Arc<[ResultColumn]> {
        let ty = match self.format {
            Format::Json => Type::JSON,
            Format::Xml => Type::XML,
            _ => Type::TEXT,
        };
        Arc::new([ResultColumn::new("QUERY PLAN", ty)])
    }
}

pub(super) fn explain(
    context: &Context,
    options: &[NamedOption],
    statement: &Statement,
    arguments: &Arguments,
) -> Result<Rows> {
    let options = Options::read(options)?;
    let started = Instant::now();
    let (data, arguments) = planned_part(context, statement, arguments, &options)?;
    let bound = context.binder().with_parameters(arguments.types.to_vec()).statement(&data)?;
    if bound.parameters.len() > arguments.types.len() && !options.generic_plan {
        bail!(UNDEFINED_PARAMETER, "there is no parameter ${}", bound.parameters.len());
    }
    let (node, times) = describe(context, &options, bound, &arguments, started)?;
    let times = ["Planning Time", "Execution Time"].into_iter().zip(times).filter(|_| options.summary);
    let times = times.map(|(name, time)| (name, format!("{:.3}", time.as_secs_f64() * 1000.0)));
    let mut lines = Vec::new();
    let write = match options.format {
        Format::Text => {
            node.write_text(None, &mut lines);
            None
        }
        Format::Json => Some(format::json as fn(_) -> _),
        Format::Yaml => Some(format::yaml as _),
        Format::Xml => Some(format::xml as _),
    };
    match write {
        None => lines.extend(times.map(|(name, time)| format!("{name}: {time} ms"))),
        Some(write) => {
            let times = times.map(|(name, time)| (name, Field::Bare(time)));
            lines.push(write([("Plan", Field::Plan(node.into()))].into_iter().chain(times).collect()));
        }
    }
    let rows: Vec<_> = lines.iter().map(|line| [Datum::from_text(line).to_value()]).collect();
    Rows::of_batch(options.columns(), Batch::from_rows(1, &rows), "EXPLAIN", context)
}

/// The query or change within the statement, and its arguments.
fn planned_part(
    context: &Context,
    statement: &Statement,
    arguments: &Arguments,
    options: &Options,
) -> Result<(DataStatement, Arguments)> {
    let query = match statement {
        Statement::Data(DataStatement::Query(query)) if super::creates_table(statement) => {
            let mut query = query.clone();
            if let QueryBody::Select(select) = &mut query.body {
                select.into = None;
            }
            query
        }
        Statement::Data(data) => return Ok((data.clone(), arguments.clone())),
        Statement::Utility(utility) => match &**utility {
            Utility::Declare(cursor) => return Ok((DataStatement::Query(cursor.query.clone()), arguments.clone())),
            Utility::Execute { name, arguments: given } => {
                let prepared = context.prepared_statements().get(name)?;
                let data = prepared.data().ok_or_else(|| Error::unsupported("EXPLAIN of this prepared statement"))?;
                return Ok((data.clone(), prepared.evaluate_arguments(name, given, arguments, context)?));
            }
            _ => bail!(SYNTAX_ERROR, "EXPLAIN takes a query, INSERT, UPDATE, DELETE or MERGE"),
        },
        Statement::Ddl(ddl) if let Ddl::CreateTableAs(create) = &**ddl => create.query.tree.clone(),
        _ => bail!(SYNTAX_ERROR, "EXPLAIN takes a query, INSERT, UPDATE, DELETE or MERGE"),
    };
    if options.analyze {
        return Err(Error::unsupported("EXPLAIN ANALYZE of a statement that creates a table"));
    }
    Ok((DataStatement::Query(query), arguments.clone()))
}

/// The command and the table of a change.
fn target_of(change: &bind::Change) -> (&'static str, Oid) {
    let command = match change.action {
        Action::Insert(_) => "Insert",
        Action::Update(_) => "Update",
        Action::Delete => "Delete",
        Action::Merge { .. } => "Merge",
    };
    (command, change.table)
}

/// The plan, the time taken to make it and, under ANALYZE, the time taken to run it.
fn describe(
    context: &Context,
    options: &Options,
    bound: BoundStatement,
    arguments: &Arguments,
    started: Instant,
) -> Result<(Node, Vec<Duration>)> {
    let mut targets = vec![if let bind::Body::Change(change) = &bound.body { Some(target_of(change)) } else { None }];
    targets.extend(bound.cte_changes.iter().map(|(_, change)| Some(target_of(change))));
    // Operators are known by their addresses, so each query stays in its box.
    let (mut queries, mut measures) = (Vec::new(), Measures::default());
    let plan = Plan::compile_by(bound, context, &mut |query, context| {
        let query = Box::new(optimize::query(query, context)?);
        let program = Program::measured(&query, context, &mut measures);
        queries.push(query);
        program
    })?;
    let mut times = vec![started.elapsed()];
    if options.analyze {
        plan.lock_tables(context.transaction())?;
        plan.start(arguments.values.clone(), context.next_statement()?)?.drain(&mut |_| Ok(()))?;
        times.push(started.elapsed() - times[0]);
    }
    let nodes = queries.iter().zip(targets).map(|(query, target)| {
        let source = Describer::describe(context, options, query, &measures);
        let Some((command, table)) = target else { return source };
        let mut node = Node::of("ModifyTable", command).saying("Operation", command).on(table, None, context, options);
        node.adopt(source, "Outer", None);
        node
    });
    let node = nodes.reduce(|mut node, change| {
        node.adopt(change, "InitPlan", Some("CTE".into()));
        node
    });
    Ok((node.ok_or_else(|| Error::internal("a statement with no plan"))?, times))
}
