//! The predicates of a path, which are true, false or unknown (`None`).

use pgsub_types::json::Json;
use pgsub_types::json::path::{Expr, Operator};
use pgsub_types::{Collation, Datum, Value};
use smallvec::SmallVec;

use super::datetime::Moment;
use super::evaluate::{Flow, Item, Query, Scope, Stop};
use super::jsonb;
use crate::{Call, Comparison, pattern};

type Truth = Option<bool>;

/// An item kept beyond the call that found it.
enum Kept {
    Json(Value),
    Moment(Moment),
}

impl Kept {
    fn item(&self) -> Item<'_> {
        match self {
            Kept::Json(stored) => Item::Json(jsonb(stored.datum())),
            Kept::Moment(moment) => Item::Moment(*moment),
        }
    }
}

/// An error in the data makes a predicate unknown.
fn or_unknown(outcome: Flow<Truth>) -> Flow<Truth> {
    if matches!(outcome, Err(Stop::Failed(_))) { Ok(None) } else { outcome }
}

impl Query<'_> {
    pub(super) fn truth(&self, predicate: &Expr, scope: Scope) -> Flow<Truth> {
        match predicate {
            Expr::Not(inner) => Ok(self.truth(inner, scope)?.map(|truth| !truth)),
            Expr::IsUnknown(inner) => Ok(Some(self.truth(inner, scope)?.is_none())),
            Expr::Exists(inner) => or_unknown(self.exists(inner, scope).map(Some)),
            Expr::Binary(operator @ (Operator::And | Operator::Or), sides) => {
                let decisive = Some(*operator == Operator::Or);
                let left = self.truth(&sides[0], scope)?;
                let right = if left == decisive { left } else { self.truth(&sides[1], scope)? };
                Ok(if right == decisive { right } else { left.and(right) })
            }
            Expr::Binary(operator, sides) => or_unknown(self.any_pair(*operator, sides, scope)),
            Expr::LikeRegex { operand, pattern, flags } => {
                or_unknown(self.any(operand, scope, &mut |item| match item {
                    Item::Json(Json::String(text)) => self.matches_regex(text, pattern, flags).map(Some),
                    _ => Ok(None),
                }))
            }
            _ => Ok(None),
        }
    }

    /// In lax mode one true outweighs any unknown. In strict mode it is the other way round.
    fn either(&self, left: Truth, right: Truth) -> Truth {
        let is_true = left == Some(true) || right == Some(true);
        (self.is_lax() && is_true).then_some(true).or(left.and(right).map(|_| is_true))
    }

    fn any(&self, operand: &Expr, scope: Scope, test: &mut dyn FnMut(Item) -> Flow<Truth>) -> Flow<Truth> {
        let mut truth = Some(false);
        self.unwrapped(operand, scope, &mut |item| {
            if truth != self.is_lax().then_some(true) {
                truth = self.either(truth, test(item)?);
            }
            Ok(())
        })?;
        Ok(truth)
    }

    fn any_pair(&self, operator: Operator, [left, right]: &[Expr; 2], scope: Scope) -> Flow<Truth> {
        let mut rights = SmallVec::<[Kept; 1]>::new();
        let mut keep = |item: Item| {
            rights.push(if let Item::Moment(moment) = item {
                Kept::Moment(moment)
            } else {
                Kept::Json(item.to_jsonb())
            });
            Ok(())
        };
        match right {
            Expr::Literal(literal) => rights.push(Kept::Json(literal.clone())),
            _ if operator == Operator::StartsWith => self.evaluate(right, scope, &mut keep)?,
            _ => self.unwrapped(right, scope, &mut keep)?,
        }
        self.any(left, scope, &mut |left| {
            self.call.context.interrupt().check().map_err(Stop::Fatal)?;
            rights.iter().try_fold(Some(false), |truth, right| {
                Ok(self.either(truth, self.compare(operator, left, right.item())?))
            })
        })
    }

    fn compare(&self, operator: Operator, left: Item, right: Item) -> Flow<Truth> {
        let comparison = match (operator, left, right) {
            (Operator::StartsWith, Item::Json(Json::String(text)), Item::Json(Json::String(prefix))) => {
                return Ok(Some(text.starts_with(prefix)));
            }
            (Operator::Equal, ..) => Comparison::Eq,
            (Operator::NotEqual, ..) => Comparison::Ne,
            (Operator::Less, ..) => Comparison::Lt,
            (Operator::LessOrEqual, ..) => Comparison::Le,
            (Operator::Greater, ..) => Comparison::Gt,
            (Operator::GreaterOrEqual, ..) => Comparison::Ge,
            _ => return Ok(None),
        };
        let ordering = match (left, right) {
            (Item::Json(Json::Null), Item::Json(Json::Null)) => Some(std::cmp::Ordering::Equal),
            (Item::Json(Json::Null), _) | (_, Item::Json(Json::Null)) => return Ok(Some(comparison == Comparison::Ne)),
            (Item::Json(Json::Bool(left)), Item::Json(Json::Bool(right))) => Some(left.cmp(&right)),
            (Item::Json(Json::Number(left)), Item::Json(Json::Number(right))) => Some(left.compare(right)),
            (Item::Json(Json::String(left)), Item::Json(Json::String(right))) => Some(left.cmp(right)),
            (Item::Moment(left), Item::Moment(right)) => self.compare_moments(left, right)?,
            _ => None,
        };
        Ok(ordering.map(|ordering| comparison.holds(ordering)))
    }

    fn matches_regex(&self, text: &[u8], pattern: &str, flags: &str) -> Flow<bool> {
        let newlines = match (flags.contains('q'), flags.contains('s'), flags.contains('m')) {
            (true, ..) => "q",
            (_, true, true) => "w",
            (_, true, false) => "s",
            (_, false, true) => "n",
            (_, false, false) => "p",
        };
        let options = format!("{newlines}{}", if flags.contains('i') { "i" } else { "" });
        let call = Call { collation: &Collation::C_UTF8, ..*self.call };
        pattern::is_match(&call, &[Datum::Bytes(text), Datum::from_text(pattern), Datum::from_text(&options)])
            .map_err(Stop::Fatal)
    }
}
