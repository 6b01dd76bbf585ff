//! `SIMILAR TO`, by way of a regular expression.

use pgsub_types::{Datum, Result, bail};

use super::{escape_character, regex};
use crate::Registry;

pub(super) fn register(r: &mut Registry) {
    for escape in ["", ", text"] {
        r.scalar(&format!("similar_to_escape(text{escape}) -> text"), |_, args| {
            Ok(to_regex(args[0].text(), args.get(1).map_or("\\", |escape| escape.text()))?.into())
        });
    }
    r.scalar("similar_escape(text, text) -> text", |_, args| {
        let escape = args[1].non_null().map_or("\\", Datum::text);
        Ok(args[0].non_null().map(|pattern| to_regex(pattern.text(), escape)).transpose()?.into())
    })
    .lax();
    r.slice("substring(text, text, text) -> text", |call, args| {
        let pattern = to_regex(args[1].text(), args[2].text())?;
        regex::substring(call, &[args[0], Datum::from_text(&pattern)])?
            .map_or(Ok(Datum::Null), |range| Ok(Datum::Bytes(&args[0].bytes()[range])))
    });
}

/// Two escaped double quotes mark the part that `substring` gives; what comes before them matches as little as it can.
fn to_regex(pattern: &str, escape: &str) -> Result<String> {
    let (escape, mut chars) = (escape_character(escape)?, pattern.chars());
    let (mut regex, mut marks, mut bracket_depth, mut class_start) = (String::from("^(?:"), 0, 0, 0);
    while let Some(char) = chars.next() {
        match char {
            _ if Some(char) == escape => match chars.next() {
                Some('"') if bracket_depth == 0 => {
                    let Some(mark) = ["){1,1}?(", "){1,1}(?:"].get(marks) else {
                        bail!(
                            INVALID_USE_OF_ESCAPE_CHARACTER,
                            "SQL regular expression may not contain more than two escape-double-quote separators"
                        );
                    };
                    regex.push_str(mark);
                    marks += 1;
                }
                next => regex.extend(next.into_iter().flat_map(|next| ['\\', next])),
            },
            '\\' => regex.push_str(r"\\"),
            _ if bracket_depth > 0 || char == '[' => {
                if bracket_depth == 0 {
                    class_start = regex.len();
                }
                let is_first = matches!(&regex[class_start..], "[" | "[^");
                bracket_depth += i32::from(char == '[') - i32::from(char == ']' && !is_first);
                regex.push(char);
            }
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', char]),
            _ => regex.push(char),
        }
    }
    Ok(regex + ")$")
}
