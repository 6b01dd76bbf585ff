//! TRUNCATE.

use pgsub_catalog::{Privileges, RelationKind, TriggerTiming};
use pgsub_planner::parse::ast::TableName;
use pgsub_planner::parse::ddl::SequenceOption;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::Editor;
use crate::writer;

impl Editor {
    pub(super) fn truncate(&self, names: &[TableName], restart_identity: bool, cascade: bool) -> Result<()> {
        let mut tables: Vec<Oid> = Vec::new();
        for name in names {
            self.require_privilege(&*self.use_relation(&name.name, LockMode::AccessShare)?, Privileges::TRUNCATE)?;
            let table = self.use_relation(&name.name, LockMode::AccessExclusive)?;
            if !table.is_table() {
                bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", table.name);
            }
            if name.only && table.kind == RelationKind::Partitioned {
                return Err(error!(WRONG_OBJECT_TYPE, "cannot truncate only a partitioned table")
                    .with_hint("Do not specify the ONLY keyword, or use TRUNCATE ONLY on the partitions directly."));
            }
            for oid in if name.only { vec![table.oid] } else { self.family(table.oid) } {
                if !tables.contains(&oid) {
                    tables.push(oid);
                }
            }
        }
        self.add_referencing_tables(&mut tables, cascade)?;
        tables.iter().try_for_each(|&table| self.check_not_in_use(table, "TRUNCATE"))?;
        let fire =
            |timing| tables.iter().try_for_each(|&table| writer::fire_on_truncate(&self.statement, table, timing));
        fire(TriggerTiming::Before)?;
        for &table in &tables {
            self.publish_truncation(table, &tables, restart_identity)?;
            writer::truncate(&self.statement, &*self.relation(table)?)?;
            for sequence in self.owned_sequences(table).into_iter().filter(|_| restart_identity) {
                self.require_owner(&self.object(sequence)?)?;
                self.change_sequence(sequence, &[SequenceOption::Restart(None)])?;
            }
        }
        fire(TriggerTiming::After)
    }

    /// Locks the tables, and with `cascade` adds those whose foreign keys refer to them.
    fn add_referencing_tables(&self, tables: &mut Vec<Oid>, cascade: bool) -> Result<()> {
        let mut next = 0;
        while let Some(&oid) = tables.get(next) {
            self.lock(oid, LockMode::AccessExclusive)?;
            let catalog = self.catalog();
            for (referencing, ..) in
                catalog.partition_ancestors(oid).flat_map(|table| catalog.foreign_keys_to(table.oid))
            {
                if tables.contains(&referencing.oid) {
                    continue;
                }
                let name = &referencing.name;
                if !cascade {
                    return Err(error!(
                        FEATURE_NOT_SUPPORTED,
                        "cannot truncate a table referenced in a foreign key constraint"
                    )
                    .with_detail(format!("Table \"{name}\" references \"{}\".", self.relation(oid)?.name))
                    .with_hint(format!("Truncate table \"{name}\" at the same time, or use TRUNCATE ... CASCADE.")));
                }
                self.notice(format_args!("truncate cascades to table \"{name}\""));
                self.require_privilege(referencing, Privileges::TRUNCATE)?;
                tables.push(referencing.oid);
            }
            next += 1;
        }
        Ok(())
    }
}
