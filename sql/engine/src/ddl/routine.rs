//! CREATE and ALTER FUNCTION and PROCEDURE.

use std::sync::Arc;

use pgsub_catalog::{AclKind, Object, Parameter, ParameterMode, Routine, RoutineKind, Sql};
use pgsub_planner::bind::{Clause, Expected, RowScope, is_determined};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{
    CreateRoutine, ObjectName, ParameterDefinition, RoutineOption, SettingChange, split_member,
};
use pgsub_storage::LockMode;
use pgsub_types::{NO_TYPMOD, Oid, Result, Type, bail, error, oid};

use super::Editor;
use super::resolve::column_of;
use super::stored_text::render;
use crate::routine::check_body;

const ARGUMENTS_MAX: usize = 100;
const TRANSACTION_MODES: [&str; 3] = ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];

impl Editor {
    pub(super) fn parameter_type(&self, parameter: &ParameterDefinition) -> Result<Type> {
        if !parameter.of_column {
            if let Some(shell) = self.bind(|binder| Ok(binder.shell_type(&parameter.ty)))? {
                return Ok(shell);
            }
            return Ok(self.type_named(&parameter.ty)?.0);
        }
        let name = &parameter.ty.name;
        let Some((table, column)) = split_member(name.clone()) else {
            bail!(SYNTAX_ERROR, "improper %TYPE reference (too few dotted names): {name}");
        };
        let ty = column_of(&*self.use_relation(&table, LockMode::AccessShare)?, &column)?.ty.clone();
        self.notice(format_args!("type reference {name}%TYPE converted to {ty}"));
        Ok(ty)
    }

    pub(super) fn new_routine(
        &self,
        name: &QualifiedName,
        kind: RoutineKind,
        parameters: &[ParameterDefinition],
    ) -> Result<Routine> {
        let schema = self.creation_schema(name)?;
        let mut routine = Routine {
            oid: self.new_oid(),
            database: self.database(),
            schema,
            name: name.name.clone(),
            owner: self.user(),
            kind,
            mirrored_by: self.mirroring,
            acl: self.initial_acl(AclKind::Routine, schema),
            ..Routine::default()
        };
        for parameter in parameters {
            let parameter = self.parameter(&routine, parameter)?;
            routine.parameters.push(parameter);
        }
        if routine.inputs().count() > ARGUMENTS_MAX {
            bail!(TOO_MANY_ARGUMENTS, "functions cannot have more than {ARGUMENTS_MAX} arguments");
        }
        Ok(routine)
    }

    /// The next parameter of `routine`.
    fn parameter(&self, routine: &Routine, definition: &ParameterDefinition) -> Result<Parameter> {
        let (ParameterDefinition { name, mode, .. }, ty) = (definition, self.parameter_type(definition)?);
        let clashes = |other: &Parameter| {
            (mode.is_input() && other.mode.is_input()) || (mode.is_output() && other.mode.is_output())
        };
        if !name.is_empty() && routine.parameters.iter().any(|other| other.name == *name && clashes(other)) {
            bail!(INVALID_FUNCTION_DEFINITION, "parameter name \"{name}\" used more than once");
        } else if mode.is_input() && routine.inputs().any(|other| other.mode == ParameterMode::Variadic) {
            bail!(INVALID_FUNCTION_DEFINITION, "VARIADIC parameter must be the last input parameter");
        } else if *mode == ParameterMode::Variadic && ty.element().is_none() && ty.category() != b'P' {
            bail!(INVALID_FUNCTION_DEFINITION, "VARIADIC parameter must be an array");
        } else if !mode.is_input() && definition.default.is_some() {
            bail!(INVALID_FUNCTION_DEFINITION, "only input parameters can have default values");
        } else if mode.is_input()
            && definition.default.is_none()
            && routine.inputs().any(|other| other.default.is_some())
        {
            bail!(
                INVALID_FUNCTION_DEFINITION,
                "input parameters after one with a default value must also have defaults"
            );
        }
        if routine.kind == RoutineKind::Procedure
            && !mode.is_input()
            && routine.inputs().any(|other| other.default.is_some())
        {
            bail!(INVALID_FUNCTION_DEFINITION, "procedure OUT parameters cannot appear after one with a default value");
        }
        let expected = if ty.category() == b'P' { Expected::Any } else { Expected::Column(name, &ty, NO_TYPMOD) };
        let store = |default| self.store_expr(default, RowScope::None, Clause::Default, expected).map(|(sql, _)| sql);
        let default = definition.default.as_ref().map(store).transpose()?;
        Ok(Parameter { name: name.clone(), mode: *mode, type_oid: ty.oid(), default })
    }

