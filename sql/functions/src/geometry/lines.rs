//! Lines and line segments.

use super::point::{Nearest, Point, hypotenuse};
use super::tolerance::{self, eq, zero};

/// `ax + by + c = 0`
#[derive(Clone, Copy)]
pub struct Line {
    pub a: f64,
    pub b: f64,
    pub c: f64,
}

#[derive(Clone, Copy)]
pub struct Segment(pub Point, pub Point);

impl Line {
    pub fn through(point: Point, slope: f64) -> Line {
        match slope {
            0.0 => Line { a: 0.0, b: -1.0, c: point.y },
            _ if slope.is_infinite() => Line { a: -1.0, b: 0.0, c: point.x },
            // Adding zero turns a negative zero positive.
            _ => Line { a: slope, b: -1.0, c: point.y - slope * point.x + 0.0 },
        }
    }

    pub fn slope(self) -> f64 {
        match (zero(self.a), zero(self.b)) {
            (true, _) => 0.0,
            (_, true) => f64::INFINITY,
            _ => self.a / -self.b,
        }
    }

    fn normal_slope(self) -> f64 {
        match (zero(self.a), zero(self.b)) {
            (true, _) => f64::INFINITY,
            (_, true) => 0.0,
            _ => self.b / self.a,
        }
    }

    pub fn same(self, other: Line) -> bool {
        let (these, those) = ([self.a, self.b, self.c], [other.a, other.b, other.c]);
        let ratio = (0..3).find(|&index| !zero(those[index])).map_or(1.0, |index| these[index] / those[index]);
        tolerance::same(&these, &those, |this, that| eq(this, ratio * that))
    }

    pub fn is_perpendicular(self, other: Line) -> bool {
        let axes = [(self.a, other.b), (other.a, self.b), (self.b, other.a), (other.b, self.a)];
        match axes.into_iter().find(|pair| zero(pair.0)) {
            Some((_, across)) => zero(across),
            None => eq((self.a * other.a) / (self.b * other.b), -1.0),
        }
    }

    pub fn contains(self, point: Point) -> bool {
        zero(self.a * point.x + self.b * point.y + self.c)
    }

    pub fn crossing(self, other: Line) -> Option<Point> {
        let (this, that) = if zero(self.b) { (other, self) } else { (self, other) };
        if zero(this.b) || eq(that.a, this.a * (that.b / this.b)) {
            return None;
        }
        let x = (this.b * that.c - that.b * this.c) / (this.a * that.b - that.a * this.b);
        Some(Point { x: x + 0.0, y: -(this.a * x + this.c) / this.b + 0.0 })
    }

    pub fn distance(self, other: Line) -> f64 {
        if self.crossing(other).is_some() {
            return 0.0;
        }
        let is_usable = |number: f64| !zero(number) && !number.is_nan();
        let pair =
            [(self.a, other.a), (self.b, other.b)].into_iter().find(|pair| is_usable(pair.0) && is_usable(pair.1));
        (self.c - pair.map_or(1.0, |(this, that)| this / that) * other.c).abs() / hypotenuse(self.a, self.b)
    }

    pub fn nearest_to(self, point: Point) -> Nearest {
        match Line::through(point, self.normal_slope()).crossing(self) {
            Some(foot) => Nearest { point: foot, distance: foot.distance(point) },
            None => Nearest { point, distance: f64::NAN },
        }
    }
}

impl Segment {
    pub fn length(self) -> f64 {
        self.0.distance(self.1)
    }

    pub fn slope(self) -> f64 {
        self.0.slope(self.1)
    }

    pub fn line(self) -> Line {
        Line::through(self.0, self.slope())
    }

    pub fn same(self, other: Segment) -> bool {
        self.0.same(other.0) && self.1.same(other.1)
    }

    pub fn contains(self, point: Point) -> bool {
        eq(point.distance(self.0) + point.distance(self.1), self.length())
    }

    pub fn line_crossing(self, line: Line) -> Option<Point> {
        let point = self.line().crossing(line).filter(|point| self.contains(*point))?;
        Some([self.0, self.1].into_iter().find(|end| end.same(point)).unwrap_or(point))
    }

    pub fn crossing(self, other: Segment) -> Option<Point> {
        self.line_crossing(other.line()).filter(|point| other.contains(*point))
    }

    pub fn nearest_to_line(self, line: Line) -> Nearest {
        let [first, last] = [self.0, self.1].map(|point| Nearest { point, ..line.nearest_to(point) });
        self.line_crossing(line).map_or(if first.distance < last.distance { first } else { last }, Nearest::touching)
    }

    pub fn nearest_to(self, point: Point) -> Nearest {
        let foot = self.nearest_to_line(Line::through(point, self.0.normal_slope(self.1))).point;
        Nearest { point: foot, distance: foot.distance(point) }
    }

    pub fn nearest_to_segment(self, other: Segment) -> Nearest {
        if let Some(point) = self.crossing(other) {
            return Nearest::touching(point);
        }
        let [first, last] = [self.0, self.1].map(|point| Nearest { point, ..other.nearest_to(point) });
        self.nearest_to(other.0).or_nearer(self.nearest_to(other.1)).or_nearer(first).or_nearer(last)
    }
}
