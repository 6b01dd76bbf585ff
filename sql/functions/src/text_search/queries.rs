//! Making and combining a `tsquery`.

use pgsub_types::text_search::query::{Operator, Query, Term};
use pgsub_types::{Datum, NO_TYPMOD, Result, Type, Value, io};

use super::configuration::Configuration;
use crate::{Call, Registry};

const NEXT: Operator = Operator::Phrase(1);

type Reader = fn(Configuration, &str) -> Result<Query>;

pub(super) fn register(r: &mut Registry) {
    let readers: [(&str, Reader); 4] = [
        ("to_tsquery", |configuration, text| {
            Query::parse(text, &mut |term| words(configuration, Datum::Bytes(&term.lexeme).text(), NEXT, &term))
        }),
        ("plainto_tsquery", plain),
        ("phraseto_tsquery", phrase),
        ("websearch_to_tsquery", web_search),
    ];
    for (name, read) in readers {
        let body = move |call: &Call, args: &[Datum], out: &mut Vec<u8>| {
            let (configuration, args) = Configuration::of_call(call, args)?;
            read(configuration, args[0].text()).map(|query| query.store(out))
        };
        r.bytes(&format!("{name}(regconfig, text) -> tsquery"), body);
        r.bytes(&format!("{name}(text) -> tsquery"), body).stable();
    }
    for (name, symbol, operator) in [("and", "&&", Operator::And), ("or", "||", Operator::Or), ("phrase", "<->", NEXT)]
    {
        r.bytes(&format!("tsquery_{name}(tsquery, tsquery) -> tsquery"), move |_, args, out| join(args, operator, out))
            .operator(symbol);
    }
    r.bytes("tsquery_phrase(tsquery, tsquery, int4) -> tsquery", |_, args, out| {
        join(args, Operator::phrase(args[2].int())?, out)
    });
    r.bytes("tsquery_not(tsquery) -> tsquery", |_, args, out| query(args[0])?.negated().map(|query| query.store(out)))
        .operator("!!");
    r.bytes("querytree(tsquery) -> text", |_, args, out| {
        match query(args[0])? {
            Query::Nothing => {}
            whole => match indexable(whole)? {
                Some(part) => part.write(out),
                None => out.push(b'T'),
            },
        }
        Ok(())
    });
    r.scalar("get_current_ts_config() -> regconfig", |call, _| {
        io::parse_text(&Type::REGCONFIG, NO_TYPMOD, &call.env().formats().text_search_configuration, call.env())
    })
    .stable();
    r.comparisons("tsquery", "tsquery");
    r.scalar("numnode(tsquery) -> int4", |_, args| Ok(Value::Int(query(args[0])?.nodes().count() as i64)));
    r.scalar("tsq_mcontains(tsquery, tsquery) -> bool", |_, args| mentions_all(args[0], args[1])).operator("@>");
    r.scalar("tsq_mcontained(tsquery, tsquery) -> bool", |_, args| mentions_all(args[1], args[0])).operator("<@");
}

pub(super) fn query(datum: Datum) -> Result<Query> {
    Query::from_bytes(datum.bytes())
}

fn join(args: &[Datum], operator: Operator, out: &mut Vec<u8>) -> Result<()> {
    query(args[0])?.join(operator, query(args[1])?).map(|query| query.store(out))
}

/// The part of a query that an index could look up: nothing that is negated.
fn indexable(query: Query) -> Result<Option<Query>> {
    let Query::Pair(operator, sides, _) = query else {
        return Ok(Some(query).filter(|it| !matches!(it, Query::Not(_))));
    };
    let [left, right] = *sides;
    match (indexable(left)?, indexable(right)?) {
        (Some(left), Some(right)) => left.join(operator, right).map(Some),
        (left, right) => Ok(left.or(right).filter(|_| operator != Operator::Or)),
    }
}

fn mentions_all(whole: Datum, part: Datum) -> Result<Value> {
    let (whole, part) = (query(whole)?, query(part)?);
    Ok(part.terms().all(|wanted| whole.terms().any(|term| term.lexeme == wanted.lexeme)).into())
}

/// The words of `text`, joined by `operator`, each with the weights and prefix mark of `like`.
fn words(configuration: Configuration, text: &str, operator: Operator, like: &Term) -> Result<Query> {
    let mut lexemes = configuration.lexemes(text)?;
    lexemes.truncate(lexemes.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    let term = |lexeme: Option<Vec<u8>>| lexeme.map_or(Query::Nothing, |lexeme| Query::Term(Term { lexeme, ..*like }));
    let mut terms = lexemes.into_iter().skip_while(Option::is_none).map(term);
    let first = terms.next().unwrap_or(Query::Nothing);
    terms.try_fold(first, |query, term| query.join(operator, term))
}

pub(super) fn plain(configuration: Configuration, text: &str) -> Result<Query> {
    words(configuration, text, Operator::And, &Term::default())
}

fn phrase(configuration: Configuration, text: &str) -> Result<Query> {
    words(configuration, text, NEXT, &Term::default())
}

/// Words, `"phrases"`, `or` and `-`. Any text will do.
fn web_search(configuration: Configuration, text: &str) -> Result<Query> {
    let is_skipped = |c: char| c.is_whitespace() || "!&|()<".contains(c);
    let (mut rest, mut any, mut all, mut negations) = (text, Query::Nothing, None::<Query>, 0);
    loop {
        rest = rest.trim_start_matches(is_skipped);
        let after_or = rest.split_at_checked(2).filter(|split| split.0.eq_ignore_ascii_case("or")).map(|split| split.1);
        let ends_word = |after: &&str| {
            after.starts_with(|c: char| !c.is_alphanumeric() && !"-_".contains(c)) && !after.trim().is_empty()
        };
        let item;
        if let Some(after) = after_or.filter(ends_word).filter(|_| negations == 0)
            && let Some(finished) = all.take()
        {
            (any, rest) = (any.join(Operator::Or, finished)?, after);
            continue;
        } else if let Some(after) = rest.strip_prefix('-') {
            (rest, negations) = (after, negations + 1);
            continue;
        } else if let Some(after) = rest.strip_prefix('"') {
            (item, rest) = after.split_once('"').unwrap_or((after, ""));
        } else if let Some(first) = rest.chars().next() {
            let length = rest[first.len_utf8()..].find(|c| is_skipped(c) || c == '"' || c == ':');
            (item, rest) = rest.split_at(length.map_or(rest.len(), |length| first.len_utf8() + length));
        } else {
            return any.join(Operator::Or, all.unwrap_or(Query::Nothing));
        }
        let item =
            (0..std::mem::take(&mut negations)).try_fold(phrase(configuration, item)?, |query, _| query.negated())?;
        all = Some(all.unwrap_or(Query::Nothing).join(Operator::And, item)?);
    }
}
