//! `ts_headline`: the stretch of a document that best shows why it matches a query, with the query's words marked.
//!
//! A *cover* is a shortest stretch that matches. Covers are stretched or cut to the wanted length, and the one with most
//! of the query's words wins; or, with `MaxFragments`, several are shown.

use std::ops::RangeInclusive;

use pgsub_types::json::{self, Json};
use pgsub_types::text_search::query::{Query, Term};
use pgsub_types::text_search::vector::Position;
use pgsub_types::{Datum, Kind, Result, Type, bail, error, integer, io};

use super::configuration::Configuration;
use super::documents::map_strings;
use super::matching::{matches, names, required_places};
use super::queries::query;
use super::rank::{Use, vector_of};
use super::tokens::{Token, TokenType, tokens};
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "json", "jsonb"] {
        for options in ["", ", text"] {
            r.bytes(&format!("ts_headline(regconfig, {ty}, tsquery{options}) -> {ty}"), headline);
            r.bytes(&format!("ts_headline({ty}, tsquery{options}) -> {ty}"), headline).stable();
        }
    }
}

fn headline(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (configuration, args) = Configuration::of_call(call, args)?;
    let (query, options) =
        (weightless(&query(args[1])?), Options::parse(args.get(2).map_or("", |options| options.text()))?);
    let of_text = |text: &str| Document::new(configuration, text, &query, &options)?.headline(call);
    match call.result_type.kind() {
        Kind::Json => map_strings(args[0].bytes(), out, of_text),
        Kind::Jsonb => {
            let (mut before, mut after) = (Vec::new(), Vec::new());
            Json::new(args[0].bytes()).write(&mut before);
            map_strings(&before, &mut after, of_text).and_then(|()| json::parse(&after, out))
        }
        _ => of_text(args[0].text()).map(|text| out.extend_from_slice(text.as_bytes())),
    }
}

struct Options {
    min_words: i64,
    max_words: i64,
    short_word: i64,
    max_fragments: i64,
    highlight_all: bool,
    start: String,
    stop: String,
    delimiter: String,
}

/// Takes a bare word that ends at white space or `end`, or a quoted one.
fn take_word(rest: &mut &str, end: char) -> Option<String> {
    let Some(quote) = rest.chars().next().filter(|first| "'\"".contains(*first)) else {
        let word;
        (word, *rest) = rest.split_at(rest.find(|c: char| c == end || c.is_whitespace()).unwrap_or(rest.len()));
        return Some(word.to_owned()).filter(|word| !word.is_empty());
    };
    let mut parts = Vec::new();
    while let Some(quoted) = rest.strip_prefix(quote) {
        let part;
        (part, *rest) = quoted.split_once(quote)?;
        parts.push(part);
    }
    Some(parts.join(&quote.to_string()))
}

impl Options {
    fn parse(text: &str) -> Result<Options> {
        let [start, stop, delimiter] = ["<b>", "</b>", " ... "].map(String::from);
        let mut options = Options {
            min_words: 15,
            max_words: 35,
            short_word: 3,
            max_fragments: 0,
            highlight_all: false,
            start,
            stop,
            delimiter,
        };
        let (mut rest, invalid) = (text, || error!(SYNTAX_ERROR, "invalid parameter list format: \"{text}\""));
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            if rest.is_empty() {
                return options.checked();
            }
            let name = take_word(&mut rest, '=').ok_or_else(invalid)?;
            rest = rest.trim_start().strip_prefix('=').ok_or_else(invalid)?.trim_start();
            options.set(&name, take_word(&mut rest, ',').ok_or_else(invalid)?)?;
        }
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        let number = integer::parse(&Type::INT4, &value);
        match name.to_ascii_lowercase().as_str() {
            "minwords" => self.min_words = number?,
            "maxwords" => self.max_words = number?,
            "shortword" => self.short_word = number?,
            "maxfragments" => self.max_fragments = number?,
            "highlightall" => self.highlight_all = integer::parse_bool(&value) == Some(true),
            "startsel" => self.start = value,
            "stopsel" => self.stop = value,
            "fragmentdelimiter" => self.delimiter = value,
            _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized headline parameter: \"{name}\""),
        }
        Ok(())
    }

    fn checked(self) -> Result<Options> {
        let problem = match () {
            () if self.highlight_all => return Ok(self),
            () if self.min_words >= self.max_words => "MinWords must be less than MaxWords",
            () if self.min_words <= 0 => "MinWords must be positive",
            () if self.short_word < 0 => "ShortWord must be >= 0",
            () if self.max_fragments < 0 => "MaxFragments must be >= 0",
            () => return Ok(self),
        };
        bail!(INVALID_PARAMETER_VALUE, "{problem}")
    }
}

