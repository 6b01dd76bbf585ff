//! CREATE and ALTER SEQUENCE.

use pgsub_catalog::{Column, Relation, RelationKind, Sequence};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{NewRelation, ObjectKind, SequenceOption};
use pgsub_storage::LockMode;
use pgsub_types::{NO_TYPMOD, Oid, Result, Type, bail, error, io, oid};

use super::Editor;
use super::resolve::{column_of, not_for};
use crate::sequence;

fn limits(type_oid: Oid) -> (i64, i64) {
    match type_oid {
        oid::INT2 => (i16::MIN.into(), i16::MAX.into()),
        oid::INT4 => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN, i64::MAX),
    }
}

fn check(sequence: &Sequence) -> Result<()> {
    let Sequence { min, max, start, first, cache, .. } = *sequence;
    let (lowest, highest) = limits(sequence.type_oid);
    for (name, value) in [("MAXVALUE", max), ("MINVALUE", min)] {
        if !(lowest..=highest).contains(&value) {
            let ty = Type::builtin(sequence.type_oid).unwrap_or(Type::INT8);
            bail!(INVALID_PARAMETER_VALUE, "{name} ({value}) is out of range for sequence data type {ty}");
        }
    }
    if min >= max {
        bail!(INVALID_PARAMETER_VALUE, "MINVALUE ({min}) must be less than MAXVALUE ({max})");
    }
    for (name, value) in [("START", start), ("RESTART", first)] {
        if value < min {
            bail!(INVALID_PARAMETER_VALUE, "{name} value ({value}) cannot be less than MINVALUE ({min})");
        } else if value > max {
            bail!(INVALID_PARAMETER_VALUE, "{name} value ({value}) cannot be greater than MAXVALUE ({max})");
        }
    }
    if cache <= 0 {
        bail!(INVALID_PARAMETER_VALUE, "CACHE ({cache}) must be greater than zero");
    }
    Ok(())
}

impl Editor {
    pub(super) fn create_sequence(&self, new: &NewRelation, options: &[SequenceOption]) -> Result<()> {
        match self.begin_relation(new, RelationKind::Sequence)? {
            Some(relation) => self.save_new_sequence(relation, oid::INT8, options).map(drop),
            None => Ok(()),
        }
    }

    /// The sequence of a serial or identity column.
    pub(super) fn create_owned_sequence(
        &self,
        table: &Relation,
        column: &Column,
        options: &[SequenceOption],
    ) -> Result<Oid> {
        let given =
            options.iter().find_map(|option| if let SequenceOption::Name(name) = option { Some(name) } else { None });
        let name =
            given.map_or_else(|| self.choose_relation_name(table, &[&column.name], "seq"), |name| name.name.clone());
        let mut relation = self.new_relation(table.schema, &name, RelationKind::Sequence);
        relation.owner = table.owner;
        relation.persistence = if table.is_temporary() {
            pgsub_catalog::Persistence::Temporary(Default::default())
        } else {
            table.persistence
        };
        let oid = self.save_new_sequence(relation, column.ty.oid(), options)?;
        self.update_relation(oid, |relation| {
            relation.sequence.iter_mut().for_each(|it| it.owned_by = Some((table.oid, column.id)))
        })?;
        Ok(oid)
    }

    fn save_new_sequence(&self, mut relation: Relation, type_oid: Oid, options: &[SequenceOption]) -> Result<Oid> {
        relation.add_sequence_columns();
        let mut sequence = Sequence {
            type_oid,
            start: 1,
            increment: 1,
            min: 1,
            max: 1,
            cache: 1,
            cycle: false,
            counter: relation.oid,
            first: 1,
            first_is_called: false,
            owned_by: None,
            skipped: None,
        };
        self.apply_sequence_options(&relation, &mut sequence, options, true)?;
        relation.sequence = Some(sequence);
        Ok(self.save(relation)?.oid)
    }

    pub(super) fn alter_sequence(
        &self,
        name: &QualifiedName,
        if_exists: bool,
        options: &[SequenceOption],
    ) -> Result<()> {
        match self.open_altered(ObjectKind::Sequence, name, if_exists)? {
            Some(item) => self.change_sequence(item.oid(), options),
            None => Ok(()),
        }
    }

    /// Unlike `setval`, this is undone by a rollback.
    pub(super) fn change_sequence(&self, oid: Oid, options: &[SequenceOption]) -> Result<()> {
        let mut relation = self.draft(oid)?;
        let Some(old) = relation.sequence.clone() else {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a sequence", relation.name)
        };
        let (first, first_is_called) = sequence::position(&self.statement, &old)?;
        let mut new = Sequence { counter: self.new_oid(), first, first_is_called, ..old.clone() };
        self.apply_sequence_options(&relation, &mut new, options, false)?;
        relation.sequence = Some(new);
        sequence::forget(&self.statement, &old);
        self.save(relation).map(drop)
    }

