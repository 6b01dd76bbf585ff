//! What a session or a background worker keeps between transactions, and what others may see of it.

use std::any::{Any, TypeId};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pgsub_storage::Locker;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Env, Interrupt, InterruptReason, NO_TYPMOD, Oid, Result, Type, Value, io};

use crate::context::Scope;
use crate::notify::{Mailbox, Notification};
use crate::settings::{SessionSettings, Settings};
use crate::{Engine, Level, Notice, Waker};

type NoticeSink = Box<dyn Fn(&Notice) + Send + Sync>;

pub(crate) struct Backend {
    pub pid: u32,
    pub database: Oid,
    pub login_user: Oid,
    /// `pg_stat_activity.backend_type`
    pub kind: &'static str,
    pub client: Option<ClientLink>,
    pub started_at: i64,
    pub interrupt: Interrupt,
    pub locker: Mutex<Locker>,
    pub settings: Mutex<SessionSettings>,
    /// Those of the latest statements, newest last, to be used again if nothing has changed.
    pub scope: Mutex<Vec<Arc<Scope>>>,
    pub temporary_schema_name: String,
    pub notices: OnceLock<NoticeSink>,
    pub mailbox: Mutex<Mailbox>,
    pub activity: Mutex<Activity>,
    pub state: ValuesByType,
    pub random: pgsub_functions::RandomState,
    pub writers: crate::change_log::WriterCount,
}

pub(crate) struct ClientLink {
    pub address: Option<SocketAddr>,
    pub is_encrypted: bool,
    pub cancel_key: Vec<u8>,
    pub waker: Arc<dyn Waker>,
}

#[derive(Clone, Default)]
pub(crate) struct Activity {
    /// `pg_stat_activity.state`
    pub state: &'static str,
    pub changed_at: i64,
    /// `None` for a statement that may hold a password.
    pub query: Option<Arc<str>>,
    pub query_start: Option<i64>,
    pub transaction_start: Option<i64>,
}

/// One value of each type, made on first use.
#[derive(Default)]
pub(crate) struct ValuesByType(Mutex<Vec<(TypeId, Arc<dyn Any + Send + Sync>)>>);

impl ValuesByType {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut values = self.0.lock();
        let at = values.iter().position(|(id, _)| *id == TypeId::of::<T>()).unwrap_or_else(|| {
            values.push((TypeId::of::<T>(), Arc::new(T::default())));
            values.len() - 1
        });
        values[at].1.clone().downcast().expect("a value is kept under its own type")
    }

    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.0.lock()));
    }
}

impl Backend {
    pub fn new(
        engine: &Engine,
        pid: u32,
        database: Oid,
        settings: Arc<Settings>,
        kind: &'static str,
        interrupt: Interrupt,
    ) -> Backend {
        let started_at = timestamp::now();
        Backend {
            pid,
            database,
            login_user: settings.session_user,
            kind,
            client: None,
            started_at,
            locker: Mutex::new(engine.store().locks().locker(pid as i32, interrupt.clone())),
            interrupt,
            settings: Mutex::new(SessionSettings::new(settings)),
            scope: Mutex::default(),
            temporary_schema_name: crate::temporary::schema_name(pid),
            notices: OnceLock::new(),
            mailbox: Mutex::default(),
            activity: Mutex::new(Activity { state: "idle", changed_at: started_at, ..Activity::default() }),
            state: ValuesByType::default(),
            random: Default::default(),
            writers: Default::default(),
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().current.clone()
    }

    /// As an `inet`.
    pub fn client_host(&self, env: &dyn Env) -> Result<Value> {
        let address = self.client.as_ref().and_then(|client| client.address);
        address.map_or(Ok(Value::Null), |address| {
            io::parse_text(&Type::INET, NO_TYPMOD, &address.ip().to_canonical().to_string(), env)
        })
    }

    pub fn has_cancel_key(&self, key: &[u8]) -> bool {
        let differences = |own: &[u8]| own.iter().zip(key).fold(0, |sum, (own, given)| sum | (own ^ given));
        self.client
            .as_ref()
            .is_some_and(|link| link.cancel_key.len() == key.len() && differences(&link.cancel_key) == 0)
    }

    pub fn terminate(&self) {
        self.interrupt.raise(InterruptReason::Terminate);
        if let Some(client) = &self.client {
            client.waker.terminate();
        }
    }

    pub fn deliver(&self, notification: Arc<Notification>) {
        self.mailbox.lock().add(notification);
        if let Some(client) = &self.client {
            client.waker.notify();
        }
    }

    /// Sends a notice to the client. With no client, a warning is logged.
    pub fn notice(&self, notice: Notice) {
        if self.client.is_none() {
            if notice.level == Level::Warning {
                tracing::warn!("{:#}", notice.report);
            }
        } else if notice.level == Level::Info || notice.level >= self.settings().client_min_messages {
            self.notices.get().inspect(|send| send(&notice));
        }
    }
}
