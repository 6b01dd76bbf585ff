//! `to_number`.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Error, Result, error};

use super::number_template::{Symbol, Template, roman};
use super::template::is_space;

pub fn read(text: &str, template: &Template) -> Result<Numeric> {
    if template.exponent {
        return Err(Error::unsupported("\"EEEE\" for input"));
    }
    let mut reader = Reader { template, rest: text, sign: None, digits: String::new(), fraction: None };
    for &symbol in &template.symbols {
        if reader.rest.is_empty() {
            break;
        }
        match symbol {
            Symbol::Nine | Symbol::Zero | Symbol::Point => reader.place(symbol),
            Symbol::Group if !template.fill_mode => drop(reader.eat(",")),
            Symbol::Currency => reader.skip_decoration(),
            Symbol::Ordinal(_) if !template.has_point && !template.roman => {
                (0..2).for_each(|_| reader.skip_decoration())
            }
            Symbol::Minus => reader.sign_or_decoration("-"),
            Symbol::Plus => reader.sign_or_decoration("+"),
            Symbol::Sign => reader.sign_or_decoration("+-"),
            Symbol::Roman(_) => reader.roman()?,
            Symbol::Literal(_) => reader.skip(),
            _ => {}
        }
    }
    let scale = reader.fraction.unwrap_or(0);
    let number = Numeric::parse(&format!("{}{}", reader.sign.unwrap_or(' '), reader.digits.trim_end_matches('.')))?;
    let precision = if template.roman { 4 } else { template.whole + template.shift + scale };
    let number = number.fit(precision as i64, scale as i64)?;
    if !template.has_shift {
        return Ok(number);
    }
    number.multiply(&Numeric::from(10).power(&Numeric::from(-(template.shift as i64)))?)
}

struct Reader<'a> {
    template: &'a Template,
    rest: &'a str,
    sign: Option<char>,
    digits: String,
    /// How many digits have followed the point, once there has been one.
    fraction: Option<usize>,
}

impl Reader<'_> {
    fn eat(&mut self, any_of: &str) -> Option<char> {
        let next = self.rest.chars().next().filter(|&c| any_of.contains(c))?;
        self.skip();
        Some(next)
    }

    fn skip(&mut self) {
        self.rest = &self.rest[self.rest.chars().next().map_or(0, char::len_utf8)..];
    }

    /// Skips a character unless it could be part of a number.
    fn skip_decoration(&mut self) {
        if !self.rest.starts_with(|c: char| c.is_ascii_digit() || ".,+-".contains(c)) {
            self.skip();
        }
    }

    fn sign_or_decoration(&mut self, signs: &str) {
        match self.eat(signs) {
            None => self.skip_decoration(),
            sign => self.sign = sign,
        }
    }

    fn has_digits(&self) -> bool {
        !self.digits.is_empty() && self.digits != "."
    }

    fn place(&mut self, symbol: Symbol) {
        let template = self.template;
        self.eat(" ");
        if self.sign.is_none() && symbol != Symbol::Point && !self.has_digits() {
            self.sign =
                self.eat(if template.brackets { "+-<" } else { "+-" }).map(|sign| if sign == '<' { '-' } else { sign });
        }
        let Some(next) = self.rest.chars().next() else { return };
        self.skip();
        let is_taken = match next {
            '0'..='9' if self.fraction == Some(template.fraction) => return,
            '0'..='9' => {
                self.fraction = self.fraction.map(|count| count + 1);
                true
            }
            '.' if template.has_point && self.fraction.is_none() => {
                self.fraction = Some(0);
                true
            }
            _ => false,
        };
        self.digits.extend(is_taken.then_some(next));
        if self.sign.is_none() && self.has_digits() {
            if template.anchored_sign && is_taken {
                self.sign = self.eat("+-");
            } else if (template.plus || template.minus) && "+-".contains(next) {
                self.sign = Some(next);
            }
        }
    }

    fn roman(&mut self) -> Result<()> {
        const LETTERS: [(char, i64); 7] =
            [('I', 1), ('V', 5), ('X', 10), ('L', 50), ('C', 100), ('D', 500), ('M', 1000)];
        let worth = |c: char| LETTERS.iter().find(|letter| letter.0 == c.to_ascii_uppercase()).map(|letter| letter.1);
        let text = self.rest.trim_start_matches(is_space);
        let worths: Vec<i64> = text.chars().map_while(worth).take(15).collect();
        let signed = worths
            .iter()
            .enumerate()
            .map(|(at, &this)| if worths.get(at + 1).is_some_and(|&next| next > this) { -this } else { this });
        let (value, (numeral, rest)) = (signed.sum(), text.split_at(worths.len()));
        if !roman(value).is_some_and(|proper| proper.eq_ignore_ascii_case(numeral)) {
            return Err(error!(INVALID_TEXT_REPRESENTATION, "invalid Roman numeral"));
        }
        (self.digits, self.rest) = (self.digits.clone() + &value.to_string(), rest);
        Ok(())
    }
}
