//! Runs a path. Each item is handed on as soon as it is found, so none is copied on its way through the steps.
//!
//! Lax mode opens an array where its elements are wanted, takes anything else for an array of one, and passes over
//! what is missing. Strict mode makes errors of all three.

use pgsub_types::json::path::{Expr, LAST_LEVEL, Method, Operator, Path, Step};
use pgsub_types::json::{self, Builder, Json, Token};
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Error, Value, error};

use super::datetime::Moment;
use super::jsonb;
use crate::Call;

/// Why no more items will come.
pub enum Stop {
    /// An error in the data, which a predicate or a silent call swallows.
    Failed(Error),
    Fatal(Error),
    /// The receiver has what it wanted.
    Enough,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

pub type Flow<T = ()> = Result<T, Stop>;
pub type Sink<'s> = &'s mut dyn FnMut(Item) -> Flow;

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Json(Json<'a>),
    Moment(Moment),
}

impl Item<'_> {
    pub fn to_jsonb(self) -> Value {
        match self {
            Item::Json(value) => value.to_value(),
            Item::Moment(moment) => Json::String(&moment.text()).to_value(),
        }
    }

    pub fn number(self) -> Option<Numeric> {
        if let Item::Json(Json::Number(number)) = self { Some(number.to_numeric()) } else { None }
    }
}

pub fn send_number(number: Datum, sink: Sink) -> Flow {
    let mut stored = Vec::new();
    Builder::new(&mut stored).number(number);
    sink(Item::Json(Json::new(&stored)))
}

pub struct Query<'a> {
    pub call: &'a Call<'a>,
    pub path: &'a Path,
    pub document: Json<'a>,
    pub variables: Option<json::Object<'a>>,
    /// Variables from SQL, which may be dates and times.
    pub typed_variables: &'a [(&'a [u8], Item<'a>)],
    /// Whether the session's time zone may be used to compare and convert.
    pub uses_zone: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub current: Item<'a>,
    /// The last index of the array being subscripted.
    last: i64,
    /// Whether something missing is passed over. That is so after `.**` even in strict mode.
    pub is_forgiving: bool,
}

impl Scope<'_> {
    pub fn missing(self, error: impl FnOnce() -> Error) -> Flow {
        if self.is_forgiving { Ok(()) } else { Err(error().into()) }
    }
}

