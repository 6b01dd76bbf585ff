//! Rewrite rules. Each action is bound as a change of its own, joined with the rows that the original would change.

use pgsub_catalog::{Privileges, Relation, RewriteRule, TriggerFiring};
use pgsub_types::{Error, Result, Type, bail, error};

use super::change::{Origin, Step};
use super::scope::Range;
use super::target::Target;
use super::{Action, Binder, Change, Clause, OutputColumn, RowImage};
use crate::parse::ddl::RuleAction;
use crate::parse::{Parser, ast, parse_all, parse_expr};
use crate::plan::{BoolTest, ColumnId, ColumnSet, Expr, ExprKind, JoinKind, Plan};

/// The rows of the statement that set a rule off, for its action to take up.
pub(super) struct Event {
    plan: Plan,
    /// All of a table's rows, with no condition: an action that names neither OLD nor NEW then runs just once.
    is_whole_table: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn rules_for(
        &self,
        relation: &'a Relation,
        event: Privileges,
    ) -> impl Iterator<Item = &'a RewriteRule> + use<'a> {
        let own = if self.is_replica { TriggerFiring::Replica } else { TriggerFiring::Origin };
        let is_run = self.references.is_none();
        relation
            .rules
            .iter()
            .filter(move |rule| is_run && rule.event == event && [own, TriggerFiring::Always].contains(&rule.firing))
    }

    /// Checks the condition of a rule that is to be stored.
    pub fn rule_condition(mut self, table: &'a Relation, event: Privileges, condition: &ast::Expr) -> Result<()> {
        let images = [self.new_image(table), self.new_image(table)];
        let ranges = self.old_and_new(table, event, &images, true);
        self.in_level(ranges, |binder| binder.condition(condition, Clause::Where)).map(drop)
    }

    /// Checks an action of a rule that is to be stored, and gives its `RETURNING` list.
    pub fn rule_action(
        mut self,
        table: &'a Relation,
        event: Privileges,
        action: &RuleAction,
    ) -> Result<Option<Vec<OutputColumn>>> {
        let RuleAction::Change(action) = action else { return Ok(None) };
        let images = [self.new_image(table), self.new_image(table)];
        let ranges = self.old_and_new(table, event, &images, false);
        self.in_level(ranges, |binder| binder.steps(action)).map(|(_, columns)| columns)
    }

    /// For the `WITH` of an action that is to be stored, once it is bound.
    pub(super) fn check_event_unread(&mut self) -> Result<()> {
        if self.references.is_none() || self.levels[0].references == 0 {
            return Ok(());
        }
        let mut read = ColumnSet::default();
        for cte in &self.level().cte_plans {
            cte.query.plan.walk(&mut |plan| plan.for_each_expr(&mut |expr| expr.add_columns(&mut read)));
        }
        match self.levels[0].ranges.iter().find(|row| row.ids().any(|id| read.contains(id))) {
            Some(row) => bail!(FEATURE_NOT_SUPPORTED, "cannot refer to {} within WITH query", row.name.to_uppercase()),
            None => Ok(()),
        }
    }

