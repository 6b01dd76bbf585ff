//! What a subscriber asks of pgoutput.

use pgsub_engine::Context;
use pgsub_planner::parse::NamedOption;
use pgsub_protocol::pgoutput::WRITE_TIMES;
use pgsub_types::identifier::split_identifiers;
use pgsub_types::{Error, Result, bail, error};

const PROTOCOL_MAX: u32 = 4;

#[derive(Default)]
pub(super) struct Options {
    pub publications: Vec<String>,
    pub binary: bool,
    /// `origin 'none'`
    pub only_local: bool,
    /// What is added to the time of each local write, if those are asked for.
    pub time_offset: Option<i64>,
}

impl Options {
    pub fn read(context: &Context, given: &[NamedOption]) -> Result<Options> {
        NamedOption::check_distinct(given).map_err(Error::without_position)?;
        let mut options = Options::default();
        for option in given {
            match option.name.as_str() {
                "proto_version" => check_version(option.text()?)?,
                "publication_names" => {
                    options.publications = split_identifiers(option.text()?)
                        .ok_or_else(|| error!(INVALID_NAME, "invalid publication_names syntax"))?;
                }
                "binary" => options.binary = option.boolean()?,
                "origin" => match option.text()?.to_ascii_lowercase().as_str() {
                    origin @ ("none" | "any") => options.only_local = origin == "none",
                    origin => bail!(INVALID_PARAMETER_VALUE, "unrecognized origin value: \"{origin}\""),
                },
                WRITE_TIMES => {
                    // A subscriber lets the publisher win a tie, so one of two that feed each other must yield.
                    let subscriber =
                        option.text()?.parse().map_err(|_| error!(INVALID_PARAMETER_VALUE, "invalid {WRITE_TIMES}"))?;
                    options.time_offset = Some(if context.engine().system_identifier()? < subscriber { -1 } else { 0 });
                }
                // These only allow messages, and the log holds nothing but whole, committed transactions.
                "streaming" if option.value.as_deref().is_some_and(|value| value.eq_ignore_ascii_case("parallel")) => {}
                "streaming" | "two_phase" | "messages" => _ = option.boolean()?,
                name => bail!(INVALID_PARAMETER_VALUE, "unrecognized pgoutput option: {name}"),
            }
        }
        for required in ["proto_version", "publication_names"] {
            if given.iter().all(|option| option.name != required) {
                bail!(INVALID_PARAMETER_VALUE, "option \"{required}\" missing");
            }
        }
        for name in &options.publications {
            if context.catalog().publication_named(context.database(), name).is_none() {
                let warning = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "skipped loading publication \"{name}\"");
                context.warning(warning.with_hint("Create the publication if it does not exist."));
            }
        }
        Ok(options)
    }
}

fn check_version(text: &str) -> Result<()> {
    let limit = match text.parse::<u32>() {
        Ok(1..=PROTOCOL_MAX) => return Ok(()),
        Ok(0) => "1 or higher".to_owned(),
        Ok(_) => format!("{PROTOCOL_MAX} or lower"),
        Err(_) => bail!(INVALID_PARAMETER_VALUE, "invalid proto_version"),
    };
    bail!(FEATURE_NOT_SUPPORTED, "client sent proto_version={text} but server only supports protocol {limit}")
}
