//! The relation that a statement changes: a table, or simple views down to one.

use pgsub_catalog::{Privileges, Relation, RelationKind};
use pgsub_types::{Error, Result, Type, bail, error};

use super::policy::PolicyTest;
use super::scope::Range;
use super::{Binder, Clause, RowCheck, RowImage, TableAccess};
use crate::parse::ast::{self, FromItem, QueryBody};
use crate::parse::parse_query;
use crate::plan::{ColumnId, Expr, Plan};

pub(super) struct Target<'a> {
    /// What the statement names.
    pub named: &'a Relation,
    pub alias: Option<String>,
    pub table: &'a Relation,
    pub only: bool,
    /// From `named` inwards, each with its query.
    views: Vec<(&'a Relation, Box<ast::Select>)>,
    /// For each column of `named`, its position in `table` unless it is computed.
    pub positions: Vec<Option<usize>>,
    layers: Vec<(&'a Relation, Vec<Option<usize>>)>,
    /// Whose privileges apply to each of the views, and then to the table.
    roles: Vec<Option<pgsub_types::Oid>>,
    /// Whose privileges and policies apply to `table`.
    pub role: Option<pgsub_types::Oid>,
}

impl Target<'_> {
    /// The views that it is written through, from the outermost in, each with where its columns are in the table.
    pub fn views(&self) -> &[(&Relation, Vec<Option<usize>>)] {
        &self.layers
    }

    /// The first relation under the named one where the table's column at `position` lacks the privilege.
    pub fn denier(
        &self,
        catalog: &pgsub_catalog::Catalog,
        position: usize,
        privilege: Privileges,
    ) -> Option<&Relation> {
        let views =
            self.layers.iter().map(|(view, positions)| (*view, positions.iter().position(|at| *at == Some(position))));
        let below = views.chain([(self.table, Some(position))]).zip(&self.roles).skip(1);
        let lacks = |((relation, at), role): &((&Relation, Option<usize>), &Option<pgsub_types::Oid>)| {
            at.zip(**role).is_some_and(|(at, role)| {
                !catalog.column_privileges(role, relation, relation.columns[at].id).contains(privilege)
            })
        };
        below.into_iter().find(lacks).map(|((relation, _), _)| relation)
    }

    fn writable_columns(&self) -> Vec<pgsub_catalog::ColumnId> {
        self.named.columns.iter().zip(&self.positions).filter_map(|(column, at)| at.and(Some(column.id))).collect()
    }

    /// Whether the rows that it filters out must stay secret from the statement's own conditions.
    pub fn hides_rows(&self) -> bool {
        self.table.row_security || self.views.iter().any(|(view, _)| super::relation::is_on(view, "security_barrier"))
    }
}

/// One version of the row, as each layer sees it.
pub(super) struct TargetRow<'a> {
    pub named: Range<'a>,
    pub table: Range<'a>,
    /// The `WHERE` of each view, from the innermost out.
    pub view_conditions: Vec<(&'a Relation, Expr)>,
}

fn verb(privilege: Privileges) -> &'static str {
    match privilege {
        Privileges::INSERT => "insert into",
        Privileges::UPDATE => "update",
        _ => "delete from",
    }
}

fn not_updatable(view: &Relation, privilege: Privileges, which: &str) -> Error {
    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot {} view \"{}\"", verb(privilege), view.name)
        .with_detail(format!("Views {which} are not automatically updatable."))
}

