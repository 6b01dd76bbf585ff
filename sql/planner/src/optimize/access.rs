//! Which of a table's keys can find the rows that a scan wants.

use pgsub_catalog::{Index, IndexMethod, KeyPart, KeySource, Relation, Sql};
use pgsub_functions::Comparison;
use pgsub_types::terms::Search;
use pgsub_types::{Collation, Kind, Result, SortOrder, Type, Value, key};

use super::Optimizer;
use super::place::cheapest_first;
use super::properties::rejects_nulls;
use crate::plan::{
    Access, Callee, ColumnSet, Expr, ExprKind, KeyBound, KeyMatch, KeyRange, Quantifier, ScanColumn, TableScan,
};

/// What a condition says of a key's part.
#[derive(Clone, Copy)]
pub(super) enum Constraint<'a> {
    Compare(Comparison, &'a Expr),
    AnyOf(&'a Expr),
    Null,
}

/// One way to read a table.
pub(super) struct Path<'a> {
    /// None for the table's own tree.
    pub index: Option<&'a Index>,
    pub parts: Vec<Part>,
    pub range: KeyRange,
    /// The positions of the conditions that `range` stands for.
    pub used: Vec<usize>,
    /// It finds one row at most.
    pub is_unique: bool,
}

#[derive(Clone)]
pub(super) struct Part {
    pub expr: Expr,
    pub ty: Type,
    pub order: SortOrder,
    pub not_null: bool,
}

impl Part {
    pub fn is(&self, expr: &Expr) -> bool {
        is_key(expr, &self.expr, &self.ty)
    }

    /// What a condition says of it, by values that are the same for all rows with these columns.
    fn constraint<'e>(
        &self,
        condition: &'e Expr,
        own: &ColumnSet,
        follows: &dyn Fn(&Collation) -> bool,
    ) -> Option<Constraint<'e>> {
        constraint_on(condition, &self.expr, &self.ty, follows).filter(|constraint| match constraint {
            Constraint::Compare(_, value) | Constraint::AnyOf(value) => {
                !value.columns().intersects(own) && !value.is_volatile()
            }
            Constraint::Null => true,
        })
    }

    /// Whether its keys, which lie in byte order, can still be searched in this collation's.
    pub fn can_be_searched_by(&self, collation: &Collation) -> bool {
        matches!(self.ty.kind(), Kind::Text | Kind::Varchar)
            && !self.order.descending
            && collation.weighs_by_character()
    }
}

/// Whether the expression is the key, perhaps under a type that orders alike.
fn is_key(expr: &Expr, key: &Expr, ty: &Type) -> bool {
    fn bare(expr: &Expr) -> &ExprKind {
        if let ExprKind::Relabel(inner) = &expr.kind { bare(inner) } else { &expr.kind }
    }
    let family = |ty: &Type| match ty.kind() {
        Kind::Varchar | Kind::Name => Kind::Text,
        Kind::Reg => Kind::Oid,
        kind => kind,
    };
    bare(expr) == bare(key) && family(&expr.ty) == family(ty)
}

/// `follows` says whether the key is in a collation's order.
pub(super) fn constraint_on<'a>(
    condition: &'a Expr,
    key: &Expr,
    ty: &Type,
    follows: &dyn Fn(&Collation) -> bool,
) -> Option<Constraint<'a>> {
    static BOOLEANS: std::sync::LazyLock<[Expr; 2]> = std::sync::LazyLock::new(|| [false, true].map(Expr::boolean));
    match &condition.kind {
        _ if is_key(condition, key, ty) => Some(Constraint::Compare(Comparison::Eq, &BOOLEANS[1])),
        ExprKind::Not(arg) if is_key(arg, key, ty) => Some(Constraint::Compare(Comparison::Eq, &BOOLEANS[0])),
        ExprKind::IsNull { arg, negated: false, by_field: false } if is_key(arg, key, ty) => Some(Constraint::Null),
        ExprKind::Quantified { quantifier: Quantifier::Any, left, operator, array } => {
            (operator.function.comparison == Some(Comparison::Eq) && is_key(left, key, ty))
                .then_some(Constraint::AnyOf(array))
        }
        ExprKind::Call(callee, _) => {
            let (comparison, value) = match condition.as_comparison()? {
                (comparison, left, right) if is_key(left, key, ty) => (comparison, right),
                (comparison, left, right) if is_key(right, key, ty) => (comparison.commuted(), left),
                _ => return None,
            };
            let is_usable = comparison == Comparison::Eq || comparison != Comparison::Ne && follows(&callee.collation);
            is_usable.then_some(Constraint::Compare(comparison, value))
        }
        _ => None,
    }
}