    pub(super) fn create_routine(&self, create: &CreateRoutine) -> Result<()> {
        let kind = if create.procedure { RoutineKind::Procedure } else { RoutineKind::Function };
        let mut routine = self.new_routine(&create.name, kind, &create.parameters)?;
        let outputs: Vec<Oid> = routine.outputs().map(|output| output.type_oid).collect();
        let implied = match outputs[..] {
            [] => create.procedure.then_some(oid::VOID),
            [only] if !create.procedure => Some(only),
            _ => Some(oid::RECORD),
        };
        let declared = create.returns.as_ref().map(|returns| self.parameter_type(returns)).transpose()?;
        routine.returns_set = create.returns_set;
        routine.return_type = match (declared.map(|ty| ty.oid()), implied) {
            (Some(declared), Some(implied)) if declared != implied => {
                let implied = self.type_name(implied);
                bail!(INVALID_FUNCTION_DEFINITION, "function result type must be {implied} because of OUT parameters")
            }
            (Some(ty), _) | (_, Some(ty)) => ty,
            (None, None) => bail!(INVALID_FUNCTION_DEFINITION, "function result type must be specified"),
        };
        match create
            .options
            .iter()
            .filter(|it| matches!(it, RoutineOption::Body(_) | RoutineOption::StandardBody(_)))
            .count()
        {
            0 => bail!(INVALID_FUNCTION_DEFINITION, "no function body specified"),
            1 => self.set_routine_options(&mut routine, &create.options)?,
            _ => bail!(INVALID_FUNCTION_DEFINITION, "duplicate function body specified"),
        }
        match routine.language.as_str() {
            "" if routine.standard_body => routine.language = "sql".into(),
            "" => bail!(INVALID_FUNCTION_DEFINITION, "no language specified"),
            "sql" => {}
            _ if routine.standard_body => {
                bail!(INVALID_FUNCTION_DEFINITION, "inline SQL function body only valid for language SQL")
            }
            "plpgsql" => {}
            "internal" if !create.procedure && self.mirroring.is_none() => {
                self.check_internal(&routine)?;
                return self.save_routine(routine, create.or_replace).map(drop);
            }
            language @ ("c" | "internal") => {
                bail!(FEATURE_NOT_SUPPORTED, "functions in language {language} are not supported")
            }
            language => bail!(UNDEFINED_OBJECT, "language \"{language}\" does not exist"),
        }
        self.check_signature(&routine)?;
        let oid = self.save_routine(routine, create.or_replace)?;
        self.check_saved(oid)
    }

    fn check_signature(&self, routine: &Routine) -> Result<()> {
        let is_sql = routine.language == "sql";
        let pseudo = |oid| Type::builtin(oid).filter(|ty| ty.category() == b'P');
        let is_polymorphic = |ty: &Type| ty.to_string().starts_with("any");
        let inputs = || routine.inputs().filter_map(|input| pseudo(input.type_oid));
        let mut outputs =
            routine.outputs().map(|output| output.type_oid).chain([routine.return_type]).filter_map(pseudo);
        let is_allowed = |ty: &Type| is_polymorphic(ty) || !is_sql && ty.element().unwrap_or(ty).oid() == oid::RECORD;
        if !outputs.all(|ty| is_determined(&ty, &Vec::from_iter(inputs()))) {
            bail!(INVALID_FUNCTION_DEFINITION, "cannot determine result data type");
        }
        let is_usual = |ty: &Type| is_polymorphic(ty) || matches!(ty.name(), "record" | "_record" | "void" | "trigger");
        match pseudo(routine.return_type).filter(|ty| !is_usual(ty)) {
            Some(ty) if ty.name() == "internal" => {
                bail!(INVALID_FUNCTION_DEFINITION, "unsafe use of pseudo-type \"{ty}\"")
            }
            Some(ty) if is_sql => bail!(INVALID_FUNCTION_DEFINITION, "SQL functions cannot return type {ty}"),
            Some(ty) if ty.name() != "event_trigger" => {
                bail!(FEATURE_NOT_SUPPORTED, "PL/pgSQL functions cannot return type {ty}")
            }
            _ => {}
        }
        match (inputs().find(|ty| !is_allowed(ty)), routine.return_type == oid::TRIGGER) {
            (Some(ty), _) if is_sql => {
                bail!(INVALID_FUNCTION_DEFINITION, "SQL functions cannot have arguments of type {ty}")
            }
            (Some(ty), _) => bail!(FEATURE_NOT_SUPPORTED, "PL/pgSQL functions cannot accept type {ty}"),
            (_, true) if is_sql => bail!(INVALID_FUNCTION_DEFINITION, "SQL functions cannot return type trigger"),
            (_, true) if !routine.parameters.is_empty() => {
                bail!(INVALID_FUNCTION_DEFINITION, "trigger functions cannot have declared arguments")
            }
            _ => Ok(()),
        }
    }