impl Query<'_> {
    fn scope(&self) -> Scope<'_> {
        Scope { current: Item::Json(self.document), last: 0, is_forgiving: self.is_lax() }
    }

    pub(super) fn is_lax(&self) -> bool {
        !self.path.is_strict
    }

    pub fn run(&self, sink: Sink) -> Flow {
        self.evaluate(&self.path.root, self.scope(), sink)
    }

    pub fn all(&self) -> Flow<Vec<Value>> {
        let mut found = Vec::new();
        self.run(&mut |item| {
            found.push(item.to_jsonb());
            Ok(())
        })?;
        Ok(found)
    }

    pub fn finds_any(&self) -> Flow<bool> {
        self.exists(&self.path.root, self.scope())
    }

    /// Strict mode goes on after the first item, to meet any error.
    pub(super) fn exists(&self, expr: &Expr, scope: Scope) -> Flow<bool> {
        let mut found = false;
        match self.evaluate(expr, scope, &mut |_| {
            found = true;
            if self.is_lax() { Err(Stop::Enough) } else { Ok(()) }
        }) {
            Ok(()) | Err(Stop::Enough) => Ok(found),
            Err(stop) => Err(stop),
        }
    }

    pub(super) fn evaluate(&self, expr: &Expr, scope: Scope, sink: Sink) -> Flow {
        match expr {
            Expr::Document => sink(Item::Json(self.document)),
            Expr::Current => sink(scope.current),
            Expr::Last => send_number(Datum::Int(scope.last), sink),
            Expr::Variable(name) => sink(self.variable(name)?),
            Expr::Literal(literal) => sink(Item::Json(jsonb(literal.datum()))),
            Expr::Steps(head, steps) => self.evaluate(head, scope, &mut |item| self.follow(steps, item, scope, sink)),
            Expr::Sign { negative, operand } => self.unwrapped(operand, scope, &mut |item| {
                let Some(number) = item.number() else {
                    let sign = if *negative { '-' } else { '+' };
                    return Err(error!(
                        SQL_JSON_NUMBER_NOT_FOUND,
                        "operand of unary jsonpath operator {sign} is not a numeric value"
                    )
                    .into());
                };
                send_number(if *negative { number.negate() } else { number }.to_value().datum(), sink)
            }),
            Expr::Binary(operator, sides) if !expr.is_predicate() => {
                send_number(self.arithmetic(*operator, sides, scope)?.to_value().datum(), sink)
            }
            predicate => sink(Item::Json(self.truth(predicate, scope)?.map_or(Json::Null, Json::Bool))),
        }
    }

    /// As [`Self::evaluate`], but in lax mode an array gives its elements.
    pub(super) fn unwrapped(&self, expr: &Expr, scope: Scope, sink: Sink) -> Flow {
        self.evaluate(expr, scope, &mut |item| self.unwrap(item, sink))
    }

    fn unwrap(&self, item: Item, sink: Sink) -> Flow {
        match item {
            Item::Json(Json::Array(array)) if self.is_lax() => {
                array.iter().try_for_each(|element| sink(Item::Json(element)))
            }
            _ => sink(item),
        }
    }

    fn variable(&self, name: &str) -> Flow<Item<'_>> {
        let typed =
            self.typed_variables.iter().find(|variable| variable.0 == name.as_bytes()).map(|variable| variable.1);
        let found = typed.or_else(|| self.variables?.get(name.as_bytes()).map(Item::Json));
        found.ok_or_else(|| Stop::Fatal(error!(UNDEFINED_OBJECT, "could not find jsonpath variable \"{name}\"")))
    }

    /// The expression's value, if it is exactly one number.
    fn single_number(&self, expr: &Expr, scope: Scope, unwraps: bool) -> Flow<Option<Numeric>> {
        let (mut number, mut count) = (None, 0);
        let sink: Sink = &mut |item| {
            (number, count) = (item.number(), count + 1);
            Ok(())
        };
        if unwraps { self.unwrapped(expr, scope, sink) } else { self.evaluate(expr, scope, sink) }?;
        Ok(number.filter(|_| count == 1))
    }

    fn arithmetic(&self, operator: Operator, sides: &[Expr; 2], scope: Scope) -> Flow<Numeric> {
        let (left, right) = (self.single_number(&sides[0], scope, true)?, self.single_number(&sides[1], scope, true)?);
        let not_single = |side| {
            error!(
                SINGLETON_SQL_JSON_ITEM_REQUIRED,
                "{side} operand of jsonpath operator {} is not a single numeric value",
                operator.symbol()
            )
        };
        let (left, right) = (left.ok_or_else(|| not_single("left"))?, right.ok_or_else(|| not_single("right"))?);
        Ok(match operator {
            Operator::Add => left.add(&right),
            Operator::Subtract => left.subtract(&right),
            Operator::Multiply => left.multiply(&right),
            Operator::Divide => left.divide(&right),
            _ => left.remainder(&right),
        }?)
    }

    fn follow(&self, steps: &[Step], item: Item, scope: Scope, sink: Sink) -> Flow {
        let Some((step, rest)) = steps.split_first() else { return sink(item) };
        self.call.context.interrupt().check().map_err(Stop::Fatal)?;
        let after = Scope { is_forgiving: scope.is_forgiving || matches!(step, Step::Descendants(..)), ..scope };
        let next: Sink = &mut |item| self.follow(rest, item, after, sink);
        match step {
            Step::Member(key) => self.unwrap(item, &mut |item| match item {
                Item::Json(Json::Object(object)) => match object.get(key.as_bytes()) {
                    Some(value) => next(Item::Json(value)),
                    None => scope
                        .missing(|| error!(SQL_JSON_MEMBER_NOT_FOUND, "JSON object does not contain key \"{key}\"")),
                },
                _ => scope.missing(|| {
                    error!(SQL_JSON_MEMBER_NOT_FOUND, "jsonpath member accessor can only be applied to an object")
                }),
            }),
            Step::AllMembers => self.unwrap(item, &mut |item| match item {
                Item::Json(Json::Object(object)) => object.iter().try_for_each(|(_, value)| next(Item::Json(value))),
                _ => scope.missing(|| {
                    error!(
                        SQL_JSON_OBJECT_NOT_FOUND,
                        "jsonpath wildcard member accessor can only be applied to an object"
                    )
                }),
            }),
            Step::AllElements | Step::Elements(_) if !self.is_lax() && !matches!(item, Item::Json(Json::Array(_))) => {
                scope.missing(|| {
                    error!(SQL_JSON_ARRAY_NOT_FOUND, "jsonpath array accessor can only be applied to an array")
                })
            }
            Step::AllElements => match item {
                Item::Json(Json::Array(array)) => array.iter().try_for_each(|element| next(Item::Json(element))),
                _ => next(item),
            },
            Step::Elements(subscripts) => self.elements(subscripts, item, scope, next),
            Step::Descendants(first, last) => descendants(item, *first, *last, next),
            Step::Filter(predicate) => {
                self.unwrap(item, &mut |current| match self.truth(predicate, Scope { current, ..scope })? {
                    Some(true) => next(current),
                    _ => Ok(()),
                })
            }
            Step::Method(method @ (Method::Type | Method::Size), arguments) => {
                self.method(*method, arguments, item, scope, next)
            }
            Step::Method(method, arguments) => {
                self.unwrap(item, &mut |item| self.method(*method, arguments, item, scope, next))
            }
        }
    }

    fn elements(&self, subscripts: &[(Expr, Option<Expr>)], item: Item, scope: Scope, sink: Sink) -> Flow {
        let array = if let Item::Json(Json::Array(array)) = item { Some(array) } else { None };
        let last = array.map_or(0, |array| array.len() as i64 - 1);
        let invalid = |problem: &str| error!(INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is {problem}");
        let index = |expr: &Expr| -> Flow<i64> {
            let number = self
                .single_number(expr, Scope { last, ..scope }, false)?
                .ok_or_else(|| invalid("not a single numeric value"))?;
            Ok(number
                .truncate(0)?
                .to_i64()
                .filter(|&index| i32::try_from(index).is_ok())
                .ok_or_else(|| invalid("out of integer range"))?)
        };
        for (from, to) in subscripts {
            let from = index(from)?;
            let to = to.as_ref().map_or(Ok(from), index)?;
            if from < 0 || from > to || to > last {
                scope.missing(|| invalid("out of bounds"))?;
            }
            (from.max(0)..=to.min(last))
                .try_for_each(|index| sink(array.and_then(|array| array.get(index)).map_or(item, Item::Json)))?;
        }
        Ok(())
    }
}

fn descendants(item: Item, first: u32, last: u32, sink: Sink) -> Flow {
    let Item::Json(root) = item else { return if first == 0 { sink(item) } else { Ok(()) } };
    let mut level = 0;
    for token in root.tokens() {
        match token {
            Token::Key(_) => {}
            Token::End { .. } => level -= 1,
            Token::Value(value) => {
                let is_wanted_leaf = (first, last) == (LAST_LEVEL, LAST_LEVEL) && level > 0 && value.is_scalar();
                if is_wanted_leaf || (first..=last).contains(&level) {
                    sink(Item::Json(value))?;
                }
                level += u32::from(!value.is_scalar());
            }
        }
    }
    Ok(())
}
