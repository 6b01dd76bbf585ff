//! Boxes, paths, polygons and circles.

use std::f64::consts::{PI, SQRT_2, TAU};

use pgsub_types::{Result, bail, io};

use super::lines::Segment;
use super::point::{Nearest, Point};
use super::tolerance::{greatest, le, least, lt, zero};

#[derive(Clone, Copy)]
pub struct Rectangle {
    pub high: Point,
    pub low: Point,
}

pub struct Path {
    pub points: Vec<Point>,
    pub is_closed: bool,
}

pub struct Polygon(pub Vec<Point>);

#[derive(Clone, Copy)]
pub struct Circle {
    pub center: Point,
    pub radius: f64,
}

impl Rectangle {
    pub fn between(a: Point, b: Point) -> Rectangle {
        Rectangle { high: a, low: a }.union(Rectangle { high: b, low: b })
    }

    pub fn around(points: &[Point]) -> Rectangle {
        let dot = |point: Point| Rectangle { high: point, low: point };
        points.iter().fold(dot(points[0]), |bounds, point| dot(*point).union(bounds))
    }

    pub fn union(self, other: Rectangle) -> Rectangle {
        Rectangle { high: each_axis(self.high, other.high, greatest), low: each_axis(self.low, other.low, least) }
    }

    pub fn intersection(self, other: Rectangle) -> Option<Rectangle> {
        let (high, low) = (each_axis(self.high, other.high, least), each_axis(self.low, other.low, greatest));
        self.overlaps(other).then_some(Rectangle { high, low })
    }

    pub fn width(self) -> f64 {
        self.high.x - self.low.x
    }

    pub fn height(self) -> f64 {
        self.high.y - self.low.y
    }

    pub fn area(self) -> f64 {
        self.width() * self.height()
    }

    pub fn center(self) -> Point {
        self.high.midpoint(self.low)
    }

    /// Clockwise from the lower left.
    pub fn corners(self) -> [Point; 4] {
        [self.low, Point { x: self.low.x, y: self.high.y }, self.high, Point { x: self.high.x, y: self.low.y }]
    }

    pub fn sides(self) -> [Segment; 4] {
        let [low, upper_left, high, lower_right] = self.corners();
        [Segment(low, upper_left), Segment(high, upper_left), Segment(low, lower_right), Segment(high, lower_right)]
    }

    pub fn overlaps(self, other: Rectangle) -> bool {
        is_at_most(self.low, other.high) && is_at_most(other.low, self.high)
    }

    pub fn encloses(self, other: Rectangle) -> bool {
        is_at_most(other.high, self.high) && is_at_most(self.low, other.low)
    }

    pub fn contains(self, point: Point) -> bool {
        (self.low.x..=self.high.x).contains(&point.x) && (self.low.y..=self.high.y).contains(&point.y)
    }

    pub fn meets(self, segment: Segment) -> bool {
        self.overlaps(Rectangle::between(segment.0, segment.1))
            && (self.contains(segment.0)
                || self.contains(segment.1)
                || self.sides().iter().any(|side| side.crossing(segment).is_some()))
    }

    fn nearest_side(self, measure: impl Fn(Segment) -> Nearest) -> Nearest {
        let [first, rest @ ..] = self.sides().map(measure);
        rest.into_iter().fold(first, Nearest::or_nearer)
    }

    pub fn nearest_to(self, point: Point) -> Nearest {
        if self.contains(point) { Nearest::touching(point) } else { self.nearest_side(|side| side.nearest_to(point)) }
    }

    pub fn nearest_to_segment(self, segment: Segment) -> Nearest {
        if self.meets(segment) {
            return Nearest::touching(segment.nearest_to(self.center()).point);
        }
        self.nearest_side(|side| side.nearest_to_segment(segment))
    }
}

fn each_axis(a: Point, b: Point, pick: fn(f64, f64) -> f64) -> Point {
    Point { x: pick(a.x, b.x), y: pick(a.y, b.y) }
}

