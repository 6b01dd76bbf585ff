//! Rewrites PostgreSQL's regular expressions in the syntax of the `fancy-regex` crate.

use std::fmt::Write;

use pgsub_types::{Error, Result, bail, error};

use super::basic::to_advanced;

const REPEAT_MAX: u32 = 255;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub ignore_case: bool,
    /// Classes such as `\w` hold only ASCII.
    pub ascii: bool,
    /// `.` and `[^…]` do not match a newline.
    stop_at_newline: bool,
    /// `^` and `$` match at each line.
    anchor_lines: bool,
    expanded: bool,
    literal: bool,
    /// A backslash only ever quotes the next character.
    plain_escapes: bool,
    basic: bool,
}

impl Options {
    /// False if there is no such flag.
    pub fn set(&mut self, flag: char) -> bool {
        match flag {
            'i' | 'c' => self.ignore_case = flag == 'i',
            'x' | 't' => self.expanded = flag == 'x',
            'n' | 'm' | 'p' | 'w' | 's' => {
                (self.stop_at_newline, self.anchor_lines) = ("nmp".contains(flag), "nmw".contains(flag));
            }
            'q' => self.literal = true,
            'e' | 'b' => (self.plain_escapes, self.basic) = (flag == 'e', flag == 'b'),
            _ => return false,
        }
        true
    }
}

pub(super) struct Translated {
    pub pattern: String,
    /// Some repetition prefers its shortest match.
    pub is_lazy: bool,
    /// For each greedy repetition of a fixed count, whether it was written `{n}`, which unlike `{n,n}` has no preference.
    pub are_exact: Vec<bool>,
}

pub(super) fn invalid<T>(problem: &str) -> Result<T> {
    bail!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {problem}")
}

enum Escape {
    Char(char),
    Class(String),
    Constraint(&'static str),
    BackReference(u32),
}

struct Translator<'a> {
    rest: &'a str,
    options: Options,
    out: String,
    is_lazy: bool,
    are_exact: Vec<bool>,
    /// For each open parenthesis, its group's number; 0 if it captures nothing, `None` if it looks ahead or behind.
    open: Vec<Option<u32>>,
    groups: u32,
}

pub(super) fn translate(pattern: &str, options: Options) -> Result<Translated> {
    let mut translator = Translator {
        rest: pattern,
        options,
        out: String::new(),
        is_lazy: false,
        are_exact: Vec::new(),
        open: Vec::new(),
        groups: 0,
    };
    translator.directives()?;
    let advanced = (translator.options.basic && !translator.options.literal).then(|| to_advanced(translator.rest));
    translator.rest = advanced.as_deref().unwrap_or(translator.rest);
    translator.body()?;
    Ok(Translated { pattern: translator.out, is_lazy: translator.is_lazy, are_exact: translator.are_exact })
}

