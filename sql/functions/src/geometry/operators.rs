//! The names under which SQL finds the geometry.

use pgsub_types::{Result, bail};

use super::areas::{Circle, Path, Polygon, Rectangle};
use super::lines::{Line, Segment};
use super::point::{Point, hypotenuse};
use super::tolerance::{self, eq, le, lt, zero};
use super::{Argument, Outcome, of_one, of_two};
use crate::CastContext::{Assignment, Explicit};
use crate::compare::SUFFIXES;
use crate::math::float::{divide, multiply};
use crate::{Comparison, Registry};

pub(crate) fn register(r: &mut Registry) {
    points(r);
    lines(r);
    boxes(r);
    paths(r);
    polygons(r);
    circles(r);
    transformations(r);
    distances(r);
    casts(r);
}

/// An operator, and the one that takes its operands the other way round.
fn both_ways<A: Argument, B: Argument, R: Outcome>(
    r: &mut Registry,
    names: [&str; 2],
    symbols: [&'static str; 2],
    body: fn(A, B) -> R,
) {
    of_two(r, names[0], body).operator(symbols[0]);
    of_two(r, names[1], move |b, a| body(a, b)).operator(symbols[1]);
}

fn containment<Whole: Argument, Part: Argument>(r: &mut Registry, names: [&str; 2], body: fn(Whole, Part) -> bool) {
    both_ways(r, names, ["@>", "<@"], body);
}

/// `<` and its kin compare some measure of each figure.
fn by_size<A: Argument>(r: &mut Registry, prefix: &str, comparisons: &[Comparison], size: fn(A) -> f64) {
    for &comparison in comparisons {
        let name = format!("{prefix}_{}", SUFFIXES[comparison as usize]);
        of_two(r, &name, move |a, b| tolerance::holds(comparison, size(a), size(b))).operator(comparison.operator());
    }
}

type Order = fn(f64, f64) -> bool;

/// Left of, above, and their kin, which go by the figures' bounds.
fn positions<A: Argument>(r: &mut Registry, prefix: &str, bounds: fn(A) -> Rectangle, [less, at_most]: [Order; 2]) {
    type Axis = (fn(Point) -> f64, [&'static str; 2], [&'static str; 4]);
    let axes: [Axis; 2] = [
        (|point| point.x, ["left", "right"], ["<<", ">>", "&<", "&>"]),
        (|point| point.y, ["below", "above"], ["<<|", "|>>", "&<|", "|&>"]),
    ];
    for (axis, [before, after], symbols) in axes {
        let (low, high) = (move |it| axis(bounds(it).low), move |it| axis(bounds(it).high));
        of_two(r, &format!("{prefix}_{before}"), move |a, b| less(high(a), low(b))).operator(symbols[0]);
        of_two(r, &format!("{prefix}_{after}"), move |a, b| less(high(b), low(a))).operator(symbols[1]);
        of_two(r, &format!("{prefix}_over{before}"), move |a, b| at_most(high(a), high(b))).operator(symbols[2]);
        of_two(r, &format!("{prefix}_over{after}"), move |a, b| at_most(low(b), low(a))).operator(symbols[3]);
    }
}

fn points(r: &mut Registry) {
    of_two(r, "point", |x, y| Point { x, y });
    of_two(r, "slope", Point::slope);
    of_two(r, "point_eq", Point::same).operator("~=");
    of_two(r, "point_ne", |a: Point, b| !a.same(b)).operator("<>");
    of_two(r, "point_left", |a: Point, b: Point| lt(a.x, b.x)).operator("<<");
    of_two(r, "point_right", |a: Point, b: Point| lt(b.x, a.x)).operator(">>");
    of_two(r, "point_below", |a: Point, b: Point| lt(a.y, b.y)).operator("<<|").operator("<^");
    of_two(r, "point_above", |a: Point, b: Point| lt(b.y, a.y)).operator("|>>").operator(">^");
    of_two(r, "point_horiz", |a: Point, b: Point| eq(a.y, b.y)).operator("?-").alias("ishorizontal");
    of_two(r, "point_vert", |a: Point, b: Point| eq(a.x, b.x)).operator("?|").alias("isvertical");
}

fn lines(r: &mut Registry) {
    of_two(r, "line", |a: Point, b| {
        if a.same(b) {
            bail!(INVALID_PARAMETER_VALUE, "invalid line specification: must be two distinct points");
        }
        Ok(Segment(a, b).line())
    });
    of_two(r, "line_eq", Line::same).operator("=");
    of_one(r, "line_horizontal", |line: Line| zero(line.a)).operator("?-").alias("ishorizontal");
    of_one(r, "line_vertical", |line: Line| zero(line.b)).operator("?|").alias("isvertical");
    of_two(r, "line_parallel", |a: Line, b| a.crossing(b).is_none()).operator("?||").alias("isparallel");
    of_two(r, "line_perp", Line::is_perpendicular).operator("?-|").alias("isperp");
    of_two(r, "line_intersect", |a: Line, b| a.crossing(b).is_some()).operator("?#");
    of_two(r, "line_interpt", Line::crossing).operator("#");
    of_two(r, "on_pl", |point, line: Line| line.contains(point)).operator("<@");
    of_two(r, "on_sl", |it: Segment, line: Line| line.contains(it.0) && line.contains(it.1)).operator("<@");

    of_two(r, "lseg", Segment);
    of_two(r, "lseg_eq", Segment::same).operator("=");
    of_two(r, "lseg_ne", |a: Segment, b| !a.same(b)).operator("<>");
    by_size(r, "lseg", &Comparison::ALL[2..], Segment::length);
    of_one(r, "lseg_length", Segment::length).operator("@-@").alias("length");
    of_one(r, "lseg_horizontal", |it: Segment| eq(it.0.y, it.1.y)).operator("?-").alias("ishorizontal");
    of_one(r, "lseg_vertical", |it: Segment| eq(it.0.x, it.1.x)).operator("?|").alias("isvertical");
    of_two(r, "lseg_parallel", |a: Segment, b: Segment| eq(a.slope(), b.slope())).operator("?||").alias("isparallel");
    of_two(r, "lseg_perp", |a: Segment, b: Segment| eq(a.slope(), b.0.normal_slope(b.1)))
        .operator("?-|")
        .alias("isperp");
    of_two(r, "lseg_intersect", |a: Segment, b| a.crossing(b).is_some()).operator("?#");
    of_two(r, "lseg_interpt", Segment::crossing).operator("#");
    of_two(r, "inter_sl", |segment: Segment, line| segment.line_crossing(line).is_some()).operator("?#");
    of_two(r, "on_ps", |point, segment: Segment| segment.contains(point)).operator("<@");
}

fn boxes(r: &mut Registry) {
    use Comparison::*;
    of_two(r, "box", Rectangle::between);
    of_two(r, "bound_box", Rectangle::union);
    of_one(r, "area", Rectangle::area);
    of_one(r, "width", Rectangle::width);
    of_one(r, "height", Rectangle::height);
    by_size(r, "box", &[Eq, Lt, Le, Gt, Ge], Rectangle::area);
    positions(r, "box", |it: Rectangle| it, [lt, le]);
    of_two(r, "box_below_eq", |a: Rectangle, b: Rectangle| le(a.high.y, b.low.y)).operator("<^");
    of_two(r, "box_above_eq", |a: Rectangle, b: Rectangle| le(b.high.y, a.low.y)).operator(">^");
    of_two(r, "box_same", |a: Rectangle, b: Rectangle| a.high.same(b.high) && a.low.same(b.low)).operator("~=");
    of_two(r, "box_overlap", Rectangle::overlaps).operator("&&").operator("?#");
    of_two(r, "box_intersect", Rectangle::intersection).operator("#");
    containment(r, ["box_contain", "box_contained"], Rectangle::encloses);
    containment(r, ["box_contain_pt", "on_pb"], Rectangle::contains);
    of_two(r, "on_sb", |it: Segment, area: Rectangle| area.contains(it.0) && area.contains(it.1)).operator("<@");
    of_two(r, "inter_sb", |segment, area: Rectangle| area.meets(segment)).operator("?#");
    of_two(r, "inter_lb", |line, area: Rectangle| area.sides().iter().any(|side| side.line_crossing(line).is_some()))
        .operator("?#");
}

fn paths(r: &mut Registry) {
    use Comparison::*;
    by_size(r, "path_n", &[Eq, Lt, Le, Gt, Ge], |path: Path| path.points.len() as f64);
    of_one(r, "path_npoints", |path: Path| path.points.len() as i64).operator("#").alias("npoints");
    of_one(r, "path_length", |path: Path| path.length()).operator("@-@").alias("length");
    of_one(r, "area", |path: Path| path.area());
    of_one(r, "isclosed", |path: Path| path.is_closed);
    of_one(r, "isopen", |path: Path| !path.is_closed);
    of_one(r, "pclose", |path: Path| Path { is_closed: true, ..path });
    of_one(r, "popen", |path: Path| Path { is_closed: false, ..path });
    of_two(r, "path_inter", |a: Path, b| a.crosses(&b)).operator("?#");
    of_two(r, "path_add", |a: Path, b: Path| {
        (!a.is_closed && !b.is_closed).then(|| Path { points: [a.points, b.points].concat(), is_closed: false })
    })
    .operator("+");
    containment(r, ["path_contain_pt", "on_ppath"], |path: Path, point| path.contains(point));
}

fn polygons(r: &mut Registry) {
    positions(r, "poly", |polygon: Polygon| polygon.bounds(), [|a, b| a < b, |a, b| a <= b]);
    of_one(r, "poly_npoints", |polygon: Polygon| polygon.0.len() as i64).operator("#").alias("npoints");
    of_two(r, "poly_same", |a: Polygon, b| a.same(&b)).operator("~=");
    of_two(r, "poly_overlap", |a: Polygon, b| a.overlaps(&b)).operator("&&");
    containment(r, ["poly_contain", "poly_contained"], |a: Polygon, b| a.encloses(&b));
    containment(r, ["poly_contain_pt", "pt_contained_poly"], |polygon: Polygon, point| polygon.contains(point));
}

fn circles(r: &mut Registry) {
    of_two(r, "circle", |center, radius| Circle { center, radius });
    of_two(r, "polygon", |corners, circle: Circle| circle.polygon(corners));
    of_one(r, "area", Circle::area);
    of_one(r, "radius", |circle: Circle| circle.radius);
    of_one(r, "diameter", |circle: Circle| multiply(circle.radius, 2.0));
    by_size(r, "circle", &Comparison::ALL, Circle::area);
    positions(r, "circle", Circle::bounds, [lt, le]);
    of_two(r, "circle_same", |a: Circle, b: Circle| {
        tolerance::same(&[a.radius], &[b.radius], eq) && a.center.same(b.center)
    })
    .operator("~=");
    of_two(r, "circle_overlap", |a: Circle, b: Circle| le(a.center.distance(b.center), a.radius + b.radius))
        .operator("&&");
    containment(r, ["circle_contain", "circle_contained"], Circle::encloses);
    containment(r, ["circle_contain_pt", "pt_contained_circle"], Circle::contains);
}

/// Moving, or turning and scaling, by a point.
fn transformations(r: &mut Registry) {
    type Transformation = (&'static str, &'static str, fn(Point, Point) -> Result<Point>, fn(f64, f64) -> Result<f64>);
    let all: [Transformation; 4] = [
        ("add", "+", Point::plus, |radius, _| Ok(radius)),
        ("sub", "-", Point::minus, |radius, _| Ok(radius)),
        ("mul", "*", Point::times, multiply),
        ("div", "/", Point::over, divide),
    ];
    for (name, symbol, apply, scale) in all {
        of_two(r, &format!("point_{name}"), apply).operator(symbol);
        of_two(r, &format!("box_{name}"), move |area: Rectangle, by| -> Result<_> {
            let (high, low) = (apply(area.high, by)?, apply(area.low, by)?);
            Ok(if "+-".contains(symbol) { Rectangle { high, low } } else { Rectangle::between(high, low) })
        })
        .operator(symbol);
        of_two(r, &format!("path_{name}_pt"), move |path: Path, by| -> Result<_> {
            Ok(Path { points: path.points.iter().map(|point| apply(*point, by)).collect::<Result<_>>()?, ..path })
        })
        .operator(symbol);
        of_two(r, &format!("circle_{name}_pt"), move |circle: Circle, by: Point| -> Result<_> {
            Ok(Circle { center: apply(circle.center, by)?, radius: scale(circle.radius, hypotenuse(by.x, by.y))? })
        })
        .operator(symbol);
    }
}

fn distances(r: &mut Registry) {
    const SYMBOLS: [&str; 2] = ["<->"; 2];
    fn beyond(distance: f64, reach: f64) -> f64 {
        if distance < reach { 0.0 } else { distance - reach }
    }
    of_two(r, "point_distance", Point::distance).operator("<->");
    of_two(r, "line_distance", Line::distance).operator("<->");
    of_two(r, "lseg_distance", |a: Segment, b| a.nearest_to_segment(b).distance).operator("<->");
    of_two(r, "box_distance", |a: Rectangle, b: Rectangle| a.center().distance(b.center())).operator("<->");
    of_two(r, "path_distance", |a: Path, b| a.distance(&b)).operator("<->");
    of_two(r, "poly_distance", |a: Polygon, b| a.distance(&b)).operator("<->");
    of_two(r, "circle_distance", |a: Circle, b: Circle| beyond(a.center.distance(b.center), a.radius + b.radius))
        .operator("<->");
    both_ways(r, ["dist_lp", "dist_pl"], SYMBOLS, |line: Line, point| line.nearest_to(point).distance);
    both_ways(r, ["dist_sp", "dist_ps"], SYMBOLS, |segment: Segment, point| segment.nearest_to(point).distance);
    both_ways(r, ["dist_sl", "dist_ls"], SYMBOLS, |segment: Segment, line| segment.nearest_to_line(line).distance);
    both_ways(r, ["dist_bp", "dist_pb"], SYMBOLS, |area: Rectangle, point| area.nearest_to(point).distance);
    both_ways(r, ["dist_bs", "dist_sb"], SYMBOLS, |area: Rectangle, it| area.nearest_to_segment(it).distance);
    both_ways(r, ["dist_pathp", "dist_ppath"], SYMBOLS, |path: Path, point| path.distance_to(point));
    both_ways(r, ["dist_polyp", "dist_ppoly"], SYMBOLS, |polygon: Polygon, point| polygon.distance_to(point));
    both_ways(r, ["dist_cpoint", "dist_pc"], SYMBOLS, |it: Circle, point| beyond(it.center.distance(point), it.radius));
    both_ways(r, ["dist_cpoly", "dist_polyc"], SYMBOLS, |circle: Circle, polygon: Polygon| {
        beyond(polygon.distance_to(circle.center), circle.radius)
    });

    of_two(r, "close_pl", |point, line: Line| line.nearest_to(point).defined()).operator("##");
    of_two(r, "close_ps", |point, segment: Segment| segment.nearest_to(point).defined()).operator("##");
    of_two(r, "close_pb", |point, area: Rectangle| area.nearest_to(point).defined()).operator("##");
    of_two(r, "close_sb", |segment, area: Rectangle| area.nearest_to_segment(segment).defined()).operator("##");
    of_two(r, "close_ls", |line: Line, segment: Segment| {
        segment.nearest_to_line(line).defined().filter(|_| line.slope() != segment.slope())
    })
    .operator("##");
    of_two(r, "close_lseg", |a: Segment, b: Segment| {
        b.nearest_to_segment(a).defined().filter(|_| a.slope() != b.slope())
    })
    .operator("##");
}

fn casts(r: &mut Registry) {
    of_one(r, "point", |it: Segment| it.0.midpoint(it.1)).cast(Explicit).operator("@@").alias("lseg_center");
    of_one(r, "point", Rectangle::center).cast(Explicit).operator("@@").alias("center").alias("box_center");
    of_one(r, "point", |polygon: Polygon| polygon.circle().center).cast(Explicit).operator("@@").alias("poly_center");
    of_one(r, "point", |circle: Circle| circle.center)
        .cast(Explicit)
        .operator("@@")
        .alias("center")
        .alias("circle_center");
    of_one(r, "lseg", |area: Rectangle| Segment(area.high, area.low)).cast(Explicit).alias("diagonal");
    of_one(r, "box", |point: Point| Rectangle { high: point, low: point }).cast(Assignment);
    of_one(r, "box", |polygon: Polygon| polygon.bounds()).cast(Explicit);
    of_one(r, "box", Circle::inscribed).cast(Explicit);
    of_one(r, "path", |polygon: Polygon| Path { points: polygon.0, is_closed: true }).cast(Assignment);
    of_one(r, "polygon", |area: Rectangle| Polygon(area.corners().into())).cast(Assignment);
    of_one(r, "polygon", |circle: Circle| circle.polygon(12)).cast(Explicit);
    of_one(r, "polygon", |path: Path| {
        if !path.is_closed {
            bail!(INVALID_PARAMETER_VALUE, "open path cannot be converted to polygon");
        }
        Ok(Polygon(path.points))
    })
    .cast(Assignment);
    of_one(r, "circle", |it: Rectangle| Circle { center: it.center(), radius: it.center().distance(it.high) })
        .cast(Explicit);
    of_one(r, "circle", |polygon: Polygon| polygon.circle()).cast(Explicit);
}
