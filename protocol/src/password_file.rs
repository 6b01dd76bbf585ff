//! libpq's password file: lines of `host:port:database:user:password`, where `*` matches anything.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::conninfo::{Conninfo, Host};

/// Like libpq, this ignores a file that others may read.
pub(crate) fn look_up(conninfo: &Conninfo, host: &Host) -> Option<String> {
    let path = conninfo.file("passfile", ".pgpass")?;
    if fs::metadata(&path).ok()?.permissions().mode() & 0o077 != 0 {
        return None;
    }
    let name = [&host.name, &host.address].into_iter().find(|name| !name.is_empty()).map_or("localhost", |name| name);
    let wanted = [name, &host.port.to_string(), conninfo.get("dbname")?, conninfo.get("user")?];
    fs::read_to_string(path).ok()?.lines().find_map(|line| password_on(line, wanted))
}

fn password_on(line: &str, wanted: [&str; 4]) -> Option<String> {
    let mut chars = line.chars();
    let mut field = || {
        let mut text = String::new();
        while let Some(c) = chars.next().filter(|&c| c != ':') {
            text.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
        }
        text
    };
    let matches = wanted.iter().all(|wanted| ["*", wanted].contains(&field().as_str()));
    (matches && !line.starts_with('#')).then(field)
}

#[test]
fn lines_match_by_field_with_escapes() {
    let wanted = ["::1", "5432", "shop", "repl"];
    assert_eq!(password_on(r"\:\:1:*:shop:repl:a\:b\\", wanted).as_deref(), Some(r"a:b\"));
    assert_eq!(password_on("*:*:other:repl:x", wanted), None);
}
