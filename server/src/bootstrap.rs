//! The first superuser and database of a new data directory, from the variables that the postgres image reads.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pgsub_engine::Bootstrap;
use pgsub_types::Result;
use rand::distr::{Alphanumeric, SampleString};

const GENERATED_PASSWORD_LENGTH: usize = 24;
const NAME_BYTES_MAX: usize = 63;

pub struct Variables {
    user: String,
    database: String,
    password: Option<String>,
}

impl Variables {
    pub fn read() -> anyhow::Result<Variables> {
        let user = variable("POSTGRES_USER")?.unwrap_or_else(|| "postgres".into());
        let database = variable("POSTGRES_DB")?.unwrap_or_else(|| user.clone());
        if user.len().max(database.len()) > NAME_BYTES_MAX {
            bail!("POSTGRES_USER and POSTGRES_DB can be at most {NAME_BYTES_MAX} bytes long");
        }
        Ok(Variables { user, database, password: variable("POSTGRES_PASSWORD")? })
    }

    pub fn bootstrap(&self, directory: &Path) -> Result<Bootstrap> {
        let password = self.password.clone().map_or_else(|| generate_password(directory), Ok)?;
        let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
        Ok(Bootstrap { superuser: self.user.clone(), verifier, database: self.database.clone() })
    }
}

pub fn password_file(directory: &Path) -> PathBuf {
    directory.join("password")
}

/// The file is on disk before the password takes effect, so a crash cannot lock everyone out.
fn generate_password(directory: &Path) -> std::io::Result<String> {
    let password = Alphanumeric.sample_string(&mut rand::rng(), GENERATED_PASSWORD_LENGTH);
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(password_file(directory))?;
    writeln!(file, "{password}")?;
    file.sync_all()?;
    fs::File::open(directory)?.sync_all()?;
    Ok(password)
}

/// The value of `NAME`, or the contents of the file that `NAME_FILE` names. An empty variable is not set.
fn variable(name: &str) -> anyhow::Result<Option<String>> {
    let read = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    match (read(name), read(&format!("{name}_FILE"))) {
        (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set; set only one"),
        (Some(value), None) => value.into_string().ok().with_context(|| format!("{name} is not valid UTF-8")).map(Some),
        (None, Some(path)) => {
            let text =
                fs::read_to_string(&path).with_context(|| format!("could not read {name}_FILE, {}", path.display()))?;
            match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
                "" => bail!("{name}_FILE, {}, is empty", path.display()),
                value => Ok(Some(value.to_owned())),
            }
        }
        (None, None) => Ok(None),
    }
}