struct Word<'a> {
    token: Token<'a>,
    /// Set if the query names it.
    hit: Option<(Position, Vec<u8>)>,
    /// A token stands once for each term that names it, as in PostgreSQL, and so counts as that many words.
    is_repeat: bool,
    /// The words, and the hits, among the tokens before it.
    before: [i64; 2],
}

type Stretch = RangeInclusive<usize>;

struct Document<'a> {
    words: Vec<Word<'a>>,
    query: &'a Query,
    options: &'a Options,
}

impl Word<'_> {
    fn counts(&self) -> bool {
        !matches!(self.token.ty, TokenType::Blank | TokenType::Tag) && !self.token.ty.is_compound()
    }

    fn through(&self) -> [i64; 2] {
        [self.before[0] + i64::from(self.counts()), self.before[1] + i64::from(self.is_hit())]
    }

    fn is_hit(&self) -> bool {
        self.hit.is_some() && !self.is_repeat
    }

    fn as_use(&self) -> Option<Use<'_>> {
        self.hit.as_ref().map(|(position, lexeme)| (*position, &lexeme[..]))
    }
}

impl<'a> Document<'a> {
    fn new(configuration: Configuration, text: &'a str, query: &'a Query, options: &'a Options) -> Result<Self> {
        let (mut words, mut place) = (Vec::<Word>::new(), 0);
        for token in tokens(text)? {
            let known = configuration.lexeme(token)?;
            place += usize::from(known.is_some());
            let lexeme = known.flatten();
            let terms = lexeme.as_ref().map_or(0, |lexeme| query.terms().filter(|term| names(term, lexeme)).count());
            let hit = lexeme.filter(|_| terms > 0).map(|lexeme| (Position::new(place, 0), lexeme));
            for copy in 0..terms.max(1) {
                let before = words.last().map_or([0; 2], Word::through);
                words.push(Word { token, hit: hit.clone(), is_repeat: copy > 0, before });
            }
        }
        Ok(Document { words, query, options })
    }

    fn length(&self, first: usize, last: usize) -> i64 {
        self.words[last].through()[0] - self.words[first].before[0]
    }

    fn hits(&self, stretch: &Stretch) -> i64 {
        self.words[*stretch.end()].through()[1] - self.words[*stretch.start()].before[1]
    }

    fn is_good_end(&self, at: usize) -> bool {
        let word @ Word { token, .. } = &self.words[at];
        let is_long = token.text.len() as i64 > self.options.short_word;
        word.is_hit() || word.counts() && token.ty.is_indexed() && !token.ty.is_number() && is_long
    }

    /// The first token at which the stretch from `first` holds `length` words, or else the last token.
    fn reach(&self, first: usize, length: i64) -> usize {
        let wanted = self.words[first].before[0] + length;
        self.words.partition_point(|word| word.through()[0] < wanted).clamp(first, self.words.len() - 1)
    }