    fn old_and_new(
        &self,
        table: &'a Relation,
        event: Privileges,
        images: &[RowImage; 2],
        columns_visible: bool,
    ) -> Vec<Range<'a>> {
        let rows = [("old", Privileges::INSERT), ("new", Privileges::DELETE)].into_iter().zip(images);
        let range = |name: &'a str, image| Range {
            name: name.into(),
            aliased: true,
            columns_visible,
            ..self.image_range(table, image).unrestricted()
        };
        rows.filter(|((_, lacking), _)| event != *lacking).map(|((name, _), image)| range(name, image)).collect()
    }

    /// Joins the rows of a rule's action with those of its event, if an action is being bound.
    pub(super) fn within_event(&mut self, plan: Plan) -> Plan {
        match self.rule_event.take() {
            Some(event) if event.is_whole_table && self.levels[0].references == 0 => plan,
            Some(event) if plan.is_unit() => event.plan,
            Some(event) => event.plan.join(JoinKind::Inner, plan, Vec::new()),
            None => plan,
        }
    }

    /// What is run for `original`, in order.
    pub(super) fn apply_rules(
        &mut self,
        target: &Target<'a>,
        event: Privileges,
        mut original: Step,
    ) -> Result<Vec<Step>> {
        let (table, change) = (target.table, &mut original.change);
        let rules: Vec<_> = self.rules_for(table, event).collect();
        if rules.is_empty() {
            return Ok(vec![original]);
        } else if change.cursor.is_some() {
            return Err(Error::unsupported("WHERE CURRENT OF on a relation with rules"));
        }
        let images = [change.old.clone(), self.new_image(table)];
        let new = self.new_values(change, &images[1]);
        let is_whole_table = event != Privileges::INSERT && change.recheck.is_none() && !has_join(&change.source.plan);
        let mut rows = change.source.plan.clone().filter_all(original.conditions.clone());
        if original.are_secret {
            rows = super::relation::barrier(rows);
        }
        let rows = rows.filter_all(change.recheck.iter().cloned().collect()).compute(new.clone());

        let mut steps = Vec::new();
        for rule in &rules {
            let mut bind_condition = |sql: &pgsub_catalog::Sql| {
                let ranges = self.old_and_new(table, event, &images, true);
                self.inside_rule(table, rule, sql, ranges, |binder| {
                    binder.condition(&parse_expr(&sql.text)?, Clause::Where)
                })
            };
            let condition = rule.condition.as_ref().map(&mut bind_condition).transpose()?;
            if let Some(mut taken) = condition.clone().filter(|_| rule.is_instead) {
                taken.substitute(&new);
                change.restrict(Expr::new(ExprKind::Is(taken.into(), BoolTest::NotTrue), Type::BOOL));
            }
            for sql in &rule.actions {
                let action = match parse_all(&sql.text, Parser::rule_action)? {
                    RuleAction::Change(action) => action,
                    RuleAction::Notify { channel, payload } => {
                        self.notifications.push((channel, payload));
                        continue;
                    }
                };
                let plan = rows.clone().filter_all(condition.iter().cloned().collect());
                self.rule_event = Some(Event { plan, is_whole_table: is_whole_table && condition.is_none() });
                let ranges = self.old_and_new(table, event, &images, false);
                if !self.cte_changes.is_empty() && inserts_from_query(&action) {
                    bail!(
                        FEATURE_NOT_SUPPORTED,
                        "INSERT ... SELECT rule actions are not supported for queries having data-modifying statements in WITH"
                    );
                }
                let (own, _) = self.inside_rule(table, rule, sql, ranges, |binder| binder.steps(&action))?;
                steps.extend(own.into_iter().map(|step| match (rule.is_instead, step.origin) {
                    (false, Origin::Statement) => Step { origin: Origin::Also, ..step },
                    (true, Origin::Statement) => Step { origin: Origin::Instead, ..step },
                    _ => step,
                }));
            }
        }
        // An action must see the rows that are inserted, and still see those that are updated or deleted.
        if !rules.iter().any(|rule| rule.replaces()) {
            steps.insert(if event == Privileges::INSERT { 0 } else { steps.len() }, original);
        }
        Ok(steps)
    }

    /// The definition of each column of NEW.
    fn new_values(&self, change: &Change, new: &RowImage) -> Vec<(ColumnId, Expr)> {
        let before =
            if matches!(change.action, Action::Insert(_)) { &change.source.output } else { &change.old.columns };
        let mut values: Vec<_> =
            new.columns.iter().zip(before).map(|(id, from)| (*id, self.columns.reference(*from))).collect();
        if let Action::Update(assignments) = &change.action {
            assignments.iter().for_each(|(position, value)| values[*position].1 = value.clone());
        }
        values.push((new.table, Expr::constant(change.table.into(), Type::OID)));
        values
    }

    /// A rule acts with the privileges of its table's owner.
    fn inside_rule<T>(
        &mut self,
        table: &Relation,
        rule: &RewriteRule,
        sql: &pgsub_catalog::Sql,
        ranges: Vec<Range<'a>>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.expanding.contains(&rule.oid) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in rules for relation \"{}\"", table.name);
        }
        let role = self.role;
        self.role = role.and(Some(table.owner));
        self.expanding.push(rule.oid);
        let bound = self.stored_sql(sql, |binder| binder.in_level(ranges, bind));
        self.expanding.pop();
        self.role = role;
        bound
    }

    /// Binds the `RETURNING` of a statement that rules replace, over what one of their actions returns.
    pub(super) fn returning_of_rule(
        &mut self,
        target: &Target<'a>,
        returning: &ast::Returning,
        mut replaced: Change,
        steps: &mut [Step],
    ) -> Result<Vec<OutputColumn>> {
        let command = replaced.command();
        let mut returners = steps.iter_mut().filter(|step| !step.change.returning.is_empty());
        let (Some(step), None) = (returners.next(), returners.next()) else {
            let hint =
                format!("You need exactly one unconditional ON {command} DO INSTEAD rule with a RETURNING clause.");
            let error = error!(
                FEATURE_NOT_SUPPORTED,
                "cannot perform {command} RETURNING on relation \"{}\"", target.table.name
            );
            return Err(error.with_hint(hint));
        };
        let image = self.new_image(target.table);
        (replaced.old, replaced.new) = (image.clone(), image.clone());
        let columns = self.returning(target, returning, &mut replaced)?;
        let nulls = target.table.columns.iter().map(|column| Expr::null(column.ty.clone()));
        let values = image.columns.into_iter().zip(step.change.returning.drain(..).chain(nulls));
        let values: Vec<_> = values.chain([(image.table, Expr::constant(replaced.table.into(), Type::OID))]).collect();
        replaced.returning.iter_mut().for_each(|value| value.substitute(&values));
        step.change.returning = replaced.returning;
        Ok(columns)
    }
}

impl Change {
    /// Leaves out the rows for which the condition does not hold.
    fn restrict(&mut self, condition: Expr) {
        match self.action {
            Action::Insert(_) => self.source.plan = self.source.plan.take().filter(condition),
            _ => self.recheck = Some(Expr::and(self.recheck.take().into_iter().chain([condition]).collect())),
        }
    }
}

fn inserts_from_query(action: &ast::Change) -> bool {
    let ast::ChangeAction::Insert(insert) = &action.action else { return false };
    insert.source.as_deref().is_some_and(|query| super::insert::plain_values(query).is_none())
}

fn has_join(plan: &Plan) -> bool {
    matches!(plan, Plan::Join(_))
}
