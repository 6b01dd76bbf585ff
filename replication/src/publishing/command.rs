//! Runs the commands of a replication connection.

use parking_lot::Mutex;
use pgsub_engine::change_log::SlotOptions;
use pgsub_engine::{Client, CommandTag, Context, ExportedSnapshot, Isolation, ResultColumn, Session};
use pgsub_planner::parse::NamedOption;
use pgsub_types::{Batch, Error, Result, Type, Value, bail};

use super::grammar::{self, Command};
use super::sender::{Link, Sender};
use super::{PLUGIN, check_plugin};

/// That of the slot just made, until the session's next command.
#[derive(Default)]
struct Exported(Mutex<Option<ExportedSnapshot>>);

pub fn run_command(session: &mut Session, text: &str, client: &mut dyn Client, link: &Mutex<dyn Link>) -> Result<()> {
    let mut sender = None;
    let tag = session.run_command(text, |context| {
        context.transaction().session_state::<Exported>().0.lock().take();
        let slots = context.engine().slots();
        Ok(match grammar::parse(text)? {
            Command::IdentifySystem => identify_system(context, client).map(|()| "IDENTIFY_SYSTEM")?,
            Command::CreateSlot { name, temporary, plugin, options } => {
                check_plugin(&plugin)?;
                create_slot(context, &name, temporary, &options, client).map(|()| "CREATE_REPLICATION_SLOT")?
            }
            Command::DropSlot { name, waits } => {
                slots.remove(context, &name, waits).map(|()| "DROP_REPLICATION_SLOT")?
            }
            Command::AlterSlot { name, options } => {
                let slot = slots.hold(context, &name, false)?;
                let options = slot_options(slot.state().options, &options)?;
                slot.change(|slot| slot.options = options).map(|()| "ALTER_REPLICATION_SLOT")?
            }
            Command::Start { slot, from, options } => {
                context.forbid_transaction_block("START_REPLICATION")?;
                sender = Some(Sender::new(context, &slot, from, &options)?);
                "START_REPLICATION"
            }
        })
    })?;
    // After the command's transaction, whose snapshot would keep old rows for as long as the stream lasts.
    if let Some(sender) = sender {
        sender.run(&mut *link.lock())?;
        client.complete(&CommandTag::rows("COPY", 0));
    }
    client.complete(&CommandTag::new(tag));
    Ok(())
}

fn send_row(context: &Context, client: &mut dyn Client, row: [(&str, Type, Value); 4]) -> Result<()> {
    let (columns, values): (Vec<_>, Vec<_>) =
        row.into_iter().map(|(name, ty, value)| (ResultColumn::new(name, ty), value)).unzip();
    client.describe_rows(&columns, &[]);
    client.send_rows(&columns, &[], &Batch::from_rows(columns.len(), &[values]), context)
}

fn identify_system(context: &Context, client: &mut dyn Client) -> Result<()> {
    let (engine, database) = (context.engine(), context.catalog().database(context.database()));
    let row = [
        ("systemid", Type::TEXT, engine.system_identifier()?.to_string().into()),
        ("timeline", Type::INT8, Value::Int(1)),
        ("xlogpos", Type::TEXT, engine.durable_head()?.to_string().into()),
        ("dbname", Type::TEXT, database.map(|database| database.name.as_str()).into()),
    ];
    send_row(context, client, row)
}

fn create_slot(
    context: &Context,
    name: &str,
    temporary: bool,
    options: &[NamedOption],
    client: &mut dyn Client,
) -> Result<()> {
    NamedOption::check_distinct(options).map_err(Error::without_position)?;
    let (snapshot, others): (Vec<_>, Vec<_>) = options.iter().cloned().partition(|option| option.name == "snapshot");
    let snapshot = snapshot.first().map_or(Ok("export"), NamedOption::text)?;
    let (transaction, is_in_block) = (context.transaction(), context.is_in_block());
    let requirement = match snapshot {
        "export" if is_in_block => Some("not be called inside a transaction"),
        "use" if !is_in_block => Some("be called inside a transaction"),
        "use" if transaction.isolation() != Isolation::RepeatableRead => {
            Some("be called in REPEATABLE READ isolation mode transaction")
        }
        "use" if !transaction.characteristics().read_only => Some("be called in a read-only transaction"),
        "export" | "use" | "nothing" => None,
        _ => bail!(
            INVALID_PARAMETER_VALUE,
            "unrecognized value for CREATE_REPLICATION_SLOT option \"snapshot\": \"{snapshot}\""
        ),
    };
    if let Some(requirement) = requirement {
        bail!(ACTIVE_SQL_TRANSACTION, "CREATE_REPLICATION_SLOT ... (SNAPSHOT '{snapshot}') must {requirement}");
    }
    let (slots, options) =
        (context.engine().slots(), slot_options(SlotOptions { temporary, ..SlotOptions::default() }, &others)?);
    let (position, view) = slots.create(context, name, options)?;
    let exported = (snapshot == "export").then(|| ExportedSnapshot::new(context, view.clone()));
    if snapshot == "use" {
        transaction.adopt_snapshot(view).or_else(|error| slots.remove(context, name, false).and(Err(error)))?;
    }
    let row = [
        ("slot_name", Type::TEXT, name.into()),
        ("consistent_point", Type::TEXT, position.to_string().into()),
        ("snapshot_name", Type::TEXT, exported.as_ref().map(|exported| exported.id.as_str()).into()),
        ("output_plugin", Type::TEXT, PLUGIN.into()),
    ];
    *transaction.session_state::<Exported>().0.lock() = exported;
    send_row(context, client, row)
}

fn slot_options(mut known: SlotOptions, given: &[NamedOption]) -> Result<SlotOptions> {
    NamedOption::check_distinct(given).map_err(Error::without_position)?;
    for option in given {
        match option.name.as_str() {
            "two_phase" => known.two_phase = option.boolean()?,
            "failover" => known.failover = option.boolean()?,
            name => bail!(SYNTAX_ERROR, "unrecognized option: {name}"),
        }
    }
    Ok(known)
}
