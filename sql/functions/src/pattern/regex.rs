//! The operators and functions of regular expressions.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};
use pgsub_types::io::check_size;
use pgsub_types::text::{char_count, char_offset};
use pgsub_types::{CaseRules, Data, Datum, Error, Interrupt, Result, Value, Vector, array, bail, error};

use super::preference::Node;
use super::translate::{Options, invalid, translate};
use crate::lift::{constant, fall_back, map_rows};
use crate::{Call, Registry, Scalar, rows};

/// How many compiled expressions each thread keeps.
const CACHED_MAX: usize = 32;

struct Compiled {
    source: String,
    options: Options,
    needs_extent: bool,
    regex: Regex,
    /// Set if the library's choice among matches may not be PostgreSQL's.
    preferences: Option<Node>,
}

thread_local! {
    /// The last used comes first.
    static CACHE: RefCell<Vec<Rc<Compiled>>> = const { RefCell::new(Vec::new()) };
}

fn failed(error: fancy_regex::Error) -> Error {
    error!(INVALID_REGULAR_EXPRESSION, "regular expression failed: {error}")
}

/// Finding the longest match is slower, and makes no difference to whether there is one.
fn compile(call: &Call, source: &str, mut options: Options, needs_extent: bool) -> Result<Rc<Compiled>> {
    options.ascii = call.collation.case_rules() == CaseRules::Ascii;
    CACHE.with_borrow_mut(|cache| {
        let is_wanted =
            |old: &Rc<Compiled>| old.source == source && (old.options, old.needs_extent) == (options, needs_extent);
        if let Some(index) = cache.iter().position(is_wanted) {
            cache[..=index].rotate_right(1);
        } else {
            let translated = translate(source, options)?;
            let built =
                RegexBuilder::new(&translated.pattern).leftmost_longest(needs_extent && !translated.is_lazy).build();
            let regex = built.or_else(|error| invalid(&error.to_string()))?;
            let preferences = Node::of_pattern(&translated).filter(|node| needs_extent || node.has_reference);
            cache.truncate(CACHED_MAX - 1);
            cache.insert(0, Rc::new(Compiled { source: source.to_owned(), options, needs_extent, regex, preferences }));
        }
        Ok(cache[0].clone())
    })
}

/// The whole match and then each group, as ranges of bytes.
type Match = Vec<Option<Range<usize>>>;

impl Compiled {
    /// The first match that starts at this byte or later.
    fn find(&self, text: &str, mut from: usize, interrupt: &Interrupt) -> Result<Option<Match>> {
        while let Some(captures) = self.regex.captures_from_pos(text, from).map_err(failed)? {
            let mut found: Match = captures.iter().map(|group| Some(group?.range())).collect();
            if self.preferences.as_ref().map_or(Ok(true), |node| node.settle(text, &mut found, interrupt))? {
                return Ok(Some(found));
            }
            let start = whole(&found).start;
            let Some(first) = text[start..].chars().next() else { break };
            from = start + first.len_utf8();
        }
        Ok(None)
    }

    #[inline]
    fn is_match(&self, call: &Call, text: &str) -> Result<bool> {
        match self.preferences {
            None => self.regex.is_match(text).map_err(failed),
            Some(_) => Ok(self.find(text, 0, call.context.interrupt())?.is_some()),
        }
    }
}

struct Search<'a> {
    text: &'a str,
    compiled: Rc<Compiled>,
    is_global: bool,
    interrupt: &'a Interrupt,
}

/// `function` names the caller if it has no use for the flag `g`.
fn read_flags(call: &Call, flags: Option<&Datum>, function: Option<&str>) -> Result<(Options, bool)> {
    let (mut options, flags) = (Options::default(), flags.map_or("", |flags| flags.text()));
    options.ignore_case = call.arg_types[0].kind() == pgsub_types::Kind::Citext;
    for flag in flags.chars().filter(|flag| *flag != 'g') {
        if !options.set(flag) {
            bail!(INVALID_PARAMETER_VALUE, "invalid regular expression option: \"{flag}\"");
        }
    }
    match function {
        Some(function) if flags.contains('g') => {
            bail!(INVALID_PARAMETER_VALUE, "{function}() does not support the \"global\" option")
        }
        _ => Ok((options, flags.contains('g'))),
    }
}

