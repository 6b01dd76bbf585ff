//! LISTEN and NOTIFY. Both take effect when their transaction commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use pgsub_types::{Oid, Result, bail, memory_cap};

use crate::backend::Backend;

const PAYLOAD_BYTES_MAX: usize = 7999;
/// A listener that leaves this many undelivered makes NOTIFY fail.
const UNDELIVERED_MAX: usize = 1_000_000;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Notification {
    pub sender: u32,
    pub channel: String,
    pub payload: String,
}

#[derive(Clone)]
pub(crate) enum ChannelAction {
    Listen(String),
    /// `None` is every channel.
    Unlisten(Option<String>),
    Notify(Arc<Notification>),
}

/// A session's side.
#[derive(Default)]
pub(crate) struct Mailbox {
    pub channels: BTreeSet<String>,
    undelivered: Vec<Arc<Notification>>,
    undelivered_bytes: usize,
}

impl Mailbox {
    pub fn add(&mut self, notification: Arc<Notification>) {
        self.undelivered_bytes += size_of::<Notification>() + notification.channel.len() + notification.payload.len();
        self.undelivered.push(notification);
    }

    pub fn take(&mut self) -> Vec<Arc<Notification>> {
        self.undelivered_bytes = 0;
        std::mem::take(&mut self.undelivered)
    }

    fn check_room(&self) -> Result<()> {
        if self.undelivered.len() >= UNDELIVERED_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "too many notifications in the NOTIFY queue");
        }
        memory_cap::check("The notifications that a listener has not read", self.undelivered_bytes)
    }
}

type Listeners = BTreeMap<u32, Arc<Backend>>;

#[derive(Default)]
pub(crate) struct Channels(Mutex<HashMap<(Oid, String), Listeners>>);

impl Channels {
    pub fn notification(&self, sender: &Backend, channel: &str, payload: &str) -> Result<ChannelAction> {
        match (channel.len(), payload.len()) {
            (0, _) => bail!(INVALID_PARAMETER_VALUE, "channel name cannot be empty"),
            (64.., _) => bail!(INVALID_PARAMETER_VALUE, "channel name too long"),
            (_, length) if length > PAYLOAD_BYTES_MAX => bail!(INVALID_PARAMETER_VALUE, "payload string too long"),
            _ => {}
        }
        if let Some(listeners) = self.0.lock().get(&(sender.database, channel.to_owned())) {
            listeners.values().try_for_each(|listener| listener.mailbox.lock().check_room())?;
        }
        let notification = Notification { sender: sender.pid, channel: channel.into(), payload: payload.into() };
        Ok(ChannelAction::Notify(Arc::new(notification)))
    }

    /// Carries out what a committed transaction asked for.
    pub fn perform(&self, backend: &Arc<Backend>, actions: &[ChannelAction]) {
        let mut channels = self.0.lock();
        for action in actions {
            let mut mailbox = backend.mailbox.lock();
            match action {
                ChannelAction::Listen(channel) => {
                    mailbox.channels.insert(channel.clone());
                    channels
                        .entry((backend.database, channel.clone()))
                        .or_default()
                        .insert(backend.pid, backend.clone());
                }
                ChannelAction::Unlisten(which) => {
                    for channel in
                        mailbox.channels.extract_if(.., |name| which.as_ref().is_none_or(|which| which == name))
                    {
                        let key = (backend.database, channel);
                        let listeners = channels.entry(key.clone()).or_default();
                        listeners.remove(&backend.pid);
                        if listeners.is_empty() {
                            channels.remove(&key);
                        }
                    }
                }
                ChannelAction::Notify(_) => {}
            }
        }
        let mut sent = HashSet::default();
        for action in actions {
            if let ChannelAction::Notify(notification) = action
                && sent.insert(notification)
                && let Some(listeners) = channels.get(&(backend.database, notification.channel.clone()))
            {
                listeners.values().for_each(|listener| listener.deliver(notification.clone()));
            }
        }
    }
}
