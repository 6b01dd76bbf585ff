//! Dispatches the statements that are neither queries, changes nor DDL.

use std::sync::Arc;

use pgsub_planner::parse::Statement;
use pgsub_planner::parse::ast::{DataStatement, QueryBody};
use pgsub_planner::parse::utility::{DeclareCursor, Utility};
use pgsub_types::{Result, Type, bail, error};

use super::set_constraints::set_constraints;
use super::{Arguments, CachedPlan, Outcome, Prepared, Rows, Scroller, explain, maintenance, settings};
use crate::exec::Spool;
use crate::notify::ChannelAction;
use crate::{CommandTag, Context, Format, ResultColumn, routine};

/// Whether running it fixes the snapshot of a REPEATABLE READ transaction.
pub(crate) fn reads_rows(statement: &Statement) -> bool {
    use Utility::{Call, Copy, Declare, Do, Execute, Explain, Prepare, Vacuum};
    match statement {
        Statement::Utility(utility) => {
            matches!(
                **utility,
                Call(_)
                    | Do { .. }
                    | Copy(_)
                    | Declare(_)
                    | Execute { .. }
                    | Explain { .. }
                    | Prepare { .. }
                    | Vacuum { .. }
            )
        }
        _ => true,
    }
}

/// The columns that it would give if it ran now.
pub(crate) fn describe(
    context: &Context,
    utility: &Utility,
    parameters: &[Type],
) -> Result<Option<Arc<[ResultColumn]>>> {
    Ok(match utility {
        Utility::Call(call) => routine::result_columns(
            &context.binder().with_parameters(parameters.to_vec()).procedure_call(call)?.expr.ty,
        ),
        Utility::Show(name) => Some(settings::columns(name.as_deref())),
        Utility::Explain { options, .. } => Some(explain::Options::read(options)?.columns()),
        Utility::Execute { name, .. } => context.prepared_statements().get(name).ok().and_then(|it| it.columns.clone()),
        Utility::Fetch { cursor, is_move: false, .. } => context.cursor_columns(cursor).ok(),
        _ => None,
    })
}