/// The view's `SELECT`, or what is wrong with it.
fn simple_select(query: ast::Query) -> Result<Box<ast::Select>, &'static str> {
    match query.body {
        _ if query.with.is_some() => Err("containing WITH"),
        _ if query.limit.is_some() || query.offset.is_some() => Err("containing LIMIT or OFFSET"),
        QueryBody::SetOperation { .. } => Err("containing UNION, INTERSECT, or EXCEPT"),
        QueryBody::Select(select) if select.distinct.is_some() => Err("containing DISTINCT"),
        QueryBody::Select(select) if !select.group_by.is_empty() => Err("containing GROUP BY"),
        QueryBody::Select(select) if select.having.is_some() => Err("containing HAVING"),
        QueryBody::Select(select) if matches!(select.from[..], [FromItem::Table { sample: None, .. }]) => Ok(select),
        _ => Err("that do not select from a single table or view"),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn target(&mut self, change: &ast::Change, privileges: &[Privileges]) -> Result<Target<'a>> {
        let named = self.find_relation(&change.table.name, change.alias.is_some())?;
        if matches!(change.action, ast::ChangeAction::Merge { .. })
            && !named.is_table()
            && named.kind != RelationKind::View
        {
            let error = error!(FEATURE_NOT_SUPPORTED, "cannot execute MERGE on relation \"{}\"", named.name);
            return Err(error.with_detail(format!("This operation is not supported for {}s.", named.kind.noun())));
        }
        self.target_of(named, change.alias.clone(), change.table.only, privileges)
    }

    /// The columns of a view that can be written with no help from a trigger or rule; `None` if it cannot be at all.
    pub fn writable_columns(mut self, view: &'a Relation) -> Option<Vec<pgsub_catalog::ColumnId>> {
        self.role = None;
        Some(self.target_of(view, None, false, &[]).ok()?.writable_columns())
    }

    /// Whether the command can be run on the relation, and if a column is given, write to it.
    pub fn allows(
        mut self,
        relation: &'a Relation,
        command: Privileges,
        column: Option<pgsub_catalog::ColumnId>,
        with_triggers: bool,
    ) -> bool {
        self.role = None;
        let is_ruled = |view: &Relation| view.rules.iter().any(|rule| rule.event == command && rule.replaces());
        [&[command][..], &[]].into_iter().any(|commands| {
            self.target_of(relation, None, false, commands).is_ok_and(|target| {
                let columns = target.writable_columns();
                (with_triggers || target.table.is_table() || is_ruled(target.table))
                    && column.map_or(
                        command == Privileges::DELETE || target.views.is_empty() || !columns.is_empty(),
                        |column| columns.contains(&column),
                    )
            })
        })
    }

    fn target_of(
        &mut self,
        named: &'a Relation,
        alias: Option<String>,
        only: bool,
        privileges: &[Privileges],
    ) -> Result<Target<'a>> {
        let positions = (0..named.columns.len()).map(Some).collect();
        let mut target = Target {
            named,
            alias,
            table: named,
            only,
            views: Vec::new(),
            layers: Vec::new(),
            roles: Vec::new(),
            positions,
            role: self.role,
        };
        self.descend(&mut target, privileges)?;
        if !target.views.is_empty() {
            let image = self.new_image(target.table);
            let position = |value: &Expr| image.columns.iter().position(|id| Some(*id) == value.as_column());
            for depth in 0..target.views.len() {
                let table = self.image_range(target.table, &image).unrestricted();
                let mut row = TargetRow { named: table.clone(), table, view_conditions: Vec::new() };
                self.see_through(&target.views[depth..], &mut row)?;
                let positions = row.named.columns.iter().map(|column| position(&column.value.expr)).collect();
                target.layers.push((target.views[depth].0, positions));
            }
            target.positions = target.layers[0].1.clone();
            if let Some(first) = privileges.first().filter(|first| **first != Privileges::DELETE)
                && target.positions.iter().all(Option::is_none)
            {
                return Err(not_updatable(named, *first, "that have no updatable columns"));
            }
        }
        Ok(target)
    }

    fn descend(&mut self, target: &mut Target<'a>, privileges: &[Privileges]) -> Result<()> {
        let (relation, first) = (target.table, privileges.first().copied().unwrap_or(Privileges::UPDATE));
        for privilege in privileges {
            self.use_relation(relation, TableAccess::Write, *privilege)?;
        }
        target.role = self.role;
        target.roles.push(self.role);
        let query = match (relation.kind, &relation.query) {
            (RelationKind::Table | RelationKind::Partitioned, _) => return Ok(()),
            (RelationKind::View, _)
                if privileges.iter().all(|command| relation.has_instead_of(*command)) && !privileges.is_empty() =>
            {
                return Ok(());
            }
            // A rule's action is stored whether or not its view can be written to yet.
            (RelationKind::View, _) if self.references.is_some() => return Ok(()),
            (RelationKind::View, _) if !privileges.is_empty() && self.rules_for(relation, first).next().is_some() => {
                return match self
                    .rules_for(relation, first)
                    .filter(|rule| rule.is_instead)
                    .map(|rule| rule.replaces())
                    .max()
                {
                    Some(true) => Ok(()),
                    Some(false) => Err(not_updatable(relation, first, "with conditional DO INSTEAD rules")),
                    None => Err(Error::unsupported("a DO ALSO rule on an automatically updatable view")),
                };
            }
            (RelationKind::View, Some(query)) => parse_query(&query.text)?,
            (RelationKind::Virtual, _) => {
                return Err(Error::unsupported(format!("changing the system relation \"{}\"", relation.name)));
            }
            (_, _) if let Some((view, _)) = target.views.last() => {
                return Err(not_updatable(view, first, "that do not select from a single table or view"));
            }
            (kind, _) => bail!(WRONG_OBJECT_TYPE, "cannot change {} \"{}\"", kind.noun(), relation.name),
        };
        if privileges.iter().any(|command| relation.has_instead_of(*command)) {
            let detail = "The view needs an INSTEAD OF trigger for each of the statement's actions, or for none.";
            return Err(
                error!(FEATURE_NOT_SUPPORTED, "cannot merge into view \"{}\"", relation.name).with_detail(detail)
            );
        }
        let select = simple_select(*query).map_err(|which| not_updatable(relation, first, which))?;
        self.inside_view(relation, |binder| {
            if let FromItem::Table { table, .. } = &select.from[0] {
                (target.table, target.only) = (binder.find_relation(&table.name, false)?, table.only);
            }
            target.views.push((relation, select));
            binder.descend(target, privileges)
        })
    }

    /// The rows to choose from, as `image`, and their key.
    pub(super) fn target_scan(
        &mut self,
        target: &Target<'a>,
        image: &RowImage,
        alias: &str,
    ) -> Result<(Plan, ColumnId)> {
        let Some(query) = target.table.query.as_ref() else {
            return Ok(self.scan(target.table, image, alias, target.only));
        };
        // A view's row has no key, but MERGE tells by it that there is a row.
        let ((plan, range), key) = (self.view(target.table, &query.text)?, self.columns.add("", Type::BYTEA));
        let values = image.columns.iter().copied().zip(range.columns.into_iter().map(|column| column.value.expr));
        let identity = [
            (image.table, Expr::constant(target.table.oid.into(), Type::OID)),
            (key, Expr::constant("".into(), Type::BYTEA)),
        ];
        Ok((plan.compute(values.chain(identity).collect()), key))
    }

    pub(super) fn target_row(&mut self, target: &Target<'a>, image: &RowImage) -> Result<TargetRow<'a>> {
        let role = std::mem::replace(&mut self.role, target.role);
        let table = self.image_range(target.table, image);
        let mut row = TargetRow { named: table.clone(), table, view_conditions: Vec::new() };
        self.role = role;
        self.see_through(&target.views, &mut row)?;
        if let Some(alias) = &target.alias {
            (row.named.name, row.named.aliased) = (alias.clone().into(), true);
        }
        Ok(row)
    }

    fn see_through(&mut self, views: &[(&'a Relation, Box<ast::Select>)], row: &mut TargetRow<'a>) -> Result<()> {
        let [(view, select), inner @ ..] = views else { return Ok(()) };
        let columns = self.inside_view(view, |binder| {
            binder.see_through(inner, row)?;
            let mut range = row.named.clone();
            if let FromItem::Table { alias, .. } = &select.from[0] {
                range.apply_alias(alias.as_ref())?;
            }
            binder.in_level(vec![range], |binder| {
                let columns = binder.select_list(&select.items, Clause::SelectList)?;
                let calls = binder.level().calls;
                if calls.aggregates + calls.windows + calls.sets > 0 {
                    return Err(not_updatable(
                        view,
                        Privileges::UPDATE,
                        "that return aggregate, window or set-returning functions",
                    ));
                }
                if let Some(filter) = &select.filter {
                    row.view_conditions.push((view, binder.condition(filter, Clause::Where)?));
                }
                columns
                    .into_iter()
                    .map(|column| Ok(binder.resolve_unknown(column.value)?.expr))
                    .collect::<Result<Vec<_>>>()
            })
        })?;
        row.named = self.range_over(view, columns.into_iter());
        Ok(())
    }

    /// What a row that `commands` wrote must meet.
    pub(super) fn written_row_checks(
        &mut self,
        target: &Target<'a>,
        image: &RowImage,
        commands: &[Privileges],
    ) -> Result<Vec<RowCheck>> {
        if target.views.is_empty() && !target.table.row_security {
            return Ok(Vec::new());
        }
        let row = self.target_row(target, image)?;
        let mut checks = self.policy_checks(target, &row, commands, PolicyTest::Written)?;
        for (view, condition) in row.view_conditions {
            let mut outer = target.views.iter().map(|(outer, _)| outer).take_while(|outer| outer.oid != view.oid);
            if view.option("check_option").is_some()
                || outer.any(|outer| outer.option("check_option").is_some_and(|it| it.eq_ignore_ascii_case("cascaded")))
            {
                let error =
                    error!(WITH_CHECK_OPTION_VIOLATION, "new row violates check option for view \"{}\"", view.name);
                checks.push(RowCheck { condition, error, is_policy: false });
            }
        }
        Ok(checks)
    }
}
