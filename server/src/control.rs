//! How `pgsub status` and `pgsub backup` reach a running server: a line of JSON each way, over a socket in its data
//! directory. Whoever may open that may read all the data anyway, so there is no password.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use pgsub_engine::Engine;
use pgsub_types::{Interrupt, InterruptReason};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bootstrap::password_file;
use crate::monitoring::{Monitor, Report};

const SOCKET_NAME: &str = "control.sock";
const REQUEST_BYTES_MAX: u64 = 64 << 10;
const STATUS_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
enum Request {
    Status,
    Backup(PathBuf),
}

/// A socket's path is at most about 100 bytes long, so a deeper directory is named by a descriptor.
fn at_socket<T>(directory: &Path, open: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    match open(directory.join(SOCKET_NAME)) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            let directory = File::open(directory)?;
            open(format!("/proc/self/fd/{}/{SOCKET_NAME}", directory.as_raw_fd()).into())
        }
        opened => opened,
    }
}

/// Removes the socket when dropped.
pub struct Control(PathBuf);

impl Control {
    /// Call once the data directory is locked.
    pub fn start(directory: &Path, engine: Arc<Engine>, monitor: Arc<Monitor>) -> io::Result<Control> {
        let (path, directory) = (directory.join(SOCKET_NAME), directory.to_owned());
        _ = fs::remove_file(&path);
        let listener = at_socket(&directory, UnixListener::bind)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        let server = Arc::new(Server { directory, engine, monitor });
        thread::Builder::new().name("control".into()).spawn(move || {
            for socket in listener.incoming() {
                let server = server.clone();
                if socket.and_then(|socket| thread::Builder::new().spawn(move || server.serve(&socket))).is_err() {
                    thread::sleep(Duration::from_millis(100));
                }
            }
        })?;
        Ok(Control(path))
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

struct Server {
    directory: PathBuf,
    engine: Arc<Engine>,
    monitor: Arc<Monitor>,
}

impl Server {
    fn serve(&self, socket: &UnixStream) -> anyhow::Result<()> {
        let explained = |error| format!("{error:#}");
        match receive(socket.take(REQUEST_BYTES_MAX))? {
            Request::Status => send(socket, &self.monitor.report().map_err(explained)),
            Request::Backup(target) => {
                let interrupt = Interrupt::default();
                thread::scope(|scope| {
                    // The client says no more, so this returns when it has gone.
                    scope.spawn(|| (_ = { socket }.read(&mut [0]), interrupt.raise(InterruptReason::Cancel)));
                    let sent = send(socket, &self.backup(&target, &interrupt).map_err(explained));
                    _ = socket.shutdown(Shutdown::Both);
                    sent
                })
            }
        }
    }

    fn backup(&self, target: &Path, interrupt: &Interrupt) -> pgsub_types::Result<()> {
        pgsub_replication::backup(&self.engine, target, interrupt)?;
        if password_file(&self.directory).exists() {
            fs::copy(password_file(&self.directory), password_file(target))?;
            File::open(password_file(target))?.sync_all()?;
            File::open(target)?.sync_all()?;
        }
        tracing::info!(directory = ?target, "wrote a backup");
        Ok(())
    }
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> anyhow::Result<()> {
    Ok(socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

fn receive<T: DeserializeOwned>(socket: impl Read) -> anyhow::Result<T> {
    Ok(serde_json::from_str(&BufReader::new(socket).lines().next().context("it has stopped")??)?)
}

fn ask<T: DeserializeOwned>(directory: &Path, request: &Request, patience: Option<Duration>) -> anyhow::Result<T> {
    let name = directory.display();
    let socket = at_socket(directory, UnixStream::connect).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
            anyhow!("no server is running in data directory \"{name}\"")
        }
        _ => anyhow!("could not reach the server in data directory \"{name}\": {error}"),
    })?;
    socket.set_read_timeout(patience)?;
    send(&socket, request)?;
    receive::<Result<T, String>>(&socket).context("the server did not answer")?.map_err(anyhow::Error::msg)
}

pub fn status(directory: &Path) -> anyhow::Result<Report> {
    ask(directory, &Request::Status, Some(STATUS_PATIENCE))
}

pub fn backup(directory: &Path, target: &Path) -> anyhow::Result<()> {
    ask(directory, &Request::Backup(std::path::absolute(target)?), None)
}
