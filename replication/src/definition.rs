//! What the user asked for: a subscription's connection, publications and options. It lives in the catalog.

use pgsub_catalog::Subscription;
use pgsub_engine::change_log::check_slot_name;
use pgsub_planner::parse::NamedOption;
use pgsub_protocol::Conninfo;
use pgsub_types::{Error, Lsn, Result, bail, error};
use serde::{Deserialize, Serialize};

/// Holds a password, and so has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub conninfo: String,
    pub publications: Vec<String>,
    pub enabled: bool,
    pub slot_name: Option<String>,
    pub binary: bool,
    pub streaming: Streaming,
    pub two_phase: bool,
    pub disable_on_error: bool,
    pub password_required: bool,
    pub run_as_owner: bool,
    pub failover: bool,
    /// `origin = none`: only changes made on the publisher itself.
    pub only_local_origin: bool,
    pub synchronous_commit: String,
    pub skip_lsn: Option<Lsn>,
    pub follow_schema: FollowSchema,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streaming {
    Off,
    On,
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FollowSchema {
    Mirrored,
    All,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnConflict {
    Error,
    PublisherWins,
    LocalWins,
    LatestWins,
}

impl Default for Definition {
    fn default() -> Self {
        Definition {
            conninfo: String::new(),
            publications: Vec::new(),
            enabled: true,
            slot_name: None,
            binary: true,
            streaming: Streaming::Parallel,
            two_phase: false,
            disable_on_error: false,
            password_required: true,
            run_as_owner: false,
            failover: false,
            only_local_origin: false,
            synchronous_commit: "off".into(),
            skip_lsn: None,
            follow_schema: FollowSchema::Mirrored,
            on_conflict: OnConflict::Error,
        }
    }
}

impl Definition {
    pub fn of(subscription: &Subscription) -> Result<Definition> {
        Definition::deserialize(&subscription.details)
            .map_err(|_| error!(DATA_CORRUPTED, "could not read subscription \"{}\"", subscription.name))
    }

    /// The catalog's object, with this definition in it.
    pub fn stored_in(&self, subscription: &Subscription) -> Result<Subscription> {
        Ok(Subscription { details: serde_json::to_value(self).map_err(Error::internal)?, ..subscription.clone() })
    }

    pub fn conninfo(&self) -> Result<Conninfo> {
        Conninfo::parse(&self.conninfo)
    }

    /// Takes an option that both CREATE and ALTER ... SET accept.
    pub fn set(&mut self, option: &NamedOption) -> Result<()> {
        match option.name.as_str() {
            "binary" => self.binary = option.boolean()?,
            "two_phase" => self.two_phase = option.boolean()?,
            "disable_on_error" => self.disable_on_error = option.boolean()?,
            "password_required" => self.password_required = option.boolean()?,
            "run_as_owner" => self.run_as_owner = option.boolean()?,
            "failover" => self.failover = option.boolean()?,
            "slot_name" => match option.text()? {
                "none" => self.slot_name = None,
                name => {
                    check_slot_name(name)?;
                    self.slot_name = Some(name.into());
                }
            },
            "streaming" => {
                self.streaming = match option.boolean() {
                    Ok(true) => Streaming::On,
                    Ok(false) => Streaming::Off,
                    Err(_) if option.text()?.eq_ignore_ascii_case("parallel") => Streaming::Parallel,
                    Err(_) => bail!(SYNTAX_ERROR, "streaming requires a Boolean value or \"parallel\""),
                }
            }
            "origin" => self.only_local_origin = choose(option, &[("none", true), ("any", false)])?,
            "synchronous_commit" => {
                let value = option.text()?;
                let levels = ["local", "remote_write", "remote_apply", "on", "off"];
                if option.boolean().is_err() && !levels.contains(&value.to_ascii_lowercase().as_str()) {
                    let error = error!(
                        INVALID_PARAMETER_VALUE,
                        "invalid value for parameter \"synchronous_commit\": \"{value}\""
                    );
                    return Err(error.with_hint(format!("Available values: {}.", levels.join(", "))));
                }
                self.synchronous_commit = value.into();
            }
            "follow_schema" => {
                use FollowSchema::{All, Mirrored, Off};
                self.follow_schema = choose(option, &[("mirrored", Mirrored), ("all", All), ("off", Off)])?;
            }
            "on_conflict" => {
                let policies = [
                    ("error", OnConflict::Error),
                    ("publisher_wins", OnConflict::PublisherWins),
                    ("local_wins", OnConflict::LocalWins),
                    ("latest_wins", OnConflict::LatestWins),
                ];
                self.on_conflict = choose(option, &policies)?;
            }
            _ => return Err(unrecognized(option)),
        }
        Ok(())
    }

    /// Whether a commit must be on disk before apply goes on.
    pub fn commits_synchronously(&self) -> bool {
        !["off", "false", "0"].contains(&self.synchronous_commit.to_ascii_lowercase().as_str())
    }
}

pub fn unrecognized(option: &NamedOption) -> Error {
    error!(SYNTAX_ERROR, "unrecognized subscription parameter: \"{}\"", option.name)
}

fn choose<T: Copy>(option: &NamedOption, choices: &[(&str, T)]) -> Result<T> {
    let value = option.text()?;
    let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    choice.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        error!(INVALID_PARAMETER_VALUE, "unrecognized {} value: \"{value}\"", option.name)
            .with_hint(format!("Available values: {}.", names.join(", ")))
    })
}