    fn covers(&self, call: &Call) -> Result<Vec<Stretch>> {
        let hits = self.words.iter().enumerate().filter_map(|(at, word)| Some((at, word.as_use()?)));
        let (indexes, uses): (Vec<_>, Vec<_>) = hits.unzip();
        let required = required_places(&vector_of(&uses)?, self.query).unwrap_or_default();
        let (mut covers, mut from) = (Vec::new(), 0);
        loop {
            call.context.interrupt().check()?;
            let next_ends = required.iter().map(|part| part.ends.get(part.ends.partition_point(|end| *end < from)));
            let Some(&last) = next_ends.collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max()) else {
                return Ok(covers);
            };
            let starts = required.iter().map(|part| {
                let latest = part.ends.iter().rfind(|end| **end <= last + part.width);
                latest.map_or(0, |end| end.saturating_sub(part.width))
            });
            let first = starts.min().unwrap_or(0).max(from);
            let inside =
                uses.partition_point(|it| it.0.place() < first)..uses.partition_point(|it| it.0.place() <= last);
            if !inside.is_empty() && matches(&vector_of(&uses[inside.clone()])?, self.query) {
                covers.push(indexes[inside.start]..=indexes[inside.end - 1]);
            }
            from = first + 1;
        }
    }

    /// The cover, brought to between `MinWords` and `MaxWords`.
    fn fitted(&self, cover: &Stretch) -> Stretch {
        let (&Options { min_words, max_words, .. }, (first, last)) = (self.options, cover.clone().into_inner());
        let longest = self.reach(first, max_words);
        if self.length(first, last) >= max_words {
            let mut end = (longest + 1).min(last);
            let (mut length, mut shown) = (max_words, longest);
            while length > min_words && !self.is_good_end(end) {
                length -= i64::from(self.words[end].counts());
                end -= 1;
                shown = end;
            }
            return first..=shown;
        }
        let end = (last..longest).find(|&end| self.is_good_end(end) && self.length(first, end) >= min_words);
        let end = end.unwrap_or(longest).max(last);
        let is_enough =
            |&start: &usize| self.length(start, end) >= if self.is_good_end(start) { min_words } else { max_words };
        let start =
            if self.length(first, end) < min_words { (0..first).rev().find(is_enough).unwrap_or(0) } else { first };
        start..=end
    }

    fn best_stretch(&self, covers: &[Stretch]) -> Option<Stretch> {
        let scored = covers.iter().rev().map(|cover| {
            let stretch = self.fitted(cover);
            ((stretch.end() >= cover.end(), self.hits(&stretch), self.is_good_end(*stretch.end())), stretch)
        });
        scored.max_by_key(|(score, _)| *score).map(|(_, stretch)| stretch)
    }

    /// Cuts covers into pieces of about `MaxWords` that start and end on hits, each with its hits and length.
    fn pieces(&self, covers: &[Stretch]) -> Vec<(Stretch, i64, i64)> {
        let (mut pieces, is_hit) = (Vec::new(), |at: &usize| self.words[*at].is_hit());
        for cover in covers {
            let (mut from, last) = cover.clone().into_inner();
            while from <= last {
                let start = (from..=last).find(is_hit).unwrap_or(last);
                let counted = self.reach(start, self.options.max_words).min(last);
                let is_cut = counted + 1 < last;
                let end = if is_cut { (start..=counted + 1).rfind(is_hit).unwrap_or(start) } else { last };
                let dropped = if is_cut && end <= counted { self.length(end + 1, counted + 1) } else { 0 };
                pieces.push((start..=end, self.hits(&(start..=counted)), self.length(start, counted) - dropped));
                from = end + 1;
            }
        }
        pieces
    }

    /// Spends half of the words to spare before the piece and the rest after it, short of what is already shown.
    fn widened(&self, piece: &Stretch, mut length: i64, shown: &[bool]) -> Stretch {
        let ((first, last), max_words) = (piece.clone().into_inner(), self.options.max_words);
        let words_between = |from: usize, to: usize| self.words[to].before[0] - self.words[from].before[0];
        let (mut start, mut end) = (first, last);
        while start > 0 && words_between(start, first) < (max_words - length) / 2 && !shown[start - 1] {
            start -= 1;
        }
        start = (start..first).find(|at| self.is_good_end(*at)).unwrap_or(first);
        length += words_between(start, first);
        while length < max_words && shown.get(end + 1) == Some(&false) {
            end += 1;
            length += i64::from(self.words[end].counts());
        }
        start..=(last + 1..=end).rfind(|at| self.is_good_end(*at)).unwrap_or(last)
    }

    fn show_fragments(&self, covers: &[Stretch], shown: &mut [bool]) {
        let mut pieces = self.pieces(covers);
        for _ in 0..self.options.max_fragments {
            let Some((piece, _, length)) = pieces.iter().min_by_key(|(_, hits, length)| (-hits, *length)) else {
                return;
            };
            let fragment = self.widened(piece, *length, shown);
            pieces.retain(|(piece, ..)| piece.end() < fragment.start() || piece.start() > fragment.end());
            fragment.for_each(|at| shown[at] = !self.words[at].is_repeat);
        }
    }

    fn headline(&self, call: &Call) -> Result<String> {
        let (options, mut shown) = (self.options, vec![false; self.words.len()]);
        match options.max_fragments {
            0 if options.highlight_all => shown.fill(true),
            0 => self.best_stretch(&self.covers(call)?).into_iter().for_each(|stretch| shown[stretch].fill(true)),
            _ => self.show_fragments(&self.covers(call)?, &mut shown),
        }
        if !shown.contains(&true) && !shown.is_empty() {
            shown[..=self.reach(0, options.min_words)].fill(true);
        }
        let (mut out, mut previous) = (String::new(), None);
        let originals = self.words.iter().zip(shown).filter(|(word, _)| !word.is_repeat).enumerate();
        for (at, (Word { token, hit, .. }, _)) in originals.filter(|(_, (_, is_shown))| *is_shown) {
            if previous.replace(at).is_some_and(|previous| previous + 1 < at) {
                out.push_str(&options.delimiter);
            }
            match token.ty {
                TokenType::Tag if !options.highlight_all => out.push(' '),
                ty if ty.is_compound() => {}
                _ if hit.is_some() => out.extend([&options.start, token.text, &options.stop]),
                _ => out.push_str(token.text),
            }
            io::check_size(out.len())?;
        }
        Ok(out)
    }
}

/// A document's words have no weights, so a headline ignores those that the query asks for.
fn weightless(query: &Query) -> Query {
    match query {
        Query::Nothing => Query::Nothing,
        Query::Term(term) => Query::Term(Term { weights: 0, ..term.clone() }),
        Query::Not(inner) => Query::Not(weightless(inner).into()),
        Query::Pair(operator, sides, depth) => Query::Pair(*operator, sides.each_ref().map(weightless).into(), *depth),
    }
}