    /// A standard body is stored as a view's query is, so it means the same under any search path.
    fn check_saved(&self, oid: Oid) -> Result<()> {
        let context = self.context()?;
        let is_checked = |routine: &&Arc<Routine>| {
            self.mirroring.is_none() && (routine.standard_body || context.settings().is_on("check_function_bodies"))
        };
        let Some(routine) = context.catalog().routine(oid).filter(is_checked) else { return Ok(()) };
        let statements = check_body(&context, routine)?;
        if !routine.standard_body || statements.is_empty() {
            return Ok(());
        }
        let mut body = Sql::default();
        for (text, references) in statements {
            let statement = render(&text, 0, references, context.catalog(), None)?;
            body.text += &format!(" {};\n", statement.text);
            body.uses.extend(statement.uses.into_iter().filter(|used| used.object() != oid));
        }
        body.text = match routine.body.text.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("return")) {
            true => format!("RETURN {}", body.text.trim_start_matches(" SELECT ").trim_end_matches(";\n")),
            false => format!("BEGIN ATOMIC\n{}END", body.text),
        };
        self.put(Routine { body, ..Routine::clone(routine) })
    }

    fn set_routine_options(&self, routine: &mut Routine, options: &[RoutineOption]) -> Result<()> {
        use RoutineOption as O;
        for option in options {
            match option {
                O::Language(language) => routine.language = language.clone(),
                O::Body(body) => routine.body = Sql::new(body),
                O::StandardBody(body) => (routine.body, routine.standard_body) = (Sql::new(body), true),
                O::SecurityDefiner(is_on) => routine.security_definer = *is_on,
                O::Setting(SettingChange::Set { name, .. }) if TRANSACTION_MODES.contains(&name.as_str()) => {
                    bail!(FEATURE_NOT_SUPPORTED, "parameter \"{name}\" cannot be set locally in functions")
                }
                O::Setting(change) => self.change_settings(&mut routine.settings, change)?,
                _ if routine.kind == RoutineKind::Procedure => {
                    bail!(INVALID_FUNCTION_DEFINITION, "invalid attribute in procedure definition")
                }
                O::Volatility(volatility) => routine.volatility = *volatility,
                O::Strict(is_on) => routine.strict = *is_on,
                O::Leakproof(true) if !self.is_superuser() => {
                    bail!(INSUFFICIENT_PRIVILEGE, "only superuser can define a leakproof function")
                }
                O::Leakproof(is_on) => routine.leakproof = *is_on,
                O::Parallel(letter) => routine.parallel = Some(*letter),
                O::Cost(cost) => routine.cost = Some(*cost),
                O::Rows(_) if !routine.returns_set => {
                    bail!(INVALID_PARAMETER_VALUE, "ROWS is not applicable when function does not return a set")
                }
                O::Rows(rows) => routine.rows = Some(*rows),
            }
        }
        Ok(())
    }

    pub(super) fn save_routine(&self, mut routine: Routine, or_replace: bool) -> Result<Oid> {
        let catalog = self.catalog();
        let namesakes = catalog.routines_named(routine.database, routine.schema, &routine.name);
        if let Some(old) = namesakes.into_iter().find(|old| or_replace && old.input_types() == routine.input_types()) {
            self.require_owner(&Object::Routine(old.clone()))?;
            self.lock(old.oid, LockMode::Exclusive)?;
            self.check_replaceable(old, &routine)?;
            (routine.oid, routine.owner, routine.acl, routine.comment) =
                (old.oid, old.owner, old.acl.clone(), old.comment.clone());
        }
        let oid = routine.oid;
        self.put(routine).map(|()| oid)
    }

    /// Whatever calls the old routine must be able to call the new one.
    fn check_replaceable(&self, old: &Routine, new: &Routine) -> Result<()> {
        if std::mem::discriminant(&old.kind) != std::mem::discriminant(&new.kind) {
            bail!(WRONG_OBJECT_TYPE, "cannot change routine kind");
        }
        let outputs = |it: &Routine| it.outputs().map(|it| (it.name.clone(), it.type_oid)).collect::<Vec<_>>();
        let defaults = |it: &Routine| it.inputs().filter(|it| it.default.is_some()).count();
        let renamed = old.inputs().zip(new.inputs()).find(|(old, new)| !old.name.is_empty() && old.name != new.name);
        let problem = if (old.return_type, old.returns_set) != (new.return_type, new.returns_set)
            || (old.return_type == oid::RECORD && outputs(old) != outputs(new))
        {
            "cannot change return type of existing function".into()
        } else if let Some((parameter, _)) = renamed {
            format!("cannot change name of input parameter \"{}\"", parameter.name)
        } else if defaults(new) < defaults(old) {
            "cannot remove parameter defaults from existing function".into()
        } else {
            return Ok(());
        };
        let signature = pgsub_catalog::Names { catalog: &self.catalog(), path: &self.path() }.signature(old);
        Err(error!(INVALID_FUNCTION_DEFINITION, "{problem}")
            .with_hint(format!("Use DROP {} {signature} first.", old.noun().to_uppercase())))
    }

    pub(super) fn alter_routine(&self, name: &ObjectName, options: &[RoutineOption]) -> Result<()> {
        if options.iter().any(|option| matches!(option, RoutineOption::Language(_) | RoutineOption::Body(_))) {
            bail!(SYNTAX_ERROR, "the language and the body can be changed only by CREATE OR REPLACE");
        }
        self.change_object(self.open(name, LockMode::Exclusive)?.oid(), |object| match object {
            Object::Routine(routine) => self.set_routine_options(Arc::make_mut(routine), options),
            _ => Ok(()),
        })
    }

    pub(super) fn types_of(&self, oids: &[Oid]) -> Vec<Type> {
        let catalog = self.catalog();
        oids.iter().map(|oid| catalog.type_by_oid(*oid).unwrap_or(Type::UNKNOWN)).collect()
    }

    /// The OID and the result type of the user's or the built-in function that takes these arguments.
    pub(super) fn support_function(&self, name: &QualifiedName, arguments: &[Oid]) -> Result<(Oid, Oid)> {
        let catalog = self.catalog();
        let own = self.path().routines(&catalog, name.schema.as_deref(), &name.name)?;
        let own = own.into_iter().map(|routine| (routine.input_types(), routine.oid, routine.return_type));
        let built_in = self.statement.engine().registry().functions(&name.name).iter();
        let built_in = built_in.map(|it| (it.arg_types.iter().map(Type::oid).collect(), it.oid, it.result_type.oid()));
        let given = self.types_of(arguments);
        let fittest = self.bind(|binder| {
            let fitting = own.chain(built_in).filter_map(|(types, oid, result)| {
                let result = binder.result_for(&self.types_of(&types), &self.types_of(&[result])[0], &given)?;
                Some((types != arguments, oid, result.oid()))
            });
            Ok(fitting.min_by_key(|(is_inexact, ..)| *is_inexact))
        })?;
        let (_, oid, result) = fittest.ok_or_else(|| {
            let types: Vec<String> = arguments.iter().map(|&oid| self.type_name(oid)).collect();
            error!(UNDEFINED_FUNCTION, "function {name}({}) does not exist", types.join(", "))
        })?;
        if catalog.routine(oid).is_some_and(|own| !catalog.can_execute(self.user(), own)) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for function {}", name.name);
        }
        if let Some(function) = self.statement.engine().registry().function_by_oid(oid) {
            crate::function_oids::note_use(&mut self.statement.transaction().storage(), function);
        }
        Ok((oid, result))
    }
}
