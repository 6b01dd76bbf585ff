//! Accepts clients and gives each a thread while it is not idle.

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use pgsub_types::error;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::connection::{self, Connection};
use crate::login::Server;
use crate::parking::Parking;
use crate::wire::{Output, Severity};

/// Address space, not memory: only deeply nested statements touch much of it.
const STACK_BYTES: usize = 64 << 20;
/// Sockets beyond `max_connections`, for clients that are logging in or have come to cancel.
const SPARE_SOCKETS: usize = 256;
const BACKLOG: i32 = 4096;

struct Clients {
    server: Server,
    sockets: AtomicUsize,
    parking: Arc<Parking<(Connection, SocketSlot)>>,
}

/// `flag` is the option that gave the address.
pub fn bind(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = match TcpListener::bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!(
                "{address} is already in use; stop the program that listens there, or choose another port with {flag} HOST:PORT"
            )
        }
        result => result.with_context(|| format!("could not listen on \"{address}\" ({flag} takes HOST:PORT)"))?,
    };
    socket2::SockRef::from(&listener).listen(BACKLOG)?;
    Ok(listener)
}

/// Accepts clients on a thread of its own, for as long as the process runs.
pub fn start(listener: TcpListener, server: Server) -> std::io::Result<()> {
    // The usual soft limit of 1,024 files is too few for `max_connections`.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let clients = Arc::new(Clients { server, sockets: AtomicUsize::new(0), parking: Parking::start(resume)? });
    std::thread::Builder::new().name("listener".into()).spawn(move || accept(&listener, &clients))?;
    Ok(())
}

fn accept(listener: &TcpListener, clients: &Arc<Clients>) {
    loop {
        let started = listener.accept().and_then(|(socket, address)| {
            let slot = SocketSlot::take(clients);
            if clients.sockets.load(Ordering::Relaxed) > clients.server.engine.max_connections() + SPARE_SOCKETS {
                refuse(socket);
                return Ok(());
            }
            on_session_thread(move || attend(connection::open(&slot.0.server, socket, address).zip(Some(slot))))
        });
        if let Err(error) = started {
            tracing::warn!("could not accept a connection: {error}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

fn on_session_thread(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name("session".into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

/// Serves a connection until it ends or is parked.
fn attend(mut attended: Option<(Connection, SocketSlot)>) {
    while let Some((connection, slot)) = attended {
        let parking = slot.0.parking.clone();
        attended = connection.serve().and_then(|idle| parking.park(idle.socket(), (idle, slot)));
    }
}

fn resume(parked: (Connection, SocketSlot)) {
    if let Err(error) = on_session_thread(|| attend(Some(parked))) {
        tracing::warn!("closed a connection for want of a thread: {error}");
    }
}

fn refuse(mut socket: TcpStream) {
    let mut output = Output::default();
    output.report(Severity::Fatal, &error!(TOO_MANY_CONNECTIONS, "sorry, too many clients already"), "");
    _ = socket.set_nonblocking(true).and_then(|()| socket.write(&output.bytes));
}

/// Counts one open socket while it lives.
struct SocketSlot(Arc<Clients>);

impl SocketSlot {
    fn take(clients: &Arc<Clients>) -> Self {
        clients.sockets.fetch_add(1, Ordering::Relaxed);
        SocketSlot(clients.clone())
    }
}

impl Drop for SocketSlot {
    fn drop(&mut self) {
        self.0.sockets.fetch_sub(1, Ordering::Relaxed);
    }
}
