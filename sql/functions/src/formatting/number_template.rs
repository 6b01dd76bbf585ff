//! The templates of `to_char` and `to_number` for numbers, such as `FM9,990.00MI`. The locale is always C.

use pgsub_types::{Result, bail};

use super::template::{Case, eat, eat_literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Nine,
    Zero,
    Point,
    Group,
    Currency,
    Minus,
    Plus,
    /// `SG`
    Sign,
    /// `S`: a sign that stays next to the digits.
    AnchoredSign,
    Brackets,
    Roman(Case),
    Ordinal(Case),
    Shift,
    Exponent,
    FillMode,
    /// Accepted by PostgreSQL, and without effect there too.
    Inert,
    Literal(char),
}

#[rustfmt::skip]
const SYMBOLS: &[(&str, Symbol)] = &[
    ("9", Symbol::Nine), ("0", Symbol::Zero), (".", Symbol::Point), ("D", Symbol::Point), (",", Symbol::Group),
    ("G", Symbol::Group), ("L", Symbol::Currency), ("MI", Symbol::Minus), ("PL", Symbol::Plus), ("SG", Symbol::Sign),
    ("SP", Symbol::Inert), ("S", Symbol::AnchoredSign), ("PR", Symbol::Brackets), ("RN", Symbol::Roman(Case::Upper)),
    ("TH", Symbol::Ordinal(Case::Upper)), ("V", Symbol::Shift), ("EEEE", Symbol::Exponent), ("FM", Symbol::FillMode),
    ("B", Symbol::Inert), ("C", Symbol::Inert),
];

#[derive(Default)]
pub struct Template {
    pub symbols: Vec<Symbol>,
    /// Digit places before the point, after it, and after `V`.
    pub whole: usize,
    pub fraction: usize,
    pub shift: usize,
    /// The first place before the point that shows a leading zero.
    pub zeros_from: Option<usize>,
    /// How many places there are up to and including the last `0`.
    pub zeros_through: usize,
    /// How many places come before an `S` that precedes the point.
    pub places_before_sign: Option<usize>,
    pub has_point: bool,
    pub has_shift: bool,
    pub anchored_sign: bool,
    pub minus: bool,
    pub plus: bool,
    pub brackets: bool,
    pub roman: bool,
    pub exponent: bool,
    pub fill_mode: bool,
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Template> {
        let mut template = Template::default();
        while !text.is_empty() {
            match SYMBOLS.iter().find_map(|&(name, symbol)| Some((symbol, eat(&mut text, name)?))) {
                Some((Symbol::Roman(_), case)) => template.add(Symbol::Roman(case))?,
                Some((Symbol::Ordinal(_), case)) => template.add(Symbol::Ordinal(case))?,
                Some((symbol, _)) => template.add(symbol)?,
                None => eat_literal(&mut text, |character, _| template.symbols.push(Symbol::Literal(character))),
            }
        }
        if template.roman
            && (template.has_sign() || template.has_point || template.has_shift || template.zeros_from.is_some())
        {
            bail!(SYNTAX_ERROR, "\"RN\" is incompatible with other formats");
        }
        Ok(template)
    }

    fn has_sign(&self) -> bool {
        self.anchored_sign || self.minus || self.plus || self.brackets
    }

    fn conflict(&self, symbol: Symbol) -> Option<&'static str> {
        Some(match symbol {
            _ if self.exponent => "\"EEEE\" must be the last pattern used",
            Symbol::Nine | Symbol::Zero if self.brackets => "\"9\" and \"0\" must be ahead of \"PR\"",
            Symbol::Point if self.has_point => "multiple decimal points",
            Symbol::Point if self.has_shift => "cannot use \"V\" and decimal point together",
            Symbol::Shift if self.has_point => "cannot use \"V\" and decimal point together",
            Symbol::AnchoredSign if self.anchored_sign => "cannot use \"S\" twice",
            Symbol::AnchoredSign if self.has_sign() => "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together",
            Symbol::Minus | Symbol::Plus | Symbol::Sign if self.anchored_sign => {
                "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\" together"
            }
            Symbol::Brackets if self.anchored_sign || self.minus || self.plus => {
                "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together"
            }
            Symbol::Roman(_) if self.roman => "cannot use \"RN\" twice",
            Symbol::Exponent if self.has_sign() || self.fill_mode || self.roman || self.has_shift => {
                "\"EEEE\" is incompatible with other formats"
            }
            _ => return None,
        })
    }

    fn add(&mut self, symbol: Symbol) -> Result<()> {
        if let Some(message) = self.conflict(symbol) {
            bail!(SYNTAX_ERROR, "{message}");
        }
        match symbol {
            Symbol::Nine if self.has_shift => self.shift += 1,
            Symbol::Nine | Symbol::Zero if self.has_point => self.fraction += 1,
            Symbol::Nine | Symbol::Zero => self.whole += 1,
            Symbol::Point => self.has_point = true,
            Symbol::Shift => self.has_shift = true,
            Symbol::AnchoredSign => {
                (self.anchored_sign, self.places_before_sign) = (true, (!self.has_point).then_some(self.whole))
            }
            Symbol::Minus => self.minus = true,
            Symbol::Plus => self.plus = true,
            Symbol::Sign => (self.minus, self.plus) = (true, true),
            Symbol::Brackets => self.brackets = true,
            Symbol::Roman(_) => self.roman = true,
            Symbol::Exponent => self.exponent = true,
            Symbol::FillMode => self.fill_mode = true,
            _ => {}
        }
        if symbol == Symbol::Zero {
            self.zeros_through = self.whole + self.fraction;
            if !self.has_point {
                self.zeros_from.get_or_insert(self.whole - 1);
            }
        }
        self.symbols.push(symbol);
        Ok(())
    }
}

/// The Roman numeral for 1 to 3999.
pub fn roman(mut value: i64) -> Option<String> {
    const LETTERS: [(i64, &str); 13] = [
        (1000, "M"),
        (900, "CM"),
        (500, "D"),
        (400, "CD"),
        (100, "C"),
        (90, "XC"),
        (50, "L"),
        (40, "XL"),
        (10, "X"),
        (9, "IX"),
        (5, "V"),
        (4, "IV"),
        (1, "I"),
    ];
    let in_range = (1..4000).contains(&value);
    let mut take = |worth: i64| {
        let count = value / worth;
        value %= worth;
        count as usize
    };
    in_range.then(|| LETTERS.map(|(worth, letters)| letters.repeat(take(worth))).concat())
}