/// How an inverted index on `key` finds the rows that may meet the condition.
fn term_search(condition: &Expr, index: &Index, key: &Expr, own: &ColumnSet) -> Option<KeyMatch> {
    let ExprKind::Call(callee, args) = &condition.kind else { return None };
    let (search, sides): (_, &[usize]) = match callee.function.name {
        "arraycontains" | "jsonb_contains" => (Search::Contains, &[0]),
        "arraycontained" | "jsonb_contained" => (Search::Contains, &[1]),
        "arrayoverlap" => (Search::Overlaps, &[0, 1]),
        "jsonb_exists" => (Search::HasKey, &[0]),
        "jsonb_exists_any" => (Search::HasAnyKey, &[0]),
        "jsonb_exists_all" => (Search::HasAllKeys, &[0]),
        "ts_match_vq" => (Search::Matches, &[0]),
        "ts_match_qv" => (Search::Matches, &[1]),
        "textlike" | "texticlike" if index.holds_terms => (Search::Like, &[0]),
        name if index.holds_terms && implies_meeting(name) => (Search::Meets, &[0, 1]),
        _ => return None,
    };
    let is_indexed =
        |arg: &Expr| is_key(arg, key, &key.ty) && (arg.ty.base() == key.ty.base() || key.ty.kind() != Kind::Array);
    let operand = &args[1 - sides.iter().find(|side| is_indexed(&args[**side]))?];
    let is_fixed = !operand.columns().intersects(own) && !operand.is_volatile();
    (is_fixed && search.suits(&key.ty, &operand.ty)).then(|| KeyMatch::Terms(search, operand.clone()))
}

/// Whether the function holds only of ranges or networks that share a value, or of an empty range.
fn implies_meeting(function: &str) -> bool {
    let (stem, test) = function.split_once('_').unwrap_or_default();
    match stem {
        "range" | "multirange" | "elem" => test.starts_with("contain") || test.starts_with("overlaps") || test == "eq",
        "network" => matches!(test, "sub" | "subeq" | "sup" | "supeq" | "overlap" | "eq"),
        _ => false,
    }
}

impl Path<'_> {
    pub fn is_whole_tree(&self) -> bool {
        self.range == KeyRange::default()
    }

    /// The scan along this path, with the conditions that it was found for.
    pub fn apply(self, mut scan: TableScan, conditions: Vec<Expr>) -> TableScan {
        scan.access = Access { index: self.index.map(|index| index.oid), range: self.range, ..Access::default() };
        scan.filter.clear();
        for (at, condition) in conditions.into_iter().enumerate() {
            if self.used.contains(&at) { &mut scan.access.conditions } else { &mut scan.filter }.push(condition);
        }
        cheapest_first(&mut scan.filter);
        scan
    }
}

impl TableScan {
    pub(super) fn conditions(&self) -> impl Iterator<Item = &Expr> {
        self.access.conditions.iter().chain(&self.filter)
    }
}