pub(super) fn execute(context: &Context, utility: &Utility, text: &Arc<str>, arguments: &Arguments) -> Result<Outcome> {
    let transaction = context.transaction();
    let no_block = |command: &str| {
        let error = error!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks");
        if context.is_in_block() { Ok(()) } else { Err(error) }
    };
    let warn_if_no_block = |command| no_block(command).unwrap_or_else(|warning| context.warning(warning));
    let tag = match utility {
        Utility::Transaction(_) => {
            bail!(FEATURE_NOT_SUPPORTED, "transaction commands are not allowed within another statement")
        }
        Utility::Copy(_) => bail!(FEATURE_NOT_SUPPORTED, "cannot COPY to/from client within another statement"),
        Utility::Set { setting, is_local, is_reset } => {
            if *is_local {
                warn_if_no_block("SET LOCAL");
            }
            context.set(&setting.name, setting.value.as_deref(), *is_local)?;
            if *is_reset { "RESET" } else { "SET" }
        }
        Utility::ResetAll => transaction.reset_all().map(|()| "RESET")?,
        Utility::SetTransaction(modes) => {
            warn_if_no_block("SET TRANSACTION");
            transaction.set_modes("transaction", modes).map(|()| "SET")?
        }
        Utility::SetSessionCharacteristics(modes) => {
            transaction.set_modes("default_transaction", modes).map(|()| "SET")?
        }
        Utility::SetSnapshot(id) => crate::snapshots::import(transaction, id).map(|()| "SET")?,
        Utility::SetConstraints { constraints, deferred } => {
            warn_if_no_block("SET CONSTRAINTS");
            set_constraints(context, constraints, *deferred).map(|()| "SET CONSTRAINTS")?
        }
        Utility::Show(name) => return settings::show(context, name.as_deref()).map(Outcome::Rows),
        Utility::AlterSystem(setting) => settings::alter_system(context, setting.as_ref()).map(|()| "ALTER SYSTEM")?,
        Utility::Prepare { name, types, statement } => {
            let declared =
                types.iter().map(|ty| Ok(context.binder().type_name(ty)?.0)).collect::<Result<Vec<Type>>>()?;
            let prepared = Prepared::of_data(text.clone(), statement.clone(), &declared, &|| context.next_statement())?;
            context
                .prepared_statements()
                .add(name, Arc::new(Prepared { from_sql: true, ..prepared }))
                .map(|()| "PREPARE")?
        }
        Utility::Execute { name, arguments: given } => {
            let prepared = context.prepared_statements().get(name)?;
            let arguments = prepared.evaluate_arguments(name, given, arguments, context)?;
            return match (prepared.ready(&|| context.next_statement())?, &prepared.statement) {
                (Some((plan, context)), _) => plan.start(arguments.values, context),
                (None, Some(statement)) => context.nested()?.execute(statement, &prepared.text, &arguments),
                (None, None) => Ok(Outcome::Done(CommandTag::Empty)),
            };
        }
        Utility::Deallocate(name) => {
            let statements = context.prepared_statements();
            match name {
                Some(name) => statements.get(name).map(|_| statements.0.lock().remove(name)).map(|_| "DEALLOCATE")?,
                None => {
                    statements.0.lock().clear();
                    "DEALLOCATE ALL"
                }
            }
        }
        Utility::Declare(cursor) => {
            if !cursor.hold {
                no_block("DECLARE CURSOR")?;
            }
            declare(context, cursor, text, arguments).map(|()| "DECLARE CURSOR")?
        }
        Utility::Fetch { cursor, direction, is_move: true } => {
            return Ok(Outcome::Done(CommandTag::Counted("MOVE", context.fetch(cursor, *direction, &mut |_| Ok(()))?)));
        }
        Utility::Fetch { cursor, direction, .. } => {
            let mut rows = Spool::default();
            let tag = CommandTag::Counted(
                "FETCH",
                context.fetch(cursor, *direction, &mut |batch| rows.push(batch, context))?,
            );
            return Ok(Outcome::Rows(Rows::computed(context.cursor_columns(cursor)?, rows, tag, context.clone())));
        }
        Utility::Close(Some(name)) => context.close_cursor(name).map(|()| "CLOSE CURSOR")?,
        Utility::Close(None) => {
            context.portals().remove_since(0);
            "CLOSE CURSOR ALL"
        }
        Utility::Explain { options, statement } => {
            return explain::explain(context, options, statement, arguments).map(Outcome::Rows);
        }
        Utility::Lock { tables, mode, nowait } => {
            no_block("LOCK TABLE")?;
            maintenance::lock(context, tables, mode, *nowait).map(|()| "LOCK TABLE")?
        }
        Utility::Discard(what) => maintenance::discard(context, *what)?,
        Utility::Listen(channel) => {
            transaction.on_channels(ChannelAction::Listen(channel.clone()));
            "LISTEN"
        }
        Utility::Unlisten(channel) => {
            transaction.on_channels(ChannelAction::Unlisten(channel.clone()));
            "UNLISTEN"
        }
        Utility::Notify { channel, payload } => transaction.notify(channel, payload).map(|()| "NOTIFY")?,
        Utility::Vacuum { is_vacuum, options, tables } => {
            maintenance::vacuum(context, *is_vacuum, options, tables)?;
            if *is_vacuum { "VACUUM" } else { "ANALYZE" }
        }
        Utility::Do { language, body } => {
            context.run_anonymous(language, body, context.has_transaction_to_itself()).map(|()| "DO")?
        }
        Utility::Call(call) => {
            let bound = context.binder().with_parameters(arguments.types.to_vec()).procedure_call(call)?;
            return context.call_procedure(bound, arguments.values.clone(), context.has_transaction_to_itself());
        }
        Utility::Checkpoint if !context.is_superuser() => {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to execute CHECKPOINT command")
        }
        Utility::Checkpoint => {
            let store = context.engine().store();
            store.wait_durable(store.snapshot().seq()).map(|()| "CHECKPOINT")?
        }
    };
    Ok(Outcome::Done(CommandTag::Done(tag.into())))
}

fn declare(context: &Context, cursor: &DeclareCursor, text: &Arc<str>, arguments: &Arguments) -> Result<()> {
    let locks_rows = !cursor.query.locking.is_empty();
    if locks_rows && (cursor.hold || cursor.scroll == Some(true)) {
        let kind = if cursor.hold { "CURSOR WITH HOLD" } else { "SCROLL CURSOR" };
        bail!(FEATURE_NOT_SUPPORTED, "DECLARE {kind} ... FOR UPDATE is not supported");
    }
    let query = DataStatement::Query(cursor.query.clone());
    let bind =
        |context: &Context| context.binder().with_parameters(arguments.types.to_vec()).for_cursor().statement(&query);
    let (plan, context) = CachedPlan::default().ready(&|| context.next_statement(), &bind)?;
    if !plan.is_plain_query() {
        bail!(FEATURE_NOT_SUPPORTED, "DECLARE CURSOR must not contain data-modifying statements in WITH");
    }
    let reads_nothing = matches!(&cursor.query.body, QueryBody::Select(select) if select.from.is_empty())
        && cursor.query.order_by.is_empty();
    let scroller = Scroller::open(
        plan,
        arguments.values.clone(),
        context.clone(),
        cursor.scroll.or((locks_rows || reads_nothing).then_some(false)),
    )?;
    let format = if cursor.binary { Format::Binary } else { Format::Text };
    context.declare_cursor(&cursor.name, text.clone(), scroller, format, cursor.hold)
}
