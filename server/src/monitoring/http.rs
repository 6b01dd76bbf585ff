//! `/metrics`, `/healthz` and `/readyz`: one small request to a connection.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::Monitor;

const CONNECTIONS_MAX: usize = 64;
const REQUEST_BYTES_MAX: usize = 16 << 10;
const HEADERS_MAX: usize = 100;
const PATIENCE: Duration = Duration::from_secs(5);

/// Answers on threads of its own, for as long as the process runs.
pub fn start(listener: TcpListener, monitor: Arc<Monitor>) -> io::Result<()> {
    let accept = move || {
        let in_progress = Arc::new(());
        for socket in listener.incoming() {
            let (monitor, counted) = (monitor.clone(), in_progress.clone());
            let started = socket.and_then(|socket| {
                let is_admitted = Arc::strong_count(&counted) <= CONNECTIONS_MAX + 1;
                is_admitted
                    .then(|| thread::Builder::new().spawn(move || (serve(&monitor, socket), counted).0))
                    .transpose()
            });
            if started.is_err() {
                thread::sleep(PATIENCE / 50);
            }
        }
    };
    thread::Builder::new().name("http".into()).spawn(accept).map(drop)
}

fn serve(monitor: &Monitor, mut socket: TcpStream) -> io::Result<()> {
    let request = read_request(&mut socket)?;
    let (status, body) = match request.as_ref().map(|(method, path)| (method.as_str(), path.as_str())) {
        None => ("400 Bad Request", "not an HTTP request, or too long\n".into()),
        Some(("GET" | "HEAD", path)) => answer(monitor, path.split('?').next().unwrap_or(path)),
        Some(_) => ("405 Method Not Allowed", "only GET and HEAD are allowed\n".into()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
         Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    socket.set_write_timeout(Some(PATIENCE))?;
    socket.write_all(if request.is_some_and(|(method, _)| method == "HEAD") { head } else { head + &body }.as_bytes())
}

/// The method and the path; `None` for a bad request.
fn read_request(socket: &mut TcpStream) -> io::Result<Option<(String, String)>> {
    let (deadline, mut bytes, mut length) = (Instant::now() + PATIENCE, vec![0; REQUEST_BYTES_MAX], 0);
    loop {
        socket.set_read_timeout(Some(deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?))?;
        let received = socket.read(&mut bytes[length..])?;
        length += received;
        let mut headers = [httparse::EMPTY_HEADER; HEADERS_MAX];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..length]) {
            Ok(httparse::Status::Complete(_)) => {
                return Ok(request.method.map(String::from).zip(request.path.map(String::from)));
            }
            Ok(httparse::Status::Partial) if received > 0 && length < REQUEST_BYTES_MAX => {}
            _ => return Ok(None),
        }
    }
}

fn answer(monitor: &Monitor, path: &str) -> (&'static str, String) {
    const OK: &str = "200 OK";
    match path {
        "/healthz" => (OK, "ok\n".into()),
        "/metrics" | "/readyz" => match monitor.report() {
            Ok(report) if path == "/metrics" => (OK, report.metrics()),
            Ok(report) if report.ready => (OK, "ready\n".into()),
            Ok(_) => ("503 Service Unavailable", "starting, or still making the first copy\n".into()),
            Err(error) => {
                tracing::error!("could not read the server's status: {error:#}");
                ("500 Internal Server Error", "see the server's log\n".into())
            }
        },
        _ => ("404 Not Found", "try /metrics, /healthz or /readyz\n".into()),
    }
}