impl<'a> Optimizer<'a> {
    pub(super) fn choose_access(
        &mut self,
        scan: TableScan,
        table: &'a Relation,
        conditions: Vec<Expr>,
    ) -> Result<TableScan> {
        if conditions.is_empty() {
            return Ok(scan);
        }
        let mut paths = self.paths(&scan, table, &conditions);
        let whole = paths[0].is_whole_tree().then(|| paths.remove(0));
        paths.retain(|path| !path.is_whole_tree() || path.index.is_some_and(|index| index.predicate.is_some()));
        // A lone index needs no statistics: the scan itself gives it up if it turns out to name too many rows.
        if let Some(at) = paths.iter().position(|path| path.is_unique || paths.len() == 1) {
            return Ok(paths.swap_remove(at).apply(scan, conditions));
        }
        if let Some(whole) = whole.filter(|_| paths.is_empty()) {
            return Ok(whole.apply(scan, conditions));
        }
        let scans = paths.into_iter().map(|path| path.apply(scan.clone(), conditions.clone()));
        let costed = scans.map(|scan| ((self.estimator.scan(&scan).cost, scan.filter.len()), scan));
        Ok(costed.min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).map_or(scan, |(_, scan)| scan))
    }

    /// The table's own tree first. It stops at a path that finds one row.
    pub(super) fn paths(&mut self, scan: &TableScan, table: &'a Relation, conditions: &[Expr]) -> Vec<Path<'a>> {
        let own: ColumnSet = scan.column_ids().collect();
        let key: Vec<_> =
            table.row_key_columns().iter().filter_map(|id| table.column(*id)).map(KeyPart::of_column).collect();
        let mut paths = vec![self.path(scan, table, None, &key, conditions, &own)];
        for index in table.visible_indexes().filter(|index| index.tree().is_some()) {
            if paths.last().is_some_and(|path| path.is_unique) {
                break;
            }
            if index.predicate.as_ref().is_some_and(|predicate| !self.implies(scan, table, conditions, predicate)) {
                continue;
            } else if index.is_inverted() {
                let Some(key) = self.key_expr(table, scan, &index.parts[0]) else { continue };
                paths.extend(conditions.iter().filter_map(|condition| term_search(condition, index, &key, &own)).map(
                    |search| {
                        let range = KeyRange { prefix: vec![search], ..KeyRange::default() };
                        Path { index: Some(index), parts: Vec::new(), range, used: Vec::new(), is_unique: false }
                    },
                ));
            } else if matches!(index.method, IndexMethod::Btree | IndexMethod::Hash | IndexMethod::Gist) {
                paths.push(self.path(scan, table, Some(index), &index.parts, conditions, &own));
            }
        }
        paths
    }

    fn path(
        &mut self,
        scan: &TableScan,
        table: &Relation,
        index: Option<&'a Index>,
        key: &[KeyPart],
        conditions: &[Expr],
        own: &ColumnSet,
    ) -> Path<'a> {
        let part_of = |part: &KeyPart| {
            let order = part.order();
            let not_null = part.column().and_then(|id| table.column(id)).is_some_and(|column| column.not_null);
            Some(Part {
                expr: self.key_expr(table, scan, part)?,
                ty: part.ty.clone(),
                order,
                not_null: not_null || index.is_none(),
            })
        };
        let parts: Vec<_> = key.iter().map_while(part_of).collect();
        let (mut range, mut used) = (KeyRange::default(), Vec::new());
        for part in &parts {
            let follows = |collation: &Collation| key::follows(&part.ty, collation);
            let usable = |condition| part.constraint(condition, own, &follows);
            let constraints =
                conditions.iter().enumerate().filter_map(|(at, condition)| Some((at, usable(condition)?)));
            let exact = constraints.clone().filter_map(|(at, constraint)| match constraint {
                Constraint::Compare(Comparison::Eq, value) => Some((at, KeyMatch::Equal(value.clone()))),
                Constraint::AnyOf(array) => Some((at, KeyMatch::AnyOf(array.clone()))),
                Constraint::Null => Some((at, KeyMatch::Null)),
                Constraint::Compare(..) => None,
            });
            if let Some((at, exact)) = exact.min_by_key(|(_, exact)| !matches!(exact, KeyMatch::Equal(_))) {
                range.prefix.push(exact);
                used.push(at);
                continue;
            }
            for (at, constraint) in constraints {
                if let Constraint::Compare(comparison, value) = constraint
                    && range.narrow(comparison, value)
                {
                    used.push(at);
                }
            }
            conditions.iter().for_each(|condition| narrow_by_implication(&mut range, condition, part, &usable));
            narrow_by_collation(&mut range, conditions, part, own);
            break;
        }
        let is_whole_key = !key.is_empty() && range.prefix.len() == key.len();
        let is_unique = is_whole_key
            && index.is_none_or(|index| index.unique)
            && range.prefix.iter().all(|part| matches!(part, KeyMatch::Equal(_)));
        Path { index, parts, range, used, is_unique }
    }

    /// A part of a key in terms of the scan's columns, if it has those that are needed.
    pub(super) fn key_expr(&mut self, table: &Relation, scan: &TableScan, part: &KeyPart) -> Option<Expr> {
        match &part.source {
            KeySource::Column(id) => scan_column(scan, *id, &part.ty),
            KeySource::Expression(sql) => self.stored_expr(table, scan, sql),
        }
    }

    fn stored_expr(&mut self, table: &Relation, scan: &TableScan, sql: &Sql) -> Option<Expr> {
        let (mut expr, inputs) = self.environment.index_expr(table, sql)?;
        let read = expr.columns();
        let used = inputs.iter().zip(&table.columns).filter(|(id, _)| read.contains(**id));
        let columns = used.map(|(id, column)| Some((*id, scan_column(scan, column.id, &column.ty)?)));
        self.simplify(&mut expr).ok()?;
        expr.substitute(&columns.collect::<Option<Vec<_>>>()?);
        Some(expr)
    }

    /// Whether rows that meet the conditions are sure to be in a partial index.
    fn implies(&mut self, scan: &TableScan, table: &Relation, conditions: &[Expr], predicate: &Sql) -> bool {
        let is_implied = |part: &Expr| match &part.kind {
            ExprKind::IsNull { arg, negated: true, by_field: false } if arg.as_column().is_some() => {
                conditions.iter().any(|condition| rejects_nulls(condition, &arg.columns()))
            }
            _ => conditions.contains(part),
        };
        !conditions.is_empty()
            && self
                .stored_expr(table, scan, predicate)
                .is_some_and(|predicate| predicate.conjuncts().iter().all(is_implied))
    }
}