impl<'a> Search<'a> {
    /// The text and the pattern are the first two arguments.
    fn new(call: &Call<'a>, args: &[Datum<'a>], flags_at: usize, function: Option<&str>) -> Result<Self> {
        let (options, is_global) = read_flags(call, args.get(flags_at), function)?;
        Ok(Search {
            text: args[0].text(),
            compiled: compile(call, args[1].text(), options, true)?,
            is_global,
            interrupt: call.context.interrupt(),
        })
    }

    /// From the character numbered `start`. An empty match may directly follow another match.
    fn matches(&self, start: i64) -> impl Iterator<Item = Result<Match>> {
        let skipped = start as usize - 1;
        let from = char_offset(self.text.as_bytes(), skipped);
        let mut from = (char_count(&self.text.as_bytes()[..from]) == skipped).then_some(from);
        std::iter::from_fn(move || {
            let found = self.compiled.find(self.text, from.take()?, self.interrupt).transpose()?;
            Some(found.inspect(|found| {
                let whole = whole(found);
                let step =
                    if whole.is_empty() { self.text[whole.end..].chars().next().map(char::len_utf8) } else { Some(0) };
                from = step.map(|step| whole.end + step);
            }))
        })
    }

    fn part(&self, range: Option<Range<usize>>) -> Datum<'a> {
        range.map_or(Datum::Null, |range| Datum::from_text(&self.text[range]))
    }

    fn groups(&self, found: &Match) -> Value {
        array::pack(groups_or_whole(found).iter().map(|range| self.part(range.clone())))
    }

    /// The range of a group in the `n`th match.
    fn locate(&self, start: i64, n: i64, group: i64) -> Result<Option<Range<usize>>> {
        let Some(found) = self
            .matches(start)
            .take(n as usize)
            .try_fold((0, None), |(count, _), found| found.map(|found| (count + 1, (count + 1 == n).then_some(found))))?
            .1
        else {
            return Ok(None);
        };
        Ok(if group == 0 { found.first() } else { groups_or_whole(&found).get(group as usize - 1) }.cloned().flatten())
    }

    /// Empty matches at either end, or just after another match, part nothing.
    fn split(&self) -> Result<Vec<Datum<'a>>> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for found in self.matches(1) {
            let range = whole(&found?);
            if range.start < self.text.len() && range.end > done {
                parts.push(self.part(Some(done..range.start)));
                done = range.end;
            }
        }
        parts.push(self.part(Some(done..self.text.len())));
        Ok(parts)
    }

    /// Replaces the `n`th match, or all if `n` is 0.
    fn replace(&self, template: &str, start: i64, n: Option<i64>, out: &mut Vec<u8>) -> Result<()> {
        let (text, n, mut done) = (self.text.as_bytes(), n.unwrap_or((!self.is_global).into()), 0);
        for (number, found) in (1..=if n == 0 { i64::MAX } else { n }).zip(self.matches(start)) {
            let found = found?;
            if number >= n {
                out.extend_from_slice(&text[done..whole(&found).start]);
                expand(template.as_bytes(), text, &found, out)?;
                done = whole(&found).end;
            }
        }
        out.extend_from_slice(&text[done..]);
        Ok(())
    }
}

fn whole(found: &Match) -> Range<usize> {
    found[0].clone().unwrap_or_default()
}

fn groups_or_whole(found: &Match) -> &[Option<Range<usize>>] {
    &found[usize::from(found.len() > 1)..]
}

