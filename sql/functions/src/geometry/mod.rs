//! The functions, operators and casts of the geometric types.
//!
//! Most comparisons allow for a small error, and each sum is taken in PostgreSQL's order so that the last digit agrees.

mod areas;
mod lines;
mod operators;
mod point;
mod subscript;
mod tolerance;

use pgsub_types::geometry::Figure;
use pgsub_types::{Datum, Result, Type, Value, oid};

use crate::{Entry, Registry};
use areas::{Circle, Path, Polygon, Rectangle};
use lines::{Line, Segment};
use point::Point;

pub(crate) fn register(r: &mut Registry) {
    operators::register(r);
    subscript::register(r);
}

trait Argument: 'static {
    const NAME: &str;
    fn read(datum: Datum) -> Self;
}

trait Outcome: 'static {
    const NAME: &str;
    fn write(self) -> Result<Value>;
}

macro_rules! plain_types {
    ($($ty:ty: $name:literal, $read:ident;)*) => {$(
        impl Argument for $ty {
            const NAME: &str = $name;
            fn read(datum: Datum) -> Self {
                datum.$read()
            }
        }

        impl Outcome for $ty {
            const NAME: &str = $name;
            fn write(self) -> Result<Value> {
                Ok(self.into())
            }
        }
    )*};
}

plain_types! {
    bool: "bool", bool;
    i64: "int4", int;
    f64: "float8", float;
}

macro_rules! figures {
    ($($ty:ident: $name:literal, $id:ident, |$figure:ident| $read:expr, |$this:ident| $write:expr;)*) => {$(
        impl Argument for $ty {
            const NAME: &str = $name;
            fn read(datum: Datum) -> Self {
                let $figure = Figure::from_bytes(&Type::$id, datum.bytes());
                $read
            }
        }

        impl Outcome for $ty {
            const NAME: &str = $name;
            fn write(self) -> Result<Value> {
                let $this = self;
                let (numbers, is_closed) = $write;
                Ok(Figure { ty: oid::$id, numbers, is_closed }.to_value())
            }
        }
    )*};
}

figures! {
    Point: "point", POINT, |figure| nth(&figure, 0), |point| (flat(&[point]), true);
    Segment: "lseg", LSEG, |figure| Segment(nth(&figure, 0), nth(&figure, 1)), |it| (flat(&[it.0, it.1]), true);
    Line: "line", LINE,
        |figure| Line { a: figure.numbers[0], b: figure.numbers[1], c: figure.numbers[2] },
        |line| (vec![line.a, line.b, line.c], true);
    Rectangle: "box", BOX,
        |figure| Rectangle { high: nth(&figure, 0), low: nth(&figure, 1) },
        |it| (flat(&[it.high, it.low]), true);
    Path: "path", PATH,
        |figure| Path { points: points(&figure), is_closed: figure.is_closed },
        |path| (flat(&path.points), path.is_closed);
    Polygon: "polygon", POLYGON, |figure| Polygon(points(&figure)), |polygon| (flat(&polygon.0), true);
    Circle: "circle", CIRCLE,
        |figure| Circle { center: nth(&figure, 0), radius: figure.numbers[2] },
        |circle| (vec![circle.center.x, circle.center.y, circle.radius], true);
}

fn nth(figure: &Figure, index: usize) -> Point {
    Point { x: figure.numbers[2 * index], y: figure.numbers[2 * index + 1] }
}

fn points(figure: &Figure) -> Vec<Point> {
    (0..figure.numbers.len() / 2).map(|index| nth(figure, index)).collect()
}

fn flat(points: &[Point]) -> Vec<f64> {
    points.iter().flat_map(|point| [point.x, point.y]).collect()
}

impl<T: Outcome> Outcome for Option<T> {
    const NAME: &str = T::NAME;
    fn write(self) -> Result<Value> {
        self.map_or(Ok(Value::Null), T::write)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    const NAME: &str = T::NAME;
    fn write(self) -> Result<Value> {
        self?.write()
    }
}

fn of_one<'r, A: Argument, R: Outcome>(r: &'r mut Registry, name: &str, body: fn(A) -> R) -> Entry<'r> {
    r.scalar(&format!("{name}({}) -> {}", A::NAME, R::NAME), move |_, args| body(A::read(args[0])).write())
}

fn of_two<'r, A: Argument, B: Argument, R: Outcome>(
    r: &'r mut Registry,
    name: &str,
    body: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Entry<'r> {
    r.scalar(&format!("{name}({}, {}) -> {}", A::NAME, B::NAME, R::NAME), move |_, args| {
        body(A::read(args[0]), B::read(args[1])).write()
    })
}
