//! DROP SUBSCRIPTION.

use std::time::Duration;

use pgsub_catalog::{Edit, Subscription};
use pgsub_engine::Context;
use pgsub_protocol::Mode;
use pgsub_types::{Result, error};

use crate::Replication;
use crate::cut_over::resume_sequences;
use crate::definition::Definition;
use crate::follow::release_all;
use crate::publisher;
use crate::publisher::Publisher;
use crate::record::{Records, latest};

/// For another connection to let go of the slot.
const DROP_PATIENCE: Duration = Duration::from_secs(15);

impl Replication {
    /// The slot goes last, and before the commit: a crash between the two leaves a subscription that makes a new one.
    pub(super) fn drop(&self, context: &Context, subscription: &Subscription) -> Result<()> {
        let (transaction, definition) = (context.transaction(), Definition::of(subscription)?);
        if definition.slot_name.is_some() {
            context.forbid_transaction_block("DROP SUBSCRIPTION")?;
        }
        self.stop_worker(subscription.oid);
        let publisher = Publisher::of(context.catalog(), subscription, &definition, context.interrupt())?;
        let mut connection = definition.slot_name.as_ref().map(|_| publisher.connect(Mode::Replication));
        let mut reachable = connection.as_mut().and_then(|connection| connection.as_mut().ok());
        reachable.iter_mut().for_each(|connection| connection.set_silence_limit(Some(DROP_PATIENCE)));
        resume_sequences(context, subscription.oid, reachable)?;
        release_all(transaction, subscription.oid)?;
        Records(subscription.oid).retire(transaction, subscription)?;
        warn_of_prepared(context, subscription)?;
        transaction.edit_catalog(Edit::Delete(subscription.oid))?;
        let Some((slot, connection)) = definition.slot_name.as_ref().zip(connection) else { return Ok(()) };
        let dropped = connection.and_then(|mut connection| publisher::drop_slot(&mut connection, slot));
        context.interrupt().check()?;
        match dropped {
            Ok(true) => context.notice(format!("dropped replication slot \"{slot}\" on publisher")),
            Ok(false) => context.notice(format!("replication slot \"{slot}\" does not exist on publisher, skipping")),
            Err(cause) => context.warning(
                error!(WARNING, "could not drop replication slot \"{slot}\" on publisher: {cause}")
                    .with_detail("The publisher keeps WAL for as long as the slot exists.")
                    .with_hint(format!("Run on the publisher: {}", publisher::drop_slot_command(slot))),
            ),
        }
        Ok(())
    }
}

fn warn_of_prepared(context: &Context, subscription: &Subscription) -> Result<()> {
    for prepared in Records(subscription.oid).pending_prepared(&latest(context.transaction()))? {
        let gid = crate::prepared::gid(subscription.oid, prepared.xid);
        context.warning(
            error!(WARNING, "prepared transaction \"{gid}\" stays, and holds its locks")
                .with_detail(format!("The publisher calls it \"{}\".", prepared.gid))
                .with_hint(format!("Run COMMIT PREPARED '{gid}' or ROLLBACK PREPARED '{gid}'.")),
        );
    }
    Ok(())
}
