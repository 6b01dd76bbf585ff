//! `pg_class`, and the catalogs that add to what it says of a relation.

use pgsub_catalog::{
    Catalog, Index, Persistence, Privileges, Relation, RelationKind, ReplicaIdentity, TriggerFiring, TriggerTiming,
    Unreadable,
};
use pgsub_types::{Oid, Result, Value};

use super::indexes::operator_class;
use super::{catalog, relations};
use crate::Context;
use crate::system::functions::sizes::{self, PAGE_BYTES};
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

pub(super) const HEAP: Oid = 2;

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_class",
        classes::CLASS,
        "oid oid, relname name, relnamespace oid, reltype oid, reloftype oid, relowner oid, relam oid, \
         relfilenode oid, reltablespace oid = 0, relpages int4, reltuples float4, relallvisible int4 = 0, \
         relallfrozen int4 = 0, reltoastrelid oid = 0, relhasindex bool, relisshared bool = f, relpersistence char, \
         relkind char, relnatts int2, relchecks int2, relhasrules bool, relhastriggers bool, relhassubclass bool, \
         relrowsecurity bool, relforcerowsecurity bool, relispopulated bool, relreplident char, relispartition bool, \
         relrewrite oid = 0, relfrozenxid xid = 0, relminmxid xid = 0, relacl _aclitem, reloptions _text, \
         relpartbound pg_node_tree",
        class,
    ),
    catalog("pg_inherits", 2611, "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool = f", inherits),
    catalog(
        "pg_partitioned_table",
        3350,
        "partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector, \
         partcollation oidvector, partexprs pg_node_tree",
        partitioned,
    ),
    catalog(
        "pg_sequence",
        2224,
        "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, \
         seqcycle bool",
        sequences,
    ),
    catalog(
        "pg_rewrite",
        classes::REWRITE,
        "oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool, \
         ev_qual pg_node_tree = <>, ev_action pg_node_tree",
        rules,
    ),
    catalog(
        "pg_trigger",
        classes::TRIGGER,
        "oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char, \
         tgisinternal bool = f, tgconstrrelid oid = 0, tgconstrindid oid = 0, tgconstraint oid = 0, \
         tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector, tgargs bytea, \
         tgqual pg_node_tree, tgoldtable name, tgnewtable name",
        triggers,
    ),
    catalog(
        "pg_policy",
        classes::POLICY,
        "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles _oid, polqual pg_node_tree, \
         polwithcheck pg_node_tree",
        policies,
    ),
];

/// `relkind`
pub(super) fn kind(relation: &Relation) -> char {
    match relation.kind {
        RelationKind::Table => 'r',
        RelationKind::Virtual if !relation.is_system_view() => 'r',
        RelationKind::View | RelationKind::Virtual => 'v',
        RelationKind::Partitioned => 'p',
        RelationKind::MaterializedView => 'm',
        RelationKind::Sequence => 'S',
        RelationKind::Composite => 'c',
    }
}

/// PostgreSQL enforces foreign keys by triggers, and clients look for the keys only where it reports some.
pub(super) fn has_triggers(catalog: &Catalog, table: &Relation) -> bool {
    !table.triggers.is_empty()
        || table.foreign_keys().next().is_some()
        || catalog.partition_ancestors(table.oid).any(|table| !catalog.foreign_keys_to(table.oid).is_empty())
}

fn persistence(relation: &Relation) -> char {
    match relation.persistence {
        Persistence::Permanent => 'p',
        Persistence::Unlogged => 'u',
        Persistence::Temporary(_) => 't',
    }
}

fn class(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for it in relations(context, rows) {
        row!(
            rows,
            [
                it.oid,
                &it.name,
                it.schema,
                it.row_type,
                it.of_type.and_then(|ty| catalog.relation(ty)).map_or(0, |ty| ty.row_type),
                it.owner,
                if matches!(kind(it), 'r' | 'm') { HEAP } else { 0 },
                it.tree.unwrap_or(0),
                sizes::of_tree(context, it.tree).bytes.div_ceil(PAGE_BYTES) as i64,
                it.tree.map_or(-1.0, |_| sizes::of_tree(context, it.tree).rows as f32),
                it.visible_indexes().next().is_some(),
                persistence(it),
                kind(it),
                it.last_column_id,
                it.constraints.iter().filter(|constraint| constraint.check().is_some()).count(),
                it.query.is_some() || !it.rules.is_empty(),
                has_triggers(catalog, it),
                catalog.has_children(it.oid),
                it.row_security,
                it.force_row_security,
                it.unreadable != Some(Unreadable::NotPopulated),
                match it.replica_identity {
                    _ if !it.is_table() && it.tree.is_none() => 'n',
                    ReplicaIdentity::Default => 'd',
                    ReplicaIdentity::Nothing => 'n',
                    ReplicaIdentity::Full => 'f',
                    ReplicaIdentity::Index(_) => 'i',
                },
                it.is_partition(),
                values::optional_acl(catalog, &it.acl),
                values::some_texts(it.options.iter().filter(|option| !option.starts_with("toast."))),
                it.is_partition().then(|| Node::Bound.of(it.oid)),
            ]
        );
        it.visible_indexes().try_for_each(|index| index_class(context, rows, it, index))?;
    }
    Ok(())
}

