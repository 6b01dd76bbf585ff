//! `money`: a count of cents, read and written as the C locale has it.

use crate::io::{invalid_input, is_space};
use crate::{Result, error};

pub(crate) fn parse(text: &str) -> Result<i64> {
    let is_blank = |c: char| u8::try_from(c).is_ok_and(is_space);
    let after_symbol = |text| -> &str {
        let text = str::trim_start_matches(text, is_blank);
        text.strip_prefix('$').unwrap_or(text).trim_start_matches(is_blank)
    };
    let signed = after_symbol(text);
    let unsigned = after_symbol(signed.strip_prefix(['-', '(', '+']).unwrap_or(signed));
    let (number, trailer) = unsigned
        .split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').unwrap_or(unsigned.len()));
    let number = number.replace(',', "");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    if fraction.contains('.') || !trailer.chars().all(|c| is_blank(c) || ")-+$".contains(c)) {
        return Err(invalid_input("money", text));
    }
    let sign = if signed.starts_with(['-', '(']) || trailer.contains('-') { -1 } else { 1 };
    let tenths_of_cents = format!("{whole}{fraction:0<3.3}").parse::<i128>().ok();
    tenths_of_cents
        .and_then(|tenths| i64::try_from(tenths.checked_add(5)? / 10 * sign).ok())
        .ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "value \"{text}\" is out of range for type money"))
}

pub(crate) fn write(cents: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(if cents < 0 { b"-$" } else { b"$" });
    let digits = format!("{:03}", cents.unsigned_abs());
    let (whole, fraction) = digits.as_bytes().split_at(digits.len() - 2);
    out.extend(whole.rchunks(3).rev().collect::<Vec<_>>().join(&b','));
    out.push(b'.');
    out.extend_from_slice(fraction);
}
