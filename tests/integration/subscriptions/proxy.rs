//! Stands between pgsub and a test's publisher, to hold up a query or to damage an answer.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::thread;

use pgsub_harness::{Database, wait_until};

use super::pair::reader_conninfo;

/// Shows each message to a hook before passing it on. If the hook shortens it, the link breaks there.
/// Returns the connection string that leads through it.
pub fn start(
    publisher: &Database,
    on_request: impl Fn(&mut Vec<u8>) + Send + Sync + 'static,
    on_answer: impl Fn(&mut Vec<u8>) + Send + Sync + 'static,
) -> String {
    let (listener, hooks) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new((on_request, on_answer)));
    let (port, publisher_port) = (listener.local_addr().unwrap().port(), publisher.port);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, hooks) = (TcpStream::connect(("127.0.0.1", publisher_port)).unwrap(), hooks.clone());
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| (forward(&server, &client, 1, &hooks.1), client.shutdown(Shutdown::Both)));
                    _ = (forward(&client, &server, 0, &hooks.0), server.shutdown(Shutdown::Both));
                });
            });
        }
    });
    format!("{} sslmode=disable", reader_conninfo(&Database { port, ..publisher.clone() }))
}

/// A client's first message has no type byte.
fn forward(
    mut from: &TcpStream,
    mut to: &TcpStream,
    mut type_bytes: usize,
    hook: &dyn Fn(&mut Vec<u8>),
) -> io::Result<()> {
    to.set_nodelay(true)?;
    loop {
        let mut frame = vec![0; type_bytes + 4];
        from.read_exact(&mut frame)?;
        let length = u32::from_be_bytes(frame[type_bytes..].try_into().unwrap());
        frame.resize(type_bytes + length as usize, 0);
        from.read_exact(&mut frame[type_bytes + 4..])?;
        hook(&mut frame);
        to.write_all(&frame)?;
        if frame.len() < type_bytes + length as usize {
            return Ok(());
        }
        type_bytes = 1;
    }
}

/// Holds up the queries that contain some text, until it is opened.
pub struct Gate {
    conninfo: String,
    reached_and_opened: Arc<[OnceLock<()>; 2]>,
}

impl Gate {
    pub fn start(publisher: &Database, text: &'static str) -> Gate {
        let reached_and_opened = Arc::new([OnceLock::new(), OnceLock::new()]);
        let shared = reached_and_opened.clone();
        let hold_up = move |frame: &mut Vec<u8>| {
            if String::from_utf8_lossy(frame).contains(text) {
                _ = shared[0].set(());
                shared[1].wait();
            }
        };
        Gate { conninfo: start(publisher, hold_up, |_| {}), reached_and_opened }
    }

    pub fn conninfo(&self) -> &str {
        &self.conninfo
    }

    #[track_caller]
    pub fn wait_until_reached(&self) {
        wait_until("the query is sent", || self.reached_and_opened[0].get().is_some());
    }

    pub fn open(&self) {
        _ = self.reached_and_opened[1].set(());
    }
}
