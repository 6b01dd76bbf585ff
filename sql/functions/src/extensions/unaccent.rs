//! `unaccent`, for the Latin, Greek and Cyrillic letters and the punctuation of everyday text.

use pgsub_types::text_search::Dictionary;
use pgsub_types::{Error, Oid, Result, Value};
use unicode_normalization::UnicodeNormalization;

use crate::Registry;

/// Characters that do not come apart into a letter and marks, each followed by its plain spelling.
const SPELLINGS: &str = "ÆAE ÐD ØO ÞTH ßss æae ðd øo þth ĐD đd ĦH ħh ıi ĲIJ ĳij ĸq ĿL ŀl ŁL łl ŉ'n ŊN ŋn ŒOE œoe ŦT ŧt ſs \
    ẞSS ЁЕ ёе ªa ºo ¡! ¿? ©(C) ®(R) «<< »>> \u{ad}- ±+/- ×* ÷/ ‐- ‑- ‒- –- —- ―- ‖|| ‘' ’' ‚, ‛' “\" ”\" „,, ‟\" ․. ‥.. …... ′' \
    ″\" ‹< ›> ‼!! ⁄/ ⁅[ ⁆] ⁇?? ⁈?! ⁉!? ⁎* ﬀff ﬁfi ﬂfl ﬃffi ﬄffl ﬅst ﬆst €€ №No −-";

pub(super) fn register(r: &mut Registry) {
    r.scalar("unaccent(text) -> text", |_, args| unaccented(args[0].text()).map(Value::from))
        .stable()
        .extension("unaccent");
    r.scalar("unaccent(regdictionary, text) -> text", |call, args| {
        match call.context.dictionary(args[0].int() as Oid) {
            Some(Dictionary::Unaccent) => unaccented(args[1].text()).map(Value::from),
            _ => Err(Error::unsupported("unaccent with a dictionary of another template")),
        }
    })
    .stable()
    .extension("unaccent");
}

/// PostgreSQL spells out many of these phonetic letters, signs and compatibility forms, by no rule.
fn is_doubtful(c: char) -> bool {
    matches!(u32::from(c), 0x180..0x300 | 0x3d3..0x3d5 | 0x1d00..0x1dc0 | 0x1e9a..0x1ea0 | 0x1efa..0x1f00 | 0x20a0..0x2190
        | 0x2200..0x2270 | 0x2474..0x24b6 | 0x2985..0x2987 | 0x2a74..0x2a77 | 0x2c60..0x2c80 | 0x3001..0x3020
        | 0x3370..0x3400 | 0xa730..0xa800 | 0xfe10..0xfe70 | 0xff01..0xff66 | 0xffe0..0xfff0 | 0x1d400..0x1d800
        | 0x1f100..0x1f130)
}

fn is_mark(c: char) -> bool {
    ('\u{300}'..='\u{362}').contains(&c)
}

pub(crate) fn unaccented(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    for c in text.chars().filter(|c| !is_mark(*c)) {
        if c.is_ascii() {
            out.push(c);
            continue;
        }
        let mut parts = [c].into_iter().nfd();
        let is_letter = |base: &char| base.is_ascii_alphabetic() || matches!(base, 'α'..='ω' | 'Α'..='Ω');
        match (parts.next().filter(is_letter), c) {
            (Some(base), _) if parts.next().is_some() => out.push(base),
            (_, 'µ') => out.push('μ'),
            (_, '¼'..='¾') => out.push_str([" 1/4", " 1/2", " 3/4"][c as usize - '¼' as usize]),
            _ => match SPELLINGS.split(' ').find_map(|entry| entry.strip_prefix(c)) {
                Some(spelling) => out.push_str(spelling),
                None if is_doubtful(c) => return Err(Error::unsupported(format_args!("unaccent of \"{c}\""))),
                None => out.push(c),
            },
        }
    }
    Ok(out)
}
