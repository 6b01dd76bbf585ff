//! Assigning to variables, and to their fields and elements.

use pgsub_planner::parse::plpgsql::ast::{Selector, Slot, Sql, Target};
use pgsub_types::array::{self, Array, Bounds};
use pgsub_types::{Field, Kind, NO_TYPMOD, Result, Type, Typmod, Value, bail, error, record};

use super::convert::{Typed, convert, is_same_type, pack, revealed};
use super::frame::{Frame, field};

impl Frame<'_> {
    #[inline]
    pub fn assign(&mut self, target: &Target, new: Typed) -> Result<()> {
        let cell = &self.cells[target.slot];
        let is_plain = target.path.is_empty() && cell.typmod == NO_TYPMOD && !cell.not_null;
        if is_plain && is_same_type(&cell.ty, &new.0) && !new.0.is_shapeless() {
            self.store(target.slot, new.1);
            return Ok(());
        }
        self.convert_and_assign(target, new)
    }

    fn convert_and_assign(&mut self, target: &Target, new: Typed) -> Result<()> {
        let (slot, new) = (target.slot, revealed(&self.context, new)?);
        let cell = &mut self.cells[slot];
        if cell.is_open && target.path.is_empty() && !new.1.is_null() {
            if new.0.kind() != Kind::Record {
                bail!(DATATYPE_MISMATCH, "cannot assign non-composite value to a record variable");
            }
            cell.ty = new.0.clone();
        }
        let value = if target.path.is_empty() {
            convert(&self.context, new, &cell.ty, cell.typmod)?
        } else {
            let typmod = cell.typmod;
            self.replace(slot, self.get(slot), typmod, &target.path, new)?
        };
        if self.cells[slot].not_null && value.is_null() {
            bail!(
                NULL_VALUE_NOT_ALLOWED,
                "null value cannot be assigned to variable \"{}\" declared NOT NULL",
                self.name(slot)
            );
        }
        self.store(slot, value);
        Ok(())
    }

    /// One target of a row type takes the whole row; otherwise each takes a column.
    pub fn assign_row(&mut self, targets: &[Target], row_type: &Type, row: Vec<Typed>) -> Result<()> {
        if let [target] = targets
            && target.path.is_empty()
            && self.cells[target.slot].ty.kind() == Kind::Record
        {
            let cell = &self.cells[target.slot];
            let ty = if cell.is_open { row_type.clone() } else { cell.ty.base().clone() };
            self.check_width(&row, ty.fields().unwrap_or_default().len())?;
            let value = pack(&self.context, row, &ty)?;
            return self.assign(target, (ty, value));
        }
        self.check_width(&row, targets.len())?;
        let values = row.into_iter().chain(std::iter::repeat((Type::UNKNOWN, Value::Null)));
        targets.iter().zip(values).try_for_each(|(target, value)| self.assign(target, value))
    }

    fn check_width(&self, row: &[Typed], targets: usize) -> Result<()> {
        if row.is_empty() || row.len() == targets {
            return Ok(());
        }
        let complaint = error!(DATATYPE_MISMATCH, "number of source and target fields in assignment does not match");
        super::check::extra_check(&self.context, "strict_multi_assignment", || Ok(Some(complaint)))
    }

    /// `old`, which is in the variable `slot`, with the part that `path` selects replaced.
    fn replace(
        &mut self,
        slot: Slot,
        (ty, old): Typed,
        typmod: Typmod,
        path: &[Selector],
        new: Typed,
    ) -> Result<Value> {
        let Some((selector, rest)) = path.split_first() else { return convert(&self.context, new, &ty, typmod) };
        let element_type = || {
            ty.element().ok_or_else(|| {
                error!(DATATYPE_MISMATCH, "cannot subscript type {ty} because it does not support subscripting")
            })
        };
        let or_empty = |array: &Value| if array.is_null() { array::pack([]) } else { array.clone() };
        let whole = match selector {
            Selector::Field(name) => {
                let (position, Field { ty: field_type, typmod, .. }) = field(&ty, self.name(slot), name)?;
                let packed = old.datum().non_null().map_or(&[][..], |row| row.bytes());
                let part = (field_type.clone(), record::field(packed, position).to_value());
                let part = self.replace(slot, part, *typmod, rest, new)?;
                record::pack(
                    record::fields(&ty, packed)
                        .enumerate()
                        .map(|(at, (_, datum))| if at == position { part.datum() } else { datum }),
                )
            }
            Selector::Element(keys) if ty.kind() == Kind::Jsonb && rest.is_empty() => {
                let keys: Vec<Value> =
                    keys.iter().map(|key| self.subscript(key, &Type::TEXT)).collect::<Result<_>>()?;
                let new = convert(&self.context, new, &Type::JSONB, NO_TYPMOD)?;
                let arguments = [
                    (Type::JSONB, old),
                    (Type::TEXT_ARRAY, array::pack(keys.iter().map(Value::datum))),
                    (Type::JSONB, new),
                ];
                self.context
                    .run_sql("SELECT pg_catalog.jsonb_subscript_assign($1, $2, $3)", &arguments)?
                    .remove(0)
                    .remove(0)
            }
            Selector::Element(subscripts) => {
                let subscripts: Vec<i64> = subscripts.iter().map(|sql| self.index(sql)).collect::<Result<_>>()?;
                let (element_type, old) = (element_type()?, or_empty(&old));
                let array = Array::new(old.datum().bytes());
                let part = if rest.is_empty() { Value::Null } else { array.get(&subscripts).to_value() };
                array.with_element(
                    &subscripts,
                    self.replace(slot, (element_type.clone(), part), typmod, rest, new)?.datum(),
                )?
            }
            Selector::Slice(_) if !rest.is_empty() => {
                bail!(DATATYPE_MISMATCH, "cannot assign to a field of an array slice")
            }
            Selector::Slice(dimensions) => {
                element_type()?;
                let mut bound = |sql: &Option<Sql>| sql.as_ref().map(|sql| self.index(sql)).transpose();
                let bounds =
                    dimensions.iter().map(|[lower, upper]| Ok(Bounds { lower: bound(lower)?, upper: bound(upper)? }));
                let bounds = bounds.collect::<Result<Vec<_>>>()?;
                match convert(&self.context, new, ty.base(), typmod)? {
                    Value::Bytes(source) => {
                        Array::new(or_empty(&old).datum().bytes()).with_slice(&bounds, &Array::new(&source))?
                    }
                    _ => old,
                }
            }
        };
        convert(&self.context, (ty.base().clone(), whole), &ty, NO_TYPMOD)
    }

    fn index(&mut self, sql: &Sql) -> Result<i64> {
        Ok(self.subscript(sql, &Type::INT4)?.datum().int())
    }

    fn subscript(&mut self, sql: &Sql, ty: &Type) -> Result<Value> {
        let value = Some(self.evaluate_as(sql, ty)?).filter(|value| !value.is_null());
        value.ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "array subscript in assignment must not be null"))
    }
}
