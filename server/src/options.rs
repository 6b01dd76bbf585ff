//! The command line, and the variables that stand in for its flags.

use std::path::PathBuf;

use clap::Parser;

const MEMORY_BYTES_MIN: u64 = 16 << 20;

const VARIABLES: &str = "\
Variables that set up a new data directory, each also as NAME_FILE:
  POSTGRES_PASSWORD  The superuser's password [default: generated into DIR/password]
  POSTGRES_USER      The superuser's name [default: postgres]
  POSTGRES_DB        The default database [default: the superuser's name]";

/// A light read/write PostgreSQL replica that subscribes by logical replication.
#[derive(Parser)]
#[command(name = "pgsub", version, after_help = VARIABLES)]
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

    /// A PEM certificate chain, with which clients may use TLS
    #[arg(long, env = "PGSUB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "PGSUB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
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
