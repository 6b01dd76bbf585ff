//! Choosing among functions or operators of one name, as PostgreSQL's manual describes under "Type Conversion".

use pgsub_catalog::{Parameter, ParameterMode, Routine, RoutineKind, oids};
use pgsub_functions::{CastContext, Function};
use pgsub_types::{Result, Type};
use smallvec::SmallVec;

use super::Binder;
use super::polymorphic::is_polymorphic;
use crate::parse::ast::QualifiedName;

pub(super) type Types = SmallVec<[Type; 4]>;

#[derive(Clone, Copy)]
pub(super) enum Callable<'a> {
    Builtin(&'static Function),
    Routine(&'a Routine),
}

/// One way to call something with the arguments as they were written.
pub(super) struct Candidate<'a> {
    pub callable: Callable<'a>,
    /// The declared type of each argument.
    pub types: Types,
    /// Which parameter each argument is for; empty if they are in order.
    pub positions: Vec<usize>,
    /// The arguments from this one on are elements of the variadic parameter.
    pub variadic_from: Option<usize>,
}

pub(super) enum Failure {
    NoMatch,
    Ambiguous,
}

/// How the arguments of a call are written.
#[derive(Clone, Copy)]
pub(super) struct Notation<'n> {
    pub count: usize,
    /// The names of the last ones.
    pub names: &'n [String],
    /// The last one is marked `VARIADIC`.
    pub variadic: bool,
}

/// The parameters that a call gives arguments for: a procedure's outputs too.
fn arguments(routine: &Routine) -> impl Iterator<Item = &Parameter> {
    routine.parameters.iter().filter(|parameter| parameter.mode.is_input() || routine.kind == RoutineKind::Procedure)
}

impl<'a> Callable<'a> {
    pub fn parameter_name(self, index: usize) -> &'a str {
        match self {
            Self::Builtin(function) => function.arg_names.get(index).copied().unwrap_or(""),
            Self::Routine(routine) => arguments(routine).nth(index).map_or("", |input| &input.name),
        }
    }

    /// The SQL text of a parameter's default.
    pub fn default(self, index: usize) -> Option<&'a str> {
        match self {
            Self::Builtin(function) => {
                function.defaults.get(index.checked_sub(function.arg_types.len() - function.defaults.len())?).copied()
            }
            Self::Routine(routine) => arguments(routine).nth(index)?.default.as_ref().map(|sql| sql.text.as_str()),
        }
    }

    pub fn is_variadic(self) -> bool {
        match self {
            Self::Builtin(function) => function.variadic,
            Self::Routine(routine) => arguments(routine).any(|input| input.mode == ParameterMode::Variadic),
        }
    }
}

impl<'a> Candidate<'a> {
    pub fn positional(callable: Callable<'a>, types: Types) -> Self {
        Self { callable, types, positions: Vec::new(), variadic_from: None }
    }
}

fn variadic_element(array: &Type) -> Type {
    match array.element() {
        Some(element) => element.clone(),
        None if *array == Type::ANYARRAY => Type::ANYELEMENT,
        None if *array == Type::ANYCOMPATIBLEARRAY => Type::ANYCOMPATIBLE,
        None => Type::ANY,
    }
}

impl<'a> Binder<'a> {
    pub(super) fn type_of_oid(&self, oid: u32) -> Type {
        self.catalog.type_by_oid(oid).unwrap_or(Type::UNKNOWN)
    }

    pub(super) fn parameter_types(&self, callable: Callable) -> Types {
        match callable {
            Callable::Builtin(function) => function.arg_types.iter().cloned().collect(),
            Callable::Routine(routine) => arguments(routine).map(|input| self.type_of_oid(input.type_oid)).collect(),
        }
    }