fn expand(mut template: &[u8], text: &[u8], found: &Match, out: &mut Vec<u8>) -> Result<()> {
    let group = |number: u8| found.get(usize::from(number)).cloned().flatten().map_or(&[][..], |range| &text[range]);
    loop {
        let (piece, length) = match template {
            [] => return Ok(()),
            [b'\\', digit @ b'1'..=b'9', ..] => (group(digit - b'0'), 2),
            [b'\\', b'&', ..] => (group(0), 2),
            [b'\\', b'\\', ..] => (&template[..1], 2),
            _ => (&template[..1], 1),
        };
        out.extend_from_slice(piece);
        check_size(out.len())?;
        template = &template[length..];
    }
}

pub(super) fn substring(call: &Call, args: &[Datum]) -> Result<Option<Range<usize>>> {
    Search::new(call, args, 2, None)?.locate(1, 1, 1)
}

/// An optional integer argument, which is `least` if left out.
fn parameter(args: &[Datum], index: usize, name: &str, least: i64) -> Result<i64> {
    match args.get(index).map_or(least, |arg| arg.int()) {
        value if value < least || (name == "endoption" && value > 1) => {
            bail!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": {value}")
        }
        value => Ok(value),
    }
}

/// The signatures of a function with none, one or more of its optional arguments.
fn overloads(name: &str, optional: &[&str], result: &str) -> Vec<String> {
    let list = |count| [&["string text", "pattern text"], &optional[..count]].concat().join(", ");
    (0..=optional.len()).map(|count| format!("{name}({}) -> {result}", list(count))).collect()
}

/// `regexp_like`
pub(crate) fn is_match(call: &Call, args: &[Datum]) -> Result<bool> {
    let compiled = compile(call, args[1].text(), read_flags(call, args.get(2), Some("regexp_like"))?.0, false)?;
    compiled.is_match(call, args[0].text())
}

pub(super) fn register(r: &mut Registry) {
    for (ty, pattern) in
        [("text", "text"), ("bpchar", "text"), ("name", "text"), ("citext", "text"), ("citext", "citext")]
    {
        for (name, operator) in [("regexeq", "~"), ("regexne", "!~"), ("icregexeq", "~*"), ("icregexne", "!~*")] {
            let test =
                Test { ignore_case: operator.ends_with('*') || ty == "citext", negated: operator.starts_with('!') };
            r.custom(&format!("{ty}{name}({ty}, {pattern}) -> bool"), test).operator(operator);
        }
    }
    r.slice("substring(text, text) -> text", |call, args| {
        Ok(substring(call, args)?.map_or(Datum::Null, |range| Datum::Bytes(&args[0].bytes()[range])))
    });
    with_flags(r);
    with_positions(r);
}

fn with_flags(r: &mut Registry) {
    let flagged = |name, result| with_citext(&overloads(name, &["flags text"], result));
    for signature in overloads("regexp_like", &["flags text"], "bool") {
        r.scalar(&signature, |call, args| is_match(call, args).map(Value::Bool));
    }
    for signature in flagged("regexp_match", "text[]") {
        r.scalar(&signature, |call, args| {
            let search = Search::new(call, args, 2, Some("regexp_match"))?;
            Ok(search.matches(1).next().transpose()?.map(|found| search.groups(&found)).into())
        });
    }
    for signature in flagged("regexp_matches", "text[]") {
        r.set(&signature, |call, args| {
            let search = Search::new(call, args, 2, None)?;
            let matches = search.matches(1).take(if search.is_global { usize::MAX } else { 1 });
            Ok(rows::values(matches.map(|found| Ok(search.groups(&found?))).collect::<Result<Vec<_>>>()?))
        });
    }
    for signature in flagged("regexp_split_to_array", "text[]") {
        r.scalar(&signature, |call, args| {
            Ok(array::pack(Search::new(call, args, 2, Some("regexp_split_to_array"))?.split()?))
        });
    }
    for signature in flagged("regexp_split_to_table", "text") {
        r.set(&signature, |call, args| {
            Ok(rows::column(Search::new(call, args, 2, Some("regexp_split_to_table"))?.split()?.into_iter().collect()))
        });
    }
    for signature in with_citext(&overloads("regexp_replace", &["replacement text", "flags text"], "text")[1..]) {
        r.bytes(&signature, |call, args, out| Search::new(call, args, 3, None)?.replace(args[2].text(), 1, None, out));
    }
}

