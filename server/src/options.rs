//! The command line, and the variables that stand in for its flags.

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use tracing::Level;

const MEMORY_BYTES_MIN: u64 = 16 << 20;

const VARIABLES: &str = "\
Variables that set up a new data directory, each also as NAME_FILE:
  POSTGRES_PASSWORD  The superuser's password [default: generated into DIR/password]
  POSTGRES_USER      The superuser's name [default: postgres]
  POSTGRES_DB        The default database [default: the superuser's name]";

const EXIT_CODES: &str = "\
Exit codes:
  0  Every subscription is applying changes
  1  One is still copying, disabled, or cannot go on
  3  No server answers";

pub enum Invocation {
    Serve(Options),
    Ask(Command),
}

impl Invocation {
    /// Exits on `--help`, `--version` or a mistake.
    pub fn read() -> Invocation {
        let matches = Command::augment_subcommands(Options::command()).get_matches();
        match matches.subcommand() {
            Some(_) => Command::from_arg_matches(&matches).map(Invocation::Ask),
            None => Options::from_arg_matches(&matches).map(Invocation::Serve),
        }
        .unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a running server's subscriptions, lag, copy progress and slots
    #[command(after_help = EXIT_CODES)]
    Status {
        /// The server's data directory
        #[arg(long, env = "PGSUB_DATA_DIR", value_name = "DIR")]
        data_dir: PathBuf,

        /// Print JSON
        #[arg(long)]
        json: bool,

        /// Exit with 0 once the first copy can be read, even if replication has stopped, and otherwise with 1
        #[arg(long)]
        ready: bool,
    },

    /// Copy a running server's data, as of one moment, into a new data directory
    Backup {
        /// The server's data directory
        #[arg(long, env = "PGSUB_DATA_DIR", value_name = "DIR")]
        data_dir: PathBuf,

        /// Where the server writes the copy; it must be missing or empty
        directory: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A light read/write PostgreSQL replica that subscribes by logical replication.
#[derive(Parser)]
#[command(name = "pgsub", version, after_help = VARIABLES)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Options {
    /// Where the data is kept; created if missing
    #[arg(long, env = "PGSUB_DATA_DIR", value_name = "DIR")]
    pub data_dir: PathBuf,

    /// The address on which clients connect
    #[arg(long, env = "PGSUB_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:5433")]
    pub listen: String,

    /// The PostgreSQL server to subscribe to, as a libpq connection string or URI
    #[arg(long, env = "PGSUB_PUBLISHER", value_name = "CONNINFO", hide_env_values = true)]
    pub publisher: Option<String>,

    /// The publications to subscribe to, separated by commas [default: the publisher's only one]
    #[arg(long, env = "PGSUB_PUBLICATION", value_name = "NAMES", requires = "publisher", value_delimiter = ',')]
    pub publication: Vec<String>,

    /// Memory for caches and queries together, such as 512MB or 2GB
    #[arg(long, env = "PGSUB_MEMORY", value_name = "SIZE", default_value = "256MB", value_parser = parse_memory)]
    pub memory: usize,

    /// The memory at which the system would kill the server; a value or query that takes over an eighth of it and cannot
    /// spill is refused [default: the container's limit, or else the machine's memory]
    #[arg(long, env = "PGSUB_MEMORY_CAP", value_name = "SIZE", value_parser = parse_memory)]
    pub memory_cap: Option<usize>,

    /// A PEM certificate chain, with which clients may use TLS
    #[arg(long, env = "PGSUB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "PGSUB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// An address for /metrics, /healthz and /readyz, which need no password
    #[arg(long, env = "PGSUB_HTTP", value_name = "HOST:PORT")]
    pub http: Option<String>,

    /// How the log on standard error is written
    #[arg(long, env = "PGSUB_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    /// The least that is logged: error, warn, info or debug
    #[arg(long, env = "PGSUB_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: Level,
}

fn parse_memory(text: &str) -> Result<usize, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_lowercase().as_str() {
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return Err("give a number and a unit (kB, MB, GB or TB), such as 512MB".into()),
    };
    let number: f64 = number.trim().parse().map_err(|_| format!("\"{number}\" is not a number"))?;
    match (number * (1u64 << shift) as f64) as u64 {
        ..MEMORY_BYTES_MIN => Err(format!("pgsub needs at least {}MB", MEMORY_BYTES_MIN >> 20)),
        bytes => usize::try_from(bytes).map_err(|_| "that is more than this machine can address".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_needs_a_unit_and_a_floor() {
        assert_eq!(parse_memory("256MB"), Ok(256 << 20));
        assert_eq!(parse_memory(" 1.5 GiB"), Ok(3 << 29));
        for bad in ["256", "1MB", "-1GB", "MB", "12 parsecs"] {
            assert!(parse_memory(bad).is_err(), "{bad}");
        }
    }
}
