//! `to_char` of numbers.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Result, bail};

use super::number_template::{Symbol, Template, roman};
use super::template::ordinal_suffix;

const ROMAN_WIDTH: usize = 15;

pub enum Number {
    Exact(Numeric),
    /// With the count of digits that its type can be trusted for.
    Float(f64, usize),
}

pub fn write(number: &Number, template: &Template, out: &mut Vec<u8>) -> Result<()> {
    if template.exponent {
        out.extend_from_slice(scientific(number, template)?.as_bytes());
        return Ok(());
    }
    let mut fraction = template.fraction;
    let text = match number {
        Number::Exact(exact) if template.roman => {
            roman(exact.to_i64().unwrap_or(0)).unwrap_or_else(|| "#".repeat(ROMAN_WIDTH))
        }
        Number::Float(float, _) if template.roman => {
            roman(float.round_ties_even() as i64).unwrap_or_else(|| "#".repeat(ROMAN_WIDTH))
        }
        Number::Exact(exact) => {
            exact.multiply(&power_of_ten(template.shift as i64)?)?.round(fraction as i64)?.to_string()
        }
        Number::Float(float, trusted) => {
            let float = float * 10_f64.powi(template.shift as i32);
            let whole = format!("{:.0}", float.abs()).replace("inf", "Infinity");
            fraction = fraction.min(trusted.saturating_sub(whole.len()));
            format!("{float:.fraction$}").replace("inf", "Infinity")
        }
    };
    let (whole, negative) = (template.whole + template.shift, text.starts_with('-'));
    let mut digits = text.trim_start_matches('-').to_owned();
    let written = digits.find('.').unwrap_or(digits.len());
    if written > whole && !template.roman {
        digits = format!("{}.{}", "#".repeat(whole), "#".repeat(fraction));
    }
    Layout::new(template, digits.as_bytes(), negative, whole, fraction, whole.saturating_sub(written)).write(out)
}

pub fn power_of_ten(exponent: i64) -> Result<Numeric> {
    Numeric::parse(&format!("1e{exponent}"))
}

fn scientific(number: &Number, template: &Template) -> Result<String> {
    let places = template.fraction;
    let (mantissa, exponent) = match number {
        Number::Exact(exact) if exact.is_finite() => {
            let text = exact.abs().to_string();
            let point = text.find('.').unwrap_or(text.len()) as i64;
            let exponent =
                text.find(|c| c > '0').map_or(0, |first| point - first as i64 - i64::from((first as i64) < point));
            let significant = text.replace('.', "");
            let kept: String = significant.trim_start_matches('0').chars().chain(['0']).take(places + 2).collect();
            let sign = if exact.signum() < 0 { "-" } else { "" };
            let shifted = Numeric::parse(&format!("{sign}{}.{}", &kept[..1], &kept[1..]))?;
            (shifted.round(places as i64)?.to_string(), exponent)
        }
        Number::Float(float, _) if float.is_finite() => {
            let text = format!("{float:.*e}", places.min(u16::MAX as usize - 1));
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse().unwrap_or(0))
        }
        _ => return Ok(format!(" {}.{}", "#".repeat(template.whole), "#".repeat(places + 4))),
    };
    Ok(format!("{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " }))
}

/// Deals the characters of a number out to a template's places.
struct Layout<'a> {
    template: &'a Template,
    digits: &'a [u8],
    negative: bool,
    /// Places before the first digit.
    padding: usize,
    has_fraction: bool,
    /// In fill mode, the index of the last character that is worth showing.
    last_shown: Option<usize>,
    /// The place after which a trailing sign goes.
    last_place: Option<usize>,
    sign_is_due: bool,
    sign_trails: bool,
    brackets: bool,
    place: usize,
    next_digit: usize,
    /// Whether the last place showed a digit, so that a group separator belongs after it.
    in_number: bool,
}