/// The signatures, and the same with the string and the pattern as `citext`.
fn with_citext(signatures: &[String]) -> Vec<String> {
    signatures.iter().flat_map(|signature| [signature.clone(), signature.replacen(" text", " citext", 2)]).collect()
}

fn with_positions(r: &mut Registry) {
    for signature in
        &overloads("regexp_replace", &["replacement text", "start int4", "N int4", "flags text"], "text")[2..]
    {
        r.bytes(signature, |call, args, out| {
            let (start, n) = (parameter(args, 3, "start", 1)?, parameter(args, 4, "n", 0)?);
            Search::new(call, args, 5, None)?.replace(args[2].text(), start, args.get(4).map(|_| n), out)
        });
    }
    for signature in overloads("regexp_count", &["start int4", "flags text"], "int4") {
        r.scalar(&signature, |call, args| {
            let (start, search) = (parameter(args, 2, "start", 1)?, Search::new(call, args, 3, Some("regexp_count"))?);
            search.matches(start).try_fold(0, |count, found| found.map(|_| count + 1)).map(Value::Int)
        });
    }
    for signature in
        overloads("regexp_instr", &["start int4", "N int4", "endoption int4", "flags text", "subexpr int4"], "int4")
    {
        r.scalar(&signature, |call, args| {
            let (start, n) = (parameter(args, 2, "start", 1)?, parameter(args, 3, "n", 1)?);
            let (at_end, group) = (parameter(args, 4, "endoption", 0)? == 1, parameter(args, 6, "subexpr", 0)?);
            let range = Search::new(call, args, 5, Some("regexp_instr"))?.locate(start, n, group)?;
            let offset = range.map(|range| if at_end { range.end } else { range.start });
            Ok(Value::Int(offset.map_or(0, |offset| char_count(&args[0].bytes()[..offset]) as i64 + 1)))
        });
    }
    for signature in overloads("regexp_substr", &["start int4", "N int4", "flags text", "subexpr int4"], "text") {
        r.slice(&signature, |call, args| {
            let (start, n) = (parameter(args, 2, "start", 1)?, parameter(args, 3, "n", 1)?);
            let (group, search) =
                (parameter(args, 5, "subexpr", 0)?, Search::new(call, args, 4, Some("regexp_substr"))?);
            Ok(search.locate(start, n, group)?.map_or(Datum::Null, |range| Datum::Bytes(&args[0].bytes()[range])))
        });
    }
}

/// `~` and its kin.
struct Test {
    ignore_case: bool,
    negated: bool,
}

impl Test {
    fn compile(&self, call: &Call, pattern: Datum) -> Result<Rc<Compiled>> {
        let mut options = Options::default();
        options.ignore_case = self.ignore_case;
        compile(call, pattern.text(), options, false)
    }

    fn test(&self, call: &Call, compiled: &Compiled, text: Datum) -> Result<bool> {
        Ok(compiled.is_match(call, text.text())? != self.negated)
    }
}

impl Scalar for Test {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        if args[0].is_null() || args[1].is_null() {
            return Ok(Value::Null);
        }
        self.test(call, &*self.compile(call, args[1])?, args[0]).map(Value::Bool)
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let (Data::Bytes(texts), Some(pattern)) = (args[0].data(), constant(args[1])) else {
            return fall_back(self, call, args, rows);
        };
        let compiled = self.compile(call, pattern)?;
        map_rows(args, rows, |row| self.test(call, &compiled, Datum::Bytes(texts.get(row))))
    }
}
