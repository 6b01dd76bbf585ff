//! The similarity of `pg_trgm`: the share of three-character pieces that two texts have in common.

use foldhash::{HashMap, HashSet};
use pgsub_types::terms::in_threes;
use pgsub_types::{Collation, Datum, Result, Value};

use crate::{Call, Registry};

const EXTENSION: &str = "pg_trgm";

type Trigram = u64;
/// A test and a distance, then the same with their sides swapped.
type Operators = &'static [(&'static str, &'static str)];
type Measure = fn(&Call, &str, &str) -> Result<f32>;

pub(super) fn register(r: &mut Registry) {
    let measures: [(&str, Measure, f64, Operators); 3] = [
        ("similarity", |_, left, right| Ok(similarity(left, right)), 0.3, &[("%", "<->")]),
        ("word_similarity", best_extent::<false>, 0.6, &[("<%", "<<->"), ("%>", "<->>")]),
        ("strict_word_similarity", best_extent::<true>, 0.5, &[("<<%", "<<<->"), ("%>>", "<->>>")]),
    ];
    for (name, measure, usual_threshold, operators) in measures {
        r.scalar(&format!("{name}(text, text) -> float4"), move |call, args| {
            Ok(f64::from(measure(call, args[0].text(), args[1].text())?).into())
        })
        .extension(EXTENSION);
        for (first, &(test, distance)) in operators.iter().enumerate() {
            let measure = move |call: &Call, args: &[Datum]| measure(call, args[first].text(), args[1 - first].text());
            let (suffix, setting) = (["op", "commutator_op"][first], format!("pg_trgm.{name}_threshold"));
            r.scalar(&format!("{name}_{suffix}(text, text) -> bool"), move |call, args| {
                let threshold = call.context.setting(&setting).and_then(|text| text.parse().ok());
                Ok((f64::from(measure(call, args)?) >= threshold.unwrap_or(usual_threshold)).into())
            })
            .session()
            .operator(test)
            .extension(EXTENSION);
            r.scalar(&format!("{name}_dist_{suffix}(text, text) -> float4"), move |call, args| {
                Ok(Value::Float((1.0 - measure(call, args)?).into()))
            })
            .operator(distance)
            .extension(EXTENSION);
        }
    }
}

/// The trigrams of each word, which is given two spaces before it and one after.
fn for_each_word(text: &str, mut visit: impl FnMut(&mut dyn Iterator<Item = Trigram>)) {
    let mut lower = Vec::with_capacity(text.len());
    Collation::C_UTF8.write_lower(text, &mut lower);
    let words = Datum::Bytes(&lower).text().split(|c: char| !c.is_alphabetic() && !c.is_ascii_digit());
    words
        .filter(|word| !word.is_empty())
        .for_each(|word| visit(&mut in_threes("  ".chars().chain(word.chars()).chain([' ']))));
}

fn distinct(text: &str) -> HashSet<Trigram> {
    let mut trigrams = HashSet::with_capacity_and_hasher(text.len().min(1024), Default::default());
    for_each_word(text, |word| trigrams.extend(word));
    trigrams
}

fn share(common: usize, left: usize, right: usize) -> f32 {
    if common == 0 { 0.0 } else { common as f32 / (left + right - common) as f32 }
}

fn similarity(left: &str, right: &str) -> f32 {
    let (left, right) = (distinct(left), distinct(right));
    share(left.intersection(&right).count(), left.len(), right.len())
}

/// The greatest similarity of `sought` to a stretch of `text`'s trigrams, which if `WHOLE_WORDS` splits no word. As in
/// PostgreSQL the search is greedy: the stretch's start only moves on, to wherever is best for its present end.
fn best_extent<const WHOLE_WORDS: bool>(call: &Call, sought: &str, text: &str) -> Result<f32> {
    let (sought, mut words) = (distinct(sought), Vec::<Vec<_>>::new());
    for_each_word(text, |word| words.push(word.collect()));
    let marked = words.iter().flat_map(|word| (1..).zip(word).map(|(nth, it)| (*it, nth == 1, nth == word.len())));
    let trigrams: Vec<(Trigram, bool, bool)> = marked.collect();
    let first = trigrams.iter().take_while(|it| !WHOLE_WORDS && !sought.contains(&it.0)).count();
    let (mut start, mut best, mut last_seen) = (first, 0_f32, HashMap::default());
    for (end, &(trigram, _, ends_word)) in trigrams.iter().enumerate().skip(first) {
        last_seen.insert(trigram, end);
        if !if WHOLE_WORDS { ends_word } else { sought.contains(&trigram) } {
            continue;
        }
        call.context.interrupt().check()?;
        let (mut common, mut count, mut here) = (0, 0, (0.0, start));
        for at in (start..=end).rev() {
            let (trigram, starts_word, _) = trigrams[at];
            if last_seen[&trigram] == at {
                (common, count) = (common + usize::from(sought.contains(&trigram)), count + 1);
            }
            if (starts_word || !WHOLE_WORDS) && share(common, sought.len(), count) >= here.0 {
                here = (share(common, sought.len(), count), at);
            }
        }
        (best, start) = (best.max(here.0), here.1);
    }
    Ok(best)
}