impl<'a> Layout<'a> {
    fn new(
        template: &'a Template,
        digits: &'a [u8],
        negative: bool,
        whole: usize,
        fraction: usize,
        padding: usize,
    ) -> Self {
        let sign_is_due = match template.plus || template.minus {
            true => !template.minus,
            false => negative || !template.fill_mode || template.anchored_sign,
        };
        let last_shown = (template.fill_mode && template.has_point && digits.contains(&b'.')).then(|| {
            let significant = digits.iter().rposition(|&c| c != b'0').unwrap_or(0);
            significant.max(template.zeros_through.saturating_sub(padding).min(digits.len() - 1))
        });
        let places = whole + fraction + usize::from(sign_is_due || padding > 0) + usize::from(template.has_point);
        Layout {
            template,
            digits,
            negative,
            padding,
            has_fraction: fraction > 0,
            last_shown,
            last_place: places.checked_sub(2),
            sign_is_due,
            sign_trails: template.places_before_sign.is_none_or(|places| places == whole),
            brackets: template.brackets && (negative || !template.fill_mode || template.plus || template.minus),
            place: 0,
            next_digit: 0,
            in_number: false,
        }
    }

    fn sign(&self) -> u8 {
        if self.negative { b'-' } else { b'+' }
    }

    fn blank(&self) -> Option<u8> {
        (!self.template.fill_mode).then_some(b' ')
    }

    fn write(mut self, out: &mut Vec<u8>) -> Result<()> {
        let template = self.template;
        for &symbol in &template.symbols {
            match symbol {
                Symbol::Nine | Symbol::Zero | Symbol::Point if !template.roman => {
                    let has_digits = self.write_place(symbol, out);
                    if !has_digits {
                        break;
                    }
                }
                Symbol::Group => out.extend(if self.in_number { Some(b',') } else { self.blank() }),
                Symbol::Currency => out.push(b' '),
                Symbol::Minus => out.extend(if self.negative { Some(b'-') } else { self.blank() }),
                Symbol::Plus => out.extend(if self.negative { self.blank() } else { Some(b'+') }),
                Symbol::Sign => out.push(self.sign()),
                Symbol::Roman(case) => {
                    out.extend(self.blank().into_iter().cycle().take(ROMAN_WIDTH - self.digits.len()));
                    case.push(&String::from_utf8_lossy(self.digits), out);
                }
                Symbol::Ordinal(case)
                    if !(template.roman || template.has_point || self.negative || self.digits[0] == b'#') =>
                {
                    if !self.digits.last().is_some_and(u8::is_ascii_digit) {
                        bail!(
                            INVALID_TEXT_REPRESENTATION,
                            "\"{}\" is not a number",
                            String::from_utf8_lossy(self.digits)
                        );
                    }
                    case.push(ordinal_suffix(self.digits), out);
                }
                Symbol::Literal(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns false if the digits have run out, which ends the output.
    fn write_place(&mut self, symbol: Symbol, out: &mut Vec<u8>) -> bool {
        let zeros_from = self.template.zeros_from;
        // `0.5` is shown as `.5`, but a bare `0.` keeps its zero.
        let is_idle_zero = zeros_from.is_none() && self.next_digit == 0 && self.digits[0] == b'0' && self.has_fraction;
        let ends_at_point = self.last_shown.is_some_and(|last| self.digits[last] == b'.');
        let has_started = self.place >= self.padding || zeros_from.is_some_and(|from| self.place >= from);
        if self.sign_is_due && has_started && (!is_idle_zero || ends_at_point) {
            self.sign_is_due = false;
            out.extend(match self.negative {
                _ if self.template.anchored_sign => (!self.sign_trails).then(|| self.sign()),
                true => Some(if self.brackets { b'<' } else { b'-' }),
                false if self.brackets => Some(b' '),
                false => self.blank(),
            });
        }
        self.in_number = false;
        if self.place < self.padding {
            self.in_number = has_started;
            out.extend(if has_started { Some(b'0') } else { self.blank() });
        } else {
            match self.digits.get(self.next_digit) {
                Some(b'.') => out.push(b'.'),
                _ if symbol != Symbol::Zero && self.last_shown.is_some_and(|last| self.next_digit > last) => {}
                _ if is_idle_zero => out.extend(self.blank().or(ends_at_point.then_some(b'0'))),
                Some(&digit) => {
                    self.in_number = true;
                    out.push(digit);
                }
                None => return false,
            }
            self.next_digit = (self.next_digit + 1).min(self.digits.len());
        }
        if self.last_place == Some(self.place) && self.last_shown != Some(self.next_digit) {
            if self.brackets && !self.sign_is_due {
                out.push(if self.negative { b'>' } else { b' ' });
            } else if self.template.anchored_sign && self.sign_trails {
                out.push(self.sign());
            }
        }
        self.place += 1;
        true
    }
}