fn is_at_most(a: Point, b: Point) -> bool {
    le(a.x, b.x) && le(a.y, b.y)
}

fn edges(points: &[Point], is_closed: bool) -> impl Iterator<Item = Segment> + Clone {
    let closing = is_closed.then(|| Segment(points[points.len() - 1], points[0]));
    closing.into_iter().chain(points.windows(2).map(|pair| Segment(pair[0], pair[1])))
}

fn any_cross(mut these: impl Iterator<Item = Segment>, those: impl Iterator<Item = Segment> + Clone) -> bool {
    these.any(|this| those.clone().any(|that| this.crossing(that).is_some()))
}

fn gap(these: impl Iterator<Item = Segment>, those: impl Iterator<Item = Segment> + Clone) -> Option<f64> {
    these.flat_map(|this| those.clone().map(move |that| this.nearest_to_segment(that).distance)).reduce(least)
}

/// Twice the signed number of times that an edge crosses the positive x axis; `None` if it touches the origin.
fn winding(from: Point, to: Point) -> Option<i32> {
    let (is_positive, is_negative) = (|number| lt(0.0, number), |number| lt(number, 0.0));
    let sign = if is_positive(to.y) { 1 } else { -1 };
    let has_sign = |number| if sign > 0 { is_positive(number) } else { is_negative(number) };
    match (zero(from.y), zero(to.y)) {
        (_, true) if zero(to.x) => None,
        (true, true) => if is_positive(to.x) { is_positive(from.x) } else { is_negative(from.x) }.then_some(0),
        (false, true) if is_positive(to.x) => Some(if is_negative(from.y) { 1 } else { -1 }),
        (false, true) => Some(0),
        (true, false) => Some(if is_negative(from.x) { 0 } else { sign }),
        _ if has_sign(from.y) => Some(0),
        _ if le(0.0, to.x) && is_positive(from.x) => Some(2 * sign),
        _ if is_negative(to.x) && le(from.x, 0.0) => Some(0),
        _ => {
            let side = (to.x - from.x) * to.y - (to.y - from.y) * to.x;
            (!zero(side)).then(|| if has_sign(side) { 0 } else { 2 * sign })
        }
    }
}

fn surround(points: &[Point], point: Point) -> bool {
    let relative = |end: Point| Point { x: end.x - point.x, y: end.y - point.y };
    edges(points, true).map(|edge| winding(relative(edge.0), relative(edge.1))).sum::<Option<i32>>() != Some(0)
}

impl Path {
    fn edges(&self) -> impl Iterator<Item = Segment> + Clone {
        edges(&self.points, self.is_closed)
    }

    pub fn length(&self) -> f64 {
        self.edges().fold(0.0, |sum, edge| sum + edge.length())
    }

    pub fn area(&self) -> Option<f64> {
        let onward = self.points.iter().zip(self.points.iter().cycle().skip(1));
        self.is_closed.then(|| onward.fold(0.0, |sum, (from, to)| sum + from.x * to.y - from.y * to.x).abs() / 2.0)
    }

    pub fn contains(&self, point: Point) -> bool {
        if self.is_closed { surround(&self.points, point) } else { self.edges().any(|edge| edge.contains(point)) }
    }

    pub fn crosses(&self, other: &Path) -> bool {
        Rectangle::around(&self.points).overlaps(Rectangle::around(&other.points))
            && any_cross(self.edges(), other.edges())
    }

    pub fn distance(&self, other: &Path) -> Option<f64> {
        gap(self.edges(), other.edges())
    }

    pub fn distance_to(&self, point: Point) -> f64 {
        self.edges().map(|edge| edge.nearest_to(point).distance).reduce(least).unwrap_or(0.0)
    }
}

impl Polygon {
    fn edges(&self) -> impl Iterator<Item = Segment> + Clone {
        edges(&self.0, true)
    }

    pub fn bounds(&self) -> Rectangle {
        Rectangle::around(&self.0)
    }