impl Translator<'_> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    fn number(&mut self, radix: u32, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let count = self.rest.chars().take(*digits.end()).take_while(|digit| digit.is_digit(radix)).count();
        let number = u32::from_str_radix(&self.rest[..count], radix).ok().filter(|_| digits.contains(&count))?;
        self.rest = &self.rest[count..];
        Some(number)
    }

    fn literal(&mut self, char: char) {
        if char.is_alphanumeric() { self.out.push(char) } else { _ = write!(self.out, r"\x{{{:x}}}", u32::from(char)) }
    }

    fn directives(&mut self) -> Result<()> {
        if !self.options.literal && self.eat("***=") {
            self.options.literal = true;
        }
        if !self.options.literal {
            self.eat("***:");
            if self.rest.strip_prefix("(?").is_some_and(|rest| rest.starts_with(char::is_alphabetic)) && self.eat("(?")
            {
                while !self.eat(")") {
                    if !self.next().is_some_and(|flag| self.options.set(flag)) {
                        return invalid("invalid embedded option");
                    }
                }
            }
        }
        self.out.push_str(if self.options.ignore_case { "(?i)" } else { "" });
        Ok(())
    }

    fn body(&mut self) -> Result<()> {
        let mut can_repeat = false;
        while let Some(char) = self.next() {
            can_repeat = match char {
                _ if self.options.literal => {
                    self.literal(char);
                    true
                }
                _ if self.options.expanded && char.is_whitespace() => continue,
                '#' if self.options.expanded => {
                    self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
                    continue;
                }
                '(' if self.eat("?#") => {
                    self.rest = self.rest.split_once(')').map_or("", |(_, rest)| rest);
                    continue;
                }
                '{' if !self.rest.starts_with(|next: char| next.is_ascii_digit()) => self.atom(char)?,
                '*' | '+' | '?' | '{' if !can_repeat => return invalid("quantifier operand invalid"),
                '*' | '+' | '?' | '{' => self.quantifier(char).map(|()| false)?,
                _ => self.atom(char)?,
            };
        }
        if self.open.is_empty() { Ok(()) } else { invalid("parentheses () not balanced") }
    }

    fn quantifier(&mut self, char: char) -> Result<()> {
        self.out.push(char);
        let mut is_exact = false;
        if char == '{' {
            let least = self.number(10, 1..=9).unwrap_or(0);
            is_exact = !self.rest.starts_with(',');
            let most = if self.eat(",") { self.number(10, 1..=9) } else { Some(least) };
            if self.rest.is_empty() {
                return invalid("braces {} not balanced");
            }
            if !self.eat("}") || !(least..=REPEAT_MAX).contains(&most.unwrap_or(least)) {
                return invalid("invalid repetition count(s)");
            }
            if most == Some(least) && (is_exact || !self.rest.starts_with('?')) {
                self.are_exact.push(is_exact);
            }
            _ = write!(self.out, "{least},{}}}", most.map_or(String::new(), |most| most.to_string()));
        }
        if self.eat("?") && !is_exact {
            self.is_lazy = true;
            self.out.push('?');
        }
        Ok(())
    }

    /// Whether what it read may be repeated.
    fn atom(&mut self, char: char) -> Result<bool> {
        let (text, can_repeat) = match char {
            '.' => (if self.options.stop_at_newline { "." } else { "(?s:.)" }, true),
            '^' => (if self.options.anchor_lines { "(?m:^)" } else { r"\A" }, false),
            '$' => (if self.options.anchor_lines { "(?m:$)" } else { r"\z" }, false),
            '|' => ("|", false),
            '(' => (self.open_group(), false),
            ')' => match self.open.pop() {
                // The crate refuses to repeat an empty group.
                Some(group) if self.out.ends_with("(?:") => {
                    self.are_exact.push(true);
                    ("a{0})", group.is_some())
                }
                Some(group) => (")", group.is_some()),
                None => return invalid("parentheses () not balanced"),
            },
            '[' if self.eat("[:<:]]") => (r"\<", false),
            '[' if self.eat("[:>:]]") => (r"\>", false),
            '[' => return self.bracket().map(|()| true),
            _ => match if char == '\\' { self.escape()? } else { Escape::Char(char) } {
                Escape::Constraint(constraint) => (constraint, false),
                Escape::Char(char) => {
                    self.literal(char);
                    ("", true)
                }
                Escape::Class(class) => {
                    self.out.push_str(&class);
                    ("", true)
                }
                Escape::BackReference(group) => {
                    if group > self.groups || self.open.iter().any(|open| open.is_none_or(|open| open == group)) {
                        return invalid("invalid backreference number");
                    }
                    _ = write!(self.out, r"(?:\{group}");
                    (")", true)
                }
            },
        };
        self.out.push_str(text);
        Ok(can_repeat)
    }

    fn open_group(&mut self) -> &'static str {
        if let Some(look) = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().find(|look| self.eat(&look[1..])) {
            self.open.push(None);
            return look;
        }
        let captures = !self.eat("?:") && !self.open.contains(&None);
        self.groups += u32::from(captures);
        self.open.push(Some(if captures { self.groups } else { 0 }));
        if captures { "(" } else { "(?:" }
    }

    fn escape(&mut self) -> Result<Escape> {
        let start = self.rest;
        let code = match self.next() {
            Some(char) if !char.is_ascii_alphanumeric() || self.options.plain_escapes => Some(char.into()),
            Some(letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W')) => {
                let name = match letter.to_ascii_lowercase() {
                    'd' => "digit",
                    's' => "space",
                    _ => "word",
                };
                return Ok(Escape::Class(format!(
                    "[{}{}]",
                    if letter.is_uppercase() { "^" } else { "" },
                    self.class(name)?
                )));
            }
            Some('A') => return Ok(Escape::Constraint(r"\A")),
            Some('Z') => return Ok(Escape::Constraint(r"\z")),
            Some('m') => return Ok(Escape::Constraint(r"\<")),
            Some('M') => return Ok(Escape::Constraint(r"\>")),
            Some('y') => return Ok(Escape::Constraint(r"\b")),
            Some('Y') => return Ok(Escape::Constraint(r"\B")),
            Some('B') => Some('\\'.into()),
            Some('e') => Some(0x1B),
            Some('c') => self.next().map(|char| u32::from(char) & 0x1F),
            Some('u') => self.number(16, 4..=4),
            Some('U') => self.number(16, 8..=8),
            Some('x') => self.number(16, 1..=255),
            Some(digit @ '0'..='9') => {
                self.rest = start;
                match self.number(10, 1..=9) {
                    Some(group) if digit != '0' && (group < 10 || group <= self.groups) => {
                        return Ok(Escape::BackReference(group));
                    }
                    _ => self.rest = start,
                }
                self.number(8, 1..=3)
            }
            // These are the control characters from BEL on, in order.
            letter => letter.and_then(|letter| "abtnvfr".find(letter)).map(|index| 7 + index as u32),
        };
        code.and_then(char::from_u32)
            .map_or_else(|| invalid(r"invalid escape \ sequence"), |char| Ok(Escape::Char(char)))
    }

    /// The members of a class, to stand between brackets.
    fn class(&self, name: &str) -> Result<String> {
        let unicode = match name {
            "alpha" => r"\p{Alphabetic}",
            "alnum" => r"\p{Alphabetic}0-9",
            "word" => r"\p{Alphabetic}0-9_",
            "upper" => r"\p{Uppercase}",
            "lower" => r"\p{Lowercase}",
            "space" => r"\s",
            "punct" => r"\p{P}\p{S}",
            "cntrl" => r"\p{Cc}",
            "print" => r"\P{Cc}",
            "graph" => r"[^\s\p{Cc}]",
            "digit" | "xdigit" | "blank" | "ascii" => "",
            _ => return invalid("invalid character class"),
        };
        Ok(if unicode.is_empty() || self.options.ascii { format!("[:{name}:]") } else { unicode.to_owned() })
    }

    fn member(&mut self) -> Result<Escape> {
        let unbalanced = || error!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: brackets [] not balanced");
        let Some((_, end)) = [("[:", ":]"), ("[.", ".]"), ("[=", "=]")].into_iter().find(|(start, _)| self.eat(start))
        else {
            return match self.next().ok_or_else(unbalanced)? {
                '\\' if !self.options.plain_escapes => self.escape(),
                char => Ok(Escape::Char(char)),
            };
        };
        let (name, rest) = self.rest.split_once(end).ok_or_else(unbalanced)?;
        self.rest = rest;
        match name.parse() {
            _ if end == ":]" => self.class(name).map(Escape::Class),
            Ok(char) => Ok(Escape::Char(char)),
            Err(_) => Err(Error::unsupported("a named collating element in a regular expression")),
        }
    }

    fn bracket(&mut self) -> Result<()> {
        let opening = match self.eat("^") {
            true if self.options.stop_at_newline => r"[^\n",
            true => "[^",
            false => "[",
        };
        self.out.push_str(opening);
        loop {
            let member = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            match (member, is_range.then(|| self.member()).transpose()?) {
                (Escape::Char(char), None) => self.literal(char),
                (Escape::Class(class), None) => self.out.push_str(&class),
                (Escape::Char(first), Some(Escape::Char(last))) if first <= last => {
                    self.literal(first);
                    self.out.push('-');
                    self.literal(last);
                }
                (_, None) => return invalid(r"invalid escape \ sequence"),
                _ => return invalid("invalid character range"),
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }
}