    pub(super) fn candidates(&self, name: &QualifiedName, notation: Notation) -> Result<Vec<Candidate<'a>>> {
        let (catalog, schema) = (self.catalog, self.schema_of(name)?);
        let routines = match schema {
            Some("pg_catalog") => Vec::new(),
            _ => self.along_path(|path| path.routines(catalog, schema, &name.name))?,
        };
        let is_visible = |function: &&&'static Function| match schema {
            // An extension's functions are taken to be in whichever schema is named.
            Some(schema) => function.schema == schema || function.extension.is_some(),
            None => function.schema == "pg_catalog" || self.on_path(function.schema),
        };
        let builtins =
            self.registry.functions(&name.name).iter().filter(is_visible).map(|function| Callable::Builtin(function));
        let all = builtins.chain(routines.into_iter().map(|routine| Callable::Routine(routine)));
        let mut candidates: Vec<Candidate> = Vec::new();
        for candidate in all.filter_map(|callable| self.candidate(callable, notation)) {
            // Of two that look alike, the one earlier on the path wins, and then the one that is not variadic.
            let rank = |candidate: &Candidate| (self.path_rank(candidate.callable), candidate.variadic_from.is_some());
            match candidates.iter_mut().find(|other| other.types == candidate.types) {
                Some(other) if rank(&candidate) < rank(other) => *other = candidate,
                Some(other) if rank(&candidate) > rank(other) => {}
                _ => candidates.push(candidate),
            }
        }
        Ok(candidates)
    }

    fn on_path(&self, schema: &str) -> bool {
        self.along_path(|path| path.schemas.iter().any(|oid| self.catalog.schema_name(*oid) == schema))
    }

    fn path_rank(&self, callable: Callable) -> Option<usize> {
        let schema = match callable {
            Callable::Builtin(function) if function.extension.is_some() => return Some(usize::MAX),
            Callable::Builtin(_) => oids::PG_CATALOG,
            Callable::Routine(routine) => routine.schema,
        };
        self.along_path(|path| path.searched().position(|searched| searched == schema))
    }

    fn candidate(&self, callable: Callable<'a>, notation: Notation) -> Option<Candidate<'a>> {
        let mut types = self.parameter_types(callable);
        let Notation { count, names, variadic } = notation;
        if callable.is_variadic() && !variadic && count >= types.len() {
            let element = variadic_element(&types.pop().filter(|_| names.is_empty())?);
            let variadic_from = Some(types.len());
            types.resize(count, element);
            return Some(Candidate { variadic_from, ..Candidate::positional(callable, types) });
        }
        if count > types.len() {
            return None;
        }
        if names.is_empty() {
            (count == types.len() || callable.default(count).is_some()).then_some(())?;
            types.truncate(count);
            return Some(Candidate::positional(callable, types));
        }
        let mut positions: Vec<usize> = (0..count - names.len()).collect();
        for name in names {
            positions.push((count - names.len()..types.len()).find(|index| callable.parameter_name(*index) == name)?);
        }
        (0..types.len()).all(|index| positions.contains(&index) || callable.default(index).is_some()).then_some(())?;
        let types = positions.iter().map(|position| types[*position].clone()).collect();
        Some(Candidate { callable, types, positions, variadic_from: None })
    }

    pub(super) fn accepts(&self, declared: &[Type], given: &[Type]) -> bool {
        let mut pairs = declared.iter().zip(given);
        pairs.all(|(declared, given)| {
            is_polymorphic(declared) || self.can_coerce(given, declared, CastContext::Implicit)
        }) && (!declared.iter().any(is_polymorphic) || self.instantiate(declared, given).is_some())
    }

    pub(super) fn choose(&self, mut candidates: Vec<Candidate<'a>>, given: &[Type]) -> Result<Candidate<'a>, Failure> {
        if candidates.iter().any(|candidate| candidate.types[..] == *given) {
            candidates.retain(|candidate| candidate.types[..] == *given);
        }
        candidates.retain(|candidate| self.accepts(&candidate.types, given));
        let given: Types = given.iter().map(|ty| ty.base().clone()).collect();
        let known = |candidate: &Candidate, matches: fn(&Type, &Type) -> bool| {
            candidate
                .types
                .iter()
                .zip(&given)
                .filter(|(declared, given)| **given != Type::UNKNOWN && matches(declared, given))
                .count()
        };
        keep_best(&mut candidates, |candidate| known(candidate, |declared, given| declared == given));
        keep_best(&mut candidates, |candidate| {
            known(candidate, |declared, given| {
                declared == given || declared.is_preferred() && declared.category() == given.category()
            })
        });
        if candidates.len() > 1 {
            prefer_categories(&mut candidates, &given);
        }
        let mut known_types = given.iter().filter(|ty| **ty != Type::UNKNOWN);
        if let Some(only) =
            known_types.next().filter(|first| candidates.len() > 1 && known_types.all(|ty| ty == *first))
        {
            let assumed = vec![only.clone(); given.len()];
            keep_best(&mut candidates, |candidate| self.accepts(&candidate.types, &assumed).into());
        }
        match (candidates.pop(), candidates.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => Err(Failure::Ambiguous),
            (None, _) => Err(Failure::NoMatch),
        }
    }
}

fn keep_best(candidates: &mut Vec<Candidate>, score: impl Fn(&Candidate) -> usize) {
    if candidates.len() > 1 {
        let best = candidates.iter().map(&score).max();
        candidates.retain(|candidate| Some(score(candidate)) == best);
    }
}

/// At each untyped argument, favours strings, or else the one category on offer; and in that, the preferred type.
fn prefer_categories(candidates: &mut Vec<Candidate>, given: &[Type]) {
    let mut wanted = Vec::new();
    for index in (0..given.len()).filter(|index| given[*index] == Type::UNKNOWN) {
        let offered = || candidates.iter().map(|candidate| &candidate.types[index]);
        let first = candidates[0].types[index].category();
        let category = match offered().any(|ty| ty.category() == b'S') {
            true => b'S',
            false if offered().all(|ty| ty.category() == first) => first,
            false => return,
        };
        wanted.push((index, category, offered().any(|ty| ty.category() == category && ty.is_preferred())));
    }
    keep_best(candidates, |candidate| {
        let fits = |&(index, category, preferred): &(usize, u8, bool)| {
            candidate.types[index].category() == category && (candidate.types[index].is_preferred() || !preferred)
        };
        wanted.iter().all(fits).into()
    });
}