    /// The same corners, from any start and in either direction.
    pub fn same(&self, other: &Polygon) -> bool {
        let count = self.0.len();
        let matches = |start: usize, step: usize| {
            (0..count).all(|index| self.0[index].same(other.0[(start + index * step) % count]))
        };
        count == other.0.len() && (0..count).any(|start| matches(start, 1) || matches(start, count - 1))
    }

    pub fn contains(&self, point: Point) -> bool {
        surround(&self.0, point)
    }

    pub fn overlaps(&self, other: &Polygon) -> bool {
        self.bounds().overlaps(other.bounds())
            && (any_cross(self.edges(), other.edges()) || other.contains(self.0[0]) || self.contains(other.0[0]))
    }

    pub fn encloses(&self, other: &Polygon) -> bool {
        self.bounds().encloses(other.bounds()) && other.edges().all(|edge| self.holds(edge))
    }

    /// Between two places where it meets the outline, a segment is wholly inside or wholly outside.
    fn holds(&self, segment: Segment) -> bool {
        let mut cuts: Vec<_> = self.edges().filter_map(|edge| segment.crossing(edge)).collect();
        cuts.extend([segment.0, segment.1]);
        cuts.sort_by(|a, b| segment.0.distance(*a).total_cmp(&segment.0.distance(*b)));
        let middles = cuts.windows(2).filter(|pair| !pair[0].same(pair[1])).map(|pair| pair[0].midpoint(pair[1]));
        middles.chain([segment.0, segment.1]).all(|point| self.contains(point))
    }

    pub fn distance(&self, other: &Polygon) -> Option<f64> {
        if self.overlaps(other) { Some(0.0) } else { gap(self.edges(), other.edges()) }
    }

    pub fn distance_to(&self, point: Point) -> f64 {
        let closing = Segment(self.0[0], self.0[self.0.len() - 1]);
        let distances = edges(&self.0, false).map(|edge| edge.nearest_to(point).distance);
        if self.contains(point) { 0.0 } else { distances.fold(closing.nearest_to(point).distance, least) }
    }

    /// Around the mean of the corners, at their mean distance.
    pub fn circle(&self) -> Circle {
        let mean = |of: &dyn Fn(Point) -> f64| self.0.iter().fold(0.0, |sum, it| sum + of(*it)) / self.0.len() as f64;
        let center = Point { x: mean(&|point| point.x), y: mean(&|point| point.y) };
        Circle { center, radius: mean(&|point| point.distance(center)) }
    }
}

impl Circle {
    pub fn area(self) -> f64 {
        self.radius * self.radius * PI
    }

    fn square(self, reach: f64) -> Rectangle {
        let corner = |reach: f64| Point { x: self.center.x + reach, y: self.center.y + reach };
        Rectangle { high: corner(reach), low: corner(-reach) }
    }

    pub fn bounds(self) -> Rectangle {
        self.square(self.radius)
    }

    pub fn inscribed(self) -> Rectangle {
        self.square(self.radius / SQRT_2)
    }

    pub fn contains(self, point: Point) -> bool {
        self.center.distance(point) <= self.radius
    }

    pub fn encloses(self, other: Circle) -> bool {
        le(self.center.distance(other.center), self.radius - other.radius)
    }

    pub fn polygon(self, corners: i64) -> Result<Polygon> {
        if zero(self.radius) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot convert circle with radius zero to polygon");
        }
        if corners < 2 {
            bail!(INVALID_PARAMETER_VALUE, "must request at least 2 points");
        }
        io::check_size(corners as usize * size_of::<Point>())?;
        let angles = (0..corners).map(|index| TAU / corners as f64 * index as f64);
        let Circle { center, radius } = self;
        let corner = |angle: f64| Point { x: center.x - radius * angle.cos(), y: center.y + radius * angle.sin() };
        Ok(Polygon(angles.map(corner).collect()))
    }
}
