//! The `pgsub` server: reads its options, opens the engine, starts replication and serves clients until told to stop.

mod allocator;
mod answers;
mod bootstrap;
mod commands;
mod connection;
mod control;
mod listener;
mod login;
mod monitoring;
mod options;
mod parking;
mod progress;
mod scram;
mod system_memory;
mod tls;
mod walsender;
mod wire;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use anyhow::anyhow;
use pgsub_engine::{Config, Engine};
use pgsub_replication::Replication;
use pgsub_types::{Interrupt, InterruptReason, memory_cap};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::bootstrap::Variables;
use crate::control::Control;
use crate::monitoring::Monitor;
use crate::options::{Invocation, LogFormat, Options};
use crate::tls::Tls;

fn main() -> ExitCode {
    pgsub_storage::read_fail_points();
    let outcome = match Invocation::read() {
        Invocation::Ask(command) => commands::run(&command),
        Invocation::Serve(options) => run(&options).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("pgsub: {error:#}");
        ExitCode::FAILURE
    })
}

fn start_log(options: &Options) {
    let log =
        tracing_subscriber::fmt().with_writer(|| progress::Log).with_max_level(options.log_level).with_target(false);
    match options.log_format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

fn run(options: &Options) -> anyhow::Result<()> {
    start_log(options);
    allocator::release_freed_memory_regularly()?;
    memory_cap::set(options.memory_cap.unwrap_or_else(system_memory::allowed_bytes));
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    // Whatever can be wrong with the options is found before the data directory is touched.
    let variables = Variables::read()?;
    let tls = options
        .tls_cert
        .as_ref()
        .zip(options.tls_key.as_ref())
        .map(|(certificate, key)| Tls::load(certificate, key))
        .transpose()?;
    let socket = listener::bind(&options.listen, "--listen")?;
    let http = options.http.as_ref().map(|address| listener::bind(address, "--http")).transpose()?;
    let address = socket.local_addr()?;

    let settings = vec![
        ("listen_addresses", address.ip().to_string()),
        ("port", address.port().to_string()),
        ("ssl", tls.is_some().to_string()),
    ];
    let config = Config { directory: options.data_dir.clone(), memory_bytes: options.memory, settings };
    let replication = Arc::new(Replication::default());
    let engine =
        Engine::open(config, replication.clone(), || variables.bootstrap(&options.data_dir)).map_err(explained)?;
    let monitor = Arc::new(Monitor::new(engine.clone(), replication.clone(), options.data_dir.clone()));
    http.map(|http| monitoring::http::start(http, monitor.clone())).transpose()?;
    let control = Control::start(&options.data_dir, engine.clone(), monitor.clone()).inspect_err(|error| {
        tracing::warn!("pgsub status and pgsub backup will not work, for want of a socket: {error}")
    });
    let stopping = Interrupt::default();
    let signal_watch = thread::spawn({
        let (engine, stopping) = (engine.clone(), stopping.clone());
        move || {
            signals.forever().take_while(|signal| *signal == SIGHUP).for_each(|_| engine.reload_settings());
            stopping.raise(InterruptReason::Terminate);
        }
    });
    let started = replication.start(&engine).and_then(|()| {
        let Some(publisher) = &options.publisher else { return Ok(()) };
        replication.ensure_subscription(&engine, engine.defaults().1, publisher, &options.publication, &stopping)
    });
    if started.is_ok() {
        monitor.start_serving();
        listener::start(socket, login::Server { engine: engine.clone(), tls })?;
        progress::start(engine.clone(), replication.clone())?;
        announce(options, &engine, address);
        _ = signal_watch.join();
        tracing::info!("stopping");
    }
    drop(control);
    replication.stop();
    let stopped = engine.shutdown();
    if stopping.reason().is_some() { stopped } else { started.and(stopped) }.map_err(explained)
}

/// The message with its detail and hint.
fn explained(error: pgsub_types::Error) -> anyhow::Error {
    anyhow!("{error:#}")
}

fn announce(options: &Options, engine: &Engine, address: SocketAddr) {
    let catalog = engine.catalog();
    let (user, database) = engine.defaults();
    let user = catalog.role(user).map_or("postgres", |role| &role.name);
    let database = catalog.database(database).map(|database| &database.name).filter(|database| *database != user);
    let database = database.map_or(String::new(), |name| format!(" -d {name}"));
    let host = if address.ip().is_unspecified() { "localhost".to_owned() } else { address.ip().to_string() };
    tracing::info!(
        "pgsub {} is ready; connect with: psql -h {host} -p {} -U {user}{database}",
        env!("CARGO_PKG_VERSION"),
        address.port()
    );
    let password_file = bootstrap::password_file(&options.data_dir);
    if password_file.exists() {
        tracing::info!("the generated password is in {}", password_file.display());
    }
}