fn index_class(context: &Context, rows: &mut Rows, table: &Relation, index: &Index) -> Result<()> {
    let is_partitioned = table.kind == RelationKind::Partitioned;
    row!(
        rows,
        [
            index.oid,
            &index.name,
            table.schema,
            0,
            0,
            table.owner,
            index.method.oid(),
            index.tree().unwrap_or(0),
            sizes::of_tree(context, index.tree()).bytes.div_ceil(PAGE_BYTES) as i64,
            sizes::of_tree(context, index.tree().or(table.tree)).rows as f32,
            false,
            persistence(table),
            if is_partitioned { 'I' } else { 'i' },
            index.parts.len() + index.include.len(),
            0,
            false,
            false,
            is_partitioned && context.catalog().has_children(table.oid),
            false,
            false,
            true,
            'n',
            index.parent.is_some(),
            Value::Null,
            values::some_texts(&index.options),
            Value::Null,
        ]
    );
    Ok(())
}

fn inherits(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        for (place, parent) in table.parents.iter().enumerate() {
            row!(rows, [table.oid, *parent, place + 1]);
        }
        for index in table.visible_indexes().filter(|index| index.parent.is_some()) {
            row!(rows, [index.oid, index.parent, 1]);
        }
    }
    Ok(())
}

fn partitioned(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        let Some(key) = &table.partition_key else { continue };
        let is_default = |child: &&std::sync::Arc<Relation>| {
            matches!(child.partition_bound, Some(pgsub_catalog::PartitionBound::Default))
        };
        row!(
            rows,
            [
                table.oid,
                key.strategy.name().as_bytes()[0],
                key.parts.len(),
                context.catalog().children(table.oid).find(is_default).map_or(0, |child| child.oid),
                values::vector(key.parts.iter().map(|part| part.column().unwrap_or(0))),
                values::vector(key.parts.iter().map(|part| operator_class(pgsub_catalog::IndexMethod::Btree, part))),
                values::vector(key.parts.iter().map(|part| part.collation)),
                key.parts.iter().any(|part| part.column().is_none()).then(|| Node::PartitionKeys.of(table.oid)),
            ]
        );
    }
    Ok(())
}

fn sequences(context: &Context, rows: &mut Rows) -> Result<()> {
    for relation in relations(context, rows) {
        let Some(it) = &relation.sequence else { continue };
        row!(rows, [relation.oid, it.type_oid, it.start, it.increment, it.max, it.min, it.cache, it.cycle]);
    }
    Ok(())
}

/// A view's own rule has the view's own OID.
fn rules(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        if table.query.is_some() {
            row!(rows, [table.oid, "_RETURN", table.oid, '1', 'O', true, Node::Body.of(table.oid)]);
        }
        for it in &table.rules {
            let event = match it.event {
                Privileges::UPDATE => '2',
                Privileges::INSERT => '3',
                _ => '4',
            };
            row!(rows, [it.oid, &it.name, table.oid, event, firing_letter(it.firing), it.is_instead, "<>"]);
        }
    }
    Ok(())
}

fn firing_letter(firing: TriggerFiring) -> char {
    match firing {
        TriggerFiring::Origin => 'O',
        TriggerFiring::Replica => 'R',
        TriggerFiring::Always => 'A',
        TriggerFiring::Disabled => 'D',
    }
}

fn triggers(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        for it in &table.triggers {
            let (is_before, is_instead) = (it.timing == TriggerTiming::Before, it.timing == TriggerTiming::InsteadOf);
            let flags =
                [it.for_each_row, is_before, it.on_insert, it.on_delete, it.on_update, it.on_truncate, is_instead];
            row!(
                rows,
                [
                    it.oid,
                    table.oid,
                    it.parent.unwrap_or(0),
                    &it.name,
                    it.function,
                    flags.iter().rev().fold(0, |bits, flag| bits << 1 | i32::from(*flag)),
                    firing_letter(it.firing),
                    it.deferrable,
                    it.initially_deferred,
                    it.arguments.len(),
                    values::vector(it.update_columns.iter().copied()),
                    it.arguments.iter().flat_map(|argument| [argument, "\0"]).collect::<String>(),
                    it.when.as_ref().map(|_| Node::When.of(it.oid)),
                    it.old_table.as_ref(),
                    it.new_table.as_ref(),
                ]
            );
        }
    }
    Ok(())
}

fn policies(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        for it in &table.policies {
            row!(
                rows,
                [
                    it.oid,
                    &it.name,
                    table.oid,
                    Privileges::NAMED.iter().find(|named| Some(named.0) == it.command).map_or('*', |named| named.2),
                    !it.restrictive,
                    values::integers(it.roles.iter().copied()),
                    it.using.as_ref().map(|_| Node::Using.of(it.oid)),
                    it.with_check.as_ref().map(|_| Node::WithCheck.of(it.oid)),
                ]
            );
        }
    }
    Ok(())
}
