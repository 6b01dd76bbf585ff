//! What `anyelement` and its kin stand for in one call.

use pgsub_functions::CastContext;
use pgsub_types::{Kind, Result, Type, error, oid};

use super::Binder;
use super::coerce::array_type;

#[derive(Default)]
pub(super) struct Instance {
    element: Option<Type>,
    array: Option<Type>,
    range: Option<Type>,
    compatible: Option<Type>,
    compatible_range: Option<Type>,
    multirange: Option<Type>,
    compatible_multirange: Option<Type>,
}

pub(super) fn is_polymorphic(ty: &Type) -> bool {
    ty.kind() == Kind::Pseudo && *ty != Type::ANY && ty.name().starts_with("any")
}

/// Sets the slot, unless it holds another type.
fn agree(slot: &mut Option<Type>, ty: &Type) -> Option<()> {
    (slot.get_or_insert_with(|| ty.clone()) == ty).then_some(())
}

fn range_element(range: &Type) -> Option<&Type> {
    range.subtype().filter(|_| range.kind() == Kind::Range)
}

/// Whether a call with these inputs settles what `output` stands for.
pub fn is_determined(output: &Type, inputs: &[Type]) -> bool {
    let family = |ty: &Type| ty.name().starts_with("anycompatible");
    let is_range = |ty: &Type| ty.name().ends_with("range");
    let settles = |input: &Type| {
        is_polymorphic(input) && family(input) == family(output) && (is_range(input) || !is_range(output))
    };
    !is_polymorphic(output) || inputs.iter().any(settles)
}

impl Binder<'_> {
    /// What a function gives if it can take these types with no conversion. They may be polymorphic themselves.
    pub fn result_for(&self, declared: &[Type], result: &Type, given: &[Type]) -> Option<Type> {
        if declared == given {
            return Some(result.clone());
        }
        let takes = |(declared, given): (&Type, &Type)| {
            let relabels = || {
                self.registry.cast(given.base(), declared).is_some_and(|cast| {
                    cast.function.is_none() && cast.context == CastContext::Implicit && declared.category() != b'N'
                })
            };
            let is_record = *declared == Type::RECORD && given.kind() == Kind::Record;
            is_polymorphic(declared) || [given, given.base(), &Type::ANY].contains(&declared) || is_record || relabels()
        };
        (declared.len() == given.len() && declared.iter().zip(given).all(takes)).then_some(())?;
        Some(self.instantiate(declared, given)?.resolve(result).unwrap_or_else(|_| result.clone()))
    }

    /// `None` if the arguments contradict one another.
    pub(super) fn instantiate(&self, declared: &[Type], given: &[Type]) -> Option<Instance> {
        let mut instance = Instance::default();
        let mut compatible = Vec::new();
        for (declared, given) in declared.iter().zip(given).filter(|(_, given)| **given != Type::UNKNOWN) {
            let base = given.base();
            match declared.oid() {
                oid::ANYELEMENT | oid::ANYNONARRAY | oid::ANYENUM => agree(&mut instance.element, given)?,
                oid::ANYARRAY if *base == Type::ANYARRAY => agree(&mut instance.array, base)?,
                oid::ANYARRAY => agree(&mut instance.array, base).and(agree(&mut instance.element, base.element()?))?,
                oid::ANYRANGE => agree(&mut instance.range, base)?,
                oid::ANYMULTIRANGE => agree(&mut instance.range, base.range()?)?,
                oid::ANYCOMPATIBLE | oid::ANYCOMPATIBLENONARRAY => compatible.push(given.clone()),
                oid::ANYCOMPATIBLEARRAY => compatible.push(base.element()?.clone()),
                oid::ANYCOMPATIBLERANGE => agree(&mut instance.compatible_range, base)?,
                oid::ANYCOMPATIBLEMULTIRANGE => agree(&mut instance.compatible_range, base.range()?)?,
                _ => {}
            }
        }
        if let Some(range) = &instance.range {
            agree(&mut instance.element, range_element(range)?)?;
        }
        if let Some(range) = &instance.compatible_range {
            instance.compatible = Some(range_element(range)?.clone());
        }
        let multirange = |range: &Option<Type>| self.catalog.type_by_oid(range.as_ref()?.multirange_oid()?);
        instance.multirange = multirange(&instance.range);
        instance.compatible_multirange = multirange(&instance.compatible_range);
        if !compatible.is_empty() {
            let common = self.find_common_type(instance.compatible.iter().chain(&compatible)).ok()?;
            compatible.iter().all(|ty| self.can_coerce(ty, &common, CastContext::Implicit)).then_some(())?;
            agree(&mut instance.compatible, &common)?;
        }
        let is_array = |ty: &Option<Type>| ty.as_ref().is_some_and(|ty| ty.element().is_some());
        let fits = |declared: &Type| match declared.oid() {
            oid::ANYNONARRAY => !is_array(&instance.element),
            oid::ANYCOMPATIBLENONARRAY => !is_array(&instance.compatible),
            oid::ANYENUM => instance.element.as_ref().is_some_and(|ty| ty.kind() == Kind::Enum && !ty.is_domain()),
            _ => true,
        };
        declared.iter().all(fits).then_some(instance)
    }
}

impl Instance {
    pub fn resolve(&self, declared: &Type) -> Result<Type> {
        let compatible = || self.compatible.clone().unwrap_or(Type::TEXT);
        let resolved = match declared.oid() {
            oid::ANYELEMENT | oid::ANYNONARRAY | oid::ANYENUM => self.element.clone(),
            oid::ANYARRAY if self.array.is_some() => self.array.clone(),
            oid::ANYARRAY => self.element.as_ref().map(array_type).transpose()?,
            oid::ANYRANGE => self.range.clone(),
            oid::ANYMULTIRANGE => self.multirange.clone(),
            oid::ANYCOMPATIBLE | oid::ANYCOMPATIBLENONARRAY => Some(compatible()),
            oid::ANYCOMPATIBLEARRAY => Some(array_type(&compatible())?),
            oid::ANYCOMPATIBLERANGE => self.compatible_range.clone(),
            oid::ANYCOMPATIBLEMULTIRANGE => self.compatible_multirange.clone(),
            _ => Some(declared.clone()),
        };
        resolved.ok_or_else(|| {
            error!(DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown")
        })
    }
}
