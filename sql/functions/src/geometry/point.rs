//! Points, whose arithmetic is that of complex numbers.

use pgsub_types::Result;

use super::tolerance::{self, eq};
use crate::math::float::{add, divide, multiply, subtract};

#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// Unlike the C library's, this rounds as PostgreSQL's does.
pub fn hypotenuse(x: f64, y: f64) -> f64 {
    let (long, short) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    match (long, short) {
        (f64::INFINITY, _) => long,
        _ if x.is_nan() || y.is_nan() => f64::NAN,
        (_, 0.0) => long,
        _ => long * (1.0 + (short / long) * (short / long)).sqrt(),
    }
}

impl Point {
    pub fn same(self, other: Point) -> bool {
        tolerance::same(&[self.x, self.y], &[other.x, other.y], eq)
    }

    pub fn distance(self, other: Point) -> f64 {
        hypotenuse(self.x - other.x, self.y - other.y)
    }

    pub fn midpoint(self, other: Point) -> Point {
        Point { x: (self.x + other.x) / 2.0, y: (self.y + other.y) / 2.0 }
    }

    pub fn slope(self, other: Point) -> f64 {
        match (eq(self.x, other.x), eq(self.y, other.y)) {
            (true, _) => f64::INFINITY,
            (_, true) => 0.0,
            _ => (self.y - other.y) / (self.x - other.x),
        }
    }

    /// The slope at a right angle to the way from here to `other`.
    pub fn normal_slope(self, other: Point) -> f64 {
        match (eq(self.x, other.x), eq(self.y, other.y)) {
            (true, _) => 0.0,
            (_, true) => f64::INFINITY,
            _ => (self.x - other.x) / (other.y - self.y),
        }
    }

    pub fn plus(self, other: Point) -> Result<Point> {
        Ok(Point { x: add(self.x, other.x)?, y: add(self.y, other.y)? })
    }

    pub fn minus(self, other: Point) -> Result<Point> {
        Ok(Point { x: subtract(self.x, other.x)?, y: subtract(self.y, other.y)? })
    }

    pub fn times(self, other: Point) -> Result<Point> {
        let x = subtract(multiply(self.x, other.x)?, multiply(self.y, other.y)?)?;
        Ok(Point { x, y: add(multiply(self.x, other.y)?, multiply(self.y, other.x)?)? })
    }

    pub fn over(self, other: Point) -> Result<Point> {
        let norm = add(multiply(other.x, other.x)?, multiply(other.y, other.y)?)?;
        let x = divide(add(multiply(self.x, other.x)?, multiply(self.y, other.y)?)?, norm)?;
        Ok(Point { x, y: divide(subtract(multiply(self.y, other.x)?, multiply(self.x, other.y)?)?, norm)? })
    }
}

/// The point of a figure that is nearest to something else.
#[derive(Clone, Copy)]
pub struct Nearest {
    pub point: Point,
    pub distance: f64,
}

impl Nearest {
    pub fn touching(point: Point) -> Nearest {
        Nearest { point, distance: 0.0 }
    }

    pub fn or_nearer(self, other: Nearest) -> Nearest {
        if pgsub_types::float::compare(other.distance, self.distance).is_lt() { other } else { self }
    }

    pub fn defined(self) -> Option<Point> {
        (!self.distance.is_nan()).then_some(self.point)
    }
}