    fn apply_sequence_options(
        &self,
        relation: &Relation,
        sequence: &mut Sequence,
        options: &[SequenceOption],
        is_new: bool,
    ) -> Result<()> {
        let number = |text: &String| Ok(io::parse_text(&Type::INT8, NO_TYPMOD, text, &self.statement)?.datum().int());
        let optional = |text: &Option<String>| -> Result<Option<i64>> { text.as_ref().map(number).transpose() };
        // `Some(None)` asks for the default.
        let (mut min, mut max) = if is_new { (Some(None), Some(None)) } else { (None, None) };
        let (mut start, mut restart) = (None, None);
        let old_limits = limits(sequence.type_oid);
        for option in options {
            match option {
                SequenceOption::As(name) => {
                    sequence.type_oid = self.type_named(name)?.0.oid();
                    if ![oid::INT2, oid::INT4, oid::INT8].contains(&sequence.type_oid) {
                        bail!(INVALID_PARAMETER_VALUE, "sequence type must be smallint, integer, or bigint");
                    }
                }
                SequenceOption::Increment(text) => sequence.increment = number(text)?,
                SequenceOption::Min(text) => min = Some(optional(text)?),
                SequenceOption::Max(text) => max = Some(optional(text)?),
                SequenceOption::Start(text) => start = Some(number(text)?),
                SequenceOption::Restart(text) => restart = Some(optional(text)?),
                SequenceOption::Cache(text) => sequence.cache = number(text)?,
                SequenceOption::Cycle(cycle) => sequence.cycle = *cycle,
                SequenceOption::OwnedBy(owner) => sequence.owned_by = self.sequence_owner(relation, owner.as_ref())?,
                SequenceOption::Name(_) if is_new => {}
                SequenceOption::Name(_) => bail!(SYNTAX_ERROR, "invalid sequence option SEQUENCE NAME"),
            }
        }
        if sequence.increment == 0 {
            bail!(INVALID_PARAMETER_VALUE, "INCREMENT must not be zero");
        }
        let (lowest, highest) = limits(sequence.type_oid);
        let ascends = sequence.increment > 0;
        sequence.min = match min {
            Some(min) => min.unwrap_or(if ascends { 1 } else { lowest }),
            None if sequence.min == old_limits.0 => lowest,
            None => sequence.min,
        };
        sequence.max = match max {
            Some(max) => max.unwrap_or(if ascends { highest } else { -1 }),
            None if sequence.max == old_limits.1 => highest,
            None => sequence.max,
        };
        let natural_start = if ascends { sequence.min } else { sequence.max };
        sequence.start = start.unwrap_or(if is_new { natural_start } else { sequence.start });
        if is_new || restart.is_some() {
            (sequence.first, sequence.first_is_called) = (restart.flatten().unwrap_or(sequence.start), false);
        }
        check(sequence)
    }

    fn sequence_owner(
        &self,
        sequence: &Relation,
        owner: Option<&(QualifiedName, String)>,
    ) -> Result<Option<(Oid, u16)>> {
        if self.identity_column_of(sequence).is_some() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot change ownership of identity sequence");
        }
        let Some((table, column)) = owner else { return Ok(None) };
        let table = self.use_relation(table, LockMode::AccessShare)?;
        if !table.is_table() && table.kind != RelationKind::View {
            let error = error!(WRONG_OBJECT_TYPE, "sequence cannot be owned by relation \"{}\"", table.name);
            return Err(error.with_detail(not_for(&table)));
        } else if table.owner != sequence.owner {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "sequence must have same owner as table it is linked to");
        } else if table.schema != sequence.schema {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "sequence must be in same schema as table it is linked to");
        }
        Ok(Some((table.oid, column_of(&table, column)?.id)))
    }

    pub(super) fn identity_column_of(&self, sequence: &Relation) -> Option<super::Item> {
        let (table, column) = sequence.sequence.as_ref()?.owned_by?;
        let identity = self.catalog().relation(table)?.column(column)?.identity?;
        (identity.sequence == sequence.oid).then_some(super::Item::Column(table, column))
    }

    pub(super) fn owned_sequences(&self, table: Oid) -> Vec<Oid> {
        let catalog = self.catalog();
        let owner = |oid| Some(catalog.relation(oid)?.sequence.as_ref()?.owned_by?.0);
        catalog.dependents(table).iter().map(|object| object.oid()).filter(|&oid| owner(oid) == Some(table)).collect()
    }

    /// The options that make a sequence like this one.
    pub(super) fn sequence_options_of(&self, oid: Oid) -> Result<Vec<SequenceOption>> {
        let options = |it: &Sequence| {
            vec![
                SequenceOption::Start(it.start.to_string()),
                SequenceOption::Increment(it.increment.to_string()),
                SequenceOption::Min(Some(it.min.to_string())),
                SequenceOption::Max(Some(it.max.to_string())),
                SequenceOption::Cache(it.cache.to_string()),
                SequenceOption::Cycle(it.cycle),
            ]
        };
        Ok(self.relation(oid)?.sequence.as_ref().map(options).unwrap_or_default())
    }
}