fn scan_column(scan: &TableScan, attribute: u16, ty: &Type) -> Option<Expr> {
    let found = scan.columns.iter().find(|(_, column)| *column == ScanColumn::Attribute(attribute));
    found.map(|(id, _)| Expr::column(*id, ty.clone()))
}

impl KeyRange {
    /// Whether that side was still open.
    fn narrow(&mut self, comparison: Comparison, value: &Expr) -> bool {
        let side =
            if matches!(comparison, Comparison::Gt | Comparison::Ge) { &mut self.lower } else { &mut self.upper };
        let was_open = side.is_none();
        side.get_or_insert_with(|| KeyBound {
            value: value.clone(),
            inclusive: matches!(comparison, Comparison::Ge | Comparison::Le),
        });
        was_open
    }
}

/// Takes bounds in one collation, unless there are some in byte order.
fn narrow_by_collation(range: &mut KeyRange, conditions: &[Expr], part: &Part, own: &ColumnSet) {
    for condition in conditions {
        let first_arm = if let ExprKind::Or(arms) = &condition.kind { &arms[0] } else { condition };
        let ExprKind::Call(Callee { collation, .. }, _) = &first_arm.kind else { continue };
        let is_open = range.collation.as_ref().map_or(!range.has_bound(), |chosen| chosen == collation);
        if !is_open || !part.can_be_searched_by(collation) {
            continue;
        }
        let usable = |condition| part.constraint(condition, own, &|used| used == collation);
        match usable(condition) {
            Some(Constraint::Compare(comparison, value)) => _ = range.narrow(comparison, value),
            _ => narrow_by_arms(range, condition, &usable),
        }
        range.collation = range.has_bound().then(|| collation.clone());
    }
}

/// Bounds that a condition implies without amounting to them: a `LIKE` pattern's fixed start, and the first column of a
/// row comparison.
fn narrow_by_implication<'e>(
    range: &mut KeyRange,
    condition: &'e Expr,
    part: &Part,
    usable: &dyn Fn(&'e Expr) -> Option<Constraint<'e>>,
) {
    match &condition.kind {
        ExprKind::Call(callee, args)
            if matches!(callee.function.name, "textlike" | "starts_with") && part.is(&args[0]) =>
        {
            let Some(Value::Bytes(pattern)) = args[1].as_const() else { return };
            let is_fixed = |byte: &&u8| callee.function.name == "starts_with" || !b"%_\\".contains(byte);
            let mut start: Vec<u8> = pattern.iter().take_while(is_fixed).copied().collect();
            if !start.is_empty() && *range == (KeyRange { prefix: range.prefix.clone(), ..KeyRange::default() }) {
                // Stored keys are in byte order whatever the collation, and no UTF-8 has this byte.
                range.narrow(Comparison::Ge, &Expr::constant(start.clone().into(), Type::BYTEA));
                start.push(0xFF);
                range.narrow(Comparison::Lt, &Expr::constant(start.into(), Type::BYTEA));
            }
        }
        _ => narrow_by_arms(range, condition, usable),
    }
}

fn narrow_by_arms<'e>(range: &mut KeyRange, condition: &'e Expr, usable: &dyn Fn(&'e Expr) -> Option<Constraint<'e>>) {
    let ExprKind::Or(arms) = &condition.kind else { return };
    let Some(Constraint::Compare(strict @ (Comparison::Gt | Comparison::Lt), bound)) = usable(&arms[0]) else { return };
    let loose = if strict == Comparison::Gt { Comparison::Ge } else { Comparison::Le };
    let keeps_to = |part: &'e Expr| {
        matches!(usable(part), Some(Constraint::Compare(comparison, value))
            if value == bound && [strict, loose, Comparison::Eq].contains(&comparison))
    };
    if arms.iter().all(|arm| arm.conjuncts().iter().any(keeps_to)) {
        range.narrow(loose, bound);
    }
}
