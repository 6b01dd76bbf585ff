//! Functions, aggregates, operators and languages.

use std::sync::LazyLock;

use pgsub_catalog::{AccessoryKind, Object, ParameterMode, Routine, RoutineKind, Volatility, oids};
use pgsub_functions::{AggregateKind, Body, Function};
use pgsub_types::{Oid, Result, Type, Value, oid};

use super::types::io_function;
use super::{catalog, objects};
use crate::Context;
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

const INTERNAL: Oid = 12;
pub(super) const PLPGSQL: Oid = 13060;
const LANGUAGES: [(Oid, &str); 4] = [(INTERNAL, "internal"), (13, "c"), (14, "sql"), (PLPGSQL, "plpgsql")];
const FIRST_SUPPORT_OID: Oid = 1000;

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_proc",
        classes::PROC,
        "oid oid, proname name, pronamespace oid, proowner oid, prolang oid, procost float4, prorows float4, \
         provariadic oid, prosupport regproc = -, prokind char, prosecdef bool, proleakproof bool, proisstrict bool, \
         proretset bool, provolatile char, proparallel char, pronargs int2, pronargdefaults int2, prorettype oid, \
         proargtypes oidvector, proallargtypes _oid, proargmodes _char, proargnames _text, \
         proargdefaults pg_node_tree, protrftypes _oid = null, prosrc text, probin text = null, \
         prosqlbody pg_node_tree, proconfig _text, proacl _aclitem",
        procedures,
    ),
    catalog(
        "pg_aggregate",
        2600,
        "aggfnoid regproc, aggkind char, aggnumdirectargs int2, aggtransfn regproc, aggfinalfn regproc, \
         aggcombinefn regproc = -, aggserialfn regproc = -, aggdeserialfn regproc = -, aggmtransfn regproc = -, \
         aggminvtransfn regproc = -, aggmfinalfn regproc = -, aggfinalextra bool = f, aggmfinalextra bool = f, \
         aggfinalmodify char = r, aggmfinalmodify char = r, aggsortop oid = 0, aggtranstype oid, \
         aggtransspace int4 = 0, aggmtranstype oid = 0, aggmtransspace int4 = 0, agginitval text, \
         aggminitval text = null",
        aggregates,
    ),
    catalog(
        "pg_operator",
        2617,
        "oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char, oprcanmerge bool, \
         oprcanhash bool, oprleft oid, oprright oid, oprresult oid, oprcom oid = 0, oprnegate oid = 0, \
         oprcode regproc, oprrest regproc = -, oprjoin regproc = -",
        operators,
    ),
    catalog(
        "pg_language",
        classes::LANGUAGE,
        "oid oid, lanname name, lanowner oid = 10, lanispl bool, lanpltrusted bool, lanplcallfoid oid, \
         laninline oid = 0, lanvalidator oid = 0, lanacl _aclitem = null",
        |_, rows| {
            for (oid, name) in LANGUAGES {
                row!(
                    rows,
                    [
                        oid,
                        name,
                        oid == PLPGSQL,
                        name.ends_with("sql"),
                        support_function(&format!("{name}_call_handler"))
                    ]
                );
            }
            Ok(())
        },
    ),
];

/// The functions that other catalogs name but that SQL cannot call here, in order.
static SUPPORT_FUNCTIONS: LazyLock<Vec<Routine>> = LazyLock::new(|| {
    let user_types = [Type::new_enum(0, 0, ""), Type::new_domain(0, 0, "", Type::TEXT, -1)];
    let types = Type::BUILTINS.iter().chain(&user_types);
    let io = types.flat_map(|ty| ["in", "out", "recv", "send"].map(|direction| io_function(ty, direction)));
    let handlers = ["heap_tableam_", "plpgsql_call_", "array_subscript_", "bt", "hash", "gist", "gin", "spg", "brin"];
    let mut names: Vec<String> = io.chain(handlers.map(|stem| format!("{stem}handler"))).collect();
    names.sort_unstable();
    names.dedup();
    let routine = |(oid, name): (Oid, String)| Routine { return_type: oid::INTERNAL, ..built_in(oid, &name) };
    (FIRST_SUPPORT_OID..).zip(names).map(routine).collect()
});

/// 0 if there is none of that name.
pub fn support_function(name: &str) -> Oid {
    let place = SUPPORT_FUNCTIONS.binary_search_by(|routine| routine.name.as_str().cmp(name));
    place.map_or(0, |place| SUPPORT_FUNCTIONS[place].oid)
}

/// A function of the registry or, failing that, a support function.
pub(super) fn function_named(context: &Context, name: &str) -> Oid {
    context.engine().registry().functions(name).first().map_or_else(|| support_function(name), |function| function.oid)
}

fn built_in(oid: Oid, name: &str) -> Routine {
    Routine {
        oid,
        schema: oids::PG_CATALOG,
        name: name.into(),
        owner: oids::SUPERUSER,
        language: "internal".into(),
        body: pgsub_catalog::Sql::new(name),
        cost: Some(1.0),
        ..Routine::default()
    }
}

/// A function of the registry, described as users' are.
fn as_routine(context: &Context, function: &Function) -> Routine {
    let parameter = |name: &str, mode, ty: &Type| pgsub_catalog::Parameter {
        name: name.into(),
        mode,
        type_oid: ty.oid(),
        default: None,
    };
    let inputs = function.arg_names.iter().zip(&function.arg_types);
    let mut parameters: Vec<_> = inputs.map(|(name, ty)| parameter(name, ParameterMode::In, ty)).collect();
    for (parameter, default) in parameters.iter_mut().rev().zip(function.defaults.iter().rev()) {
        parameter.default = Some(pgsub_catalog::Sql::new(*default));
    }
    if let Some(last) = parameters.last_mut().filter(|_| function.variadic) {
        last.mode = ParameterMode::Variadic;
    }
    parameters.extend(function.columns.iter().map(|(name, ty)| parameter(name, ParameterMode::Out, ty)));
    Routine {
        schema: context.catalog().schema_named(oids::SHARED, function.schema).map_or(oids::PG_CATALOG, |it| it.oid),
        kind: function.as_aggregate().map_or(RoutineKind::Function, |_| RoutineKind::Aggregate(Default::default())),
        parameters,
        return_type: function.result_type.oid(),
        returns_set: function.returns_set(),
        volatility: [Volatility::Immutable, Volatility::Stable, Volatility::Volatile][function.volatility as usize],
        strict: function.strict,
        parallel: Some(if function.parallel_safe { 's' } else { 'r' }),
        ..built_in(function.oid, function.name)
    }
}

fn alias_as_routine(context: &Context, (oid, name, function): (Oid, &str, &Function)) -> Routine {
    Routine { oid, name: name.into(), ..as_routine(context, function) }
}

/// Any function that `pg_proc` lists.
pub fn find(context: &Context, oid: Oid) -> Option<std::sync::Arc<Routine>> {
    let support = || SUPPORT_FUNCTIONS.get(oid.checked_sub(FIRST_SUPPORT_OID)? as usize).cloned();
    let registered = context.engine().registry().function_by_oid(oid).map(|function| as_routine(context, function));
    let alias = || context.engine().registry().aliases().find(|alias| alias.0 == oid);
    registered
        .or_else(support)
        .or_else(|| alias().map(|alias| alias_as_routine(context, alias)))
        .map(Into::into)
        .or_else(|| context.catalog().routine(oid).filter(|it| it.database == context.database()).cloned())
}

fn procedures(context: &Context, rows: &mut Rows) -> Result<()> {
    if let Some((_, oids)) = rows.wanted_keys() {
        return oids
            .into_iter()
            .filter_map(|oid| find(context, oid))
            .try_for_each(|routine| procedure(context, rows, &routine));
    }
    let registry = context.engine().registry();
    let may_want = |name: &str| rows.wanted("proname").is_none_or(|names| names.contains(&name.into()));
    let listed =
        |function: &&&Function| may_want(function.name) && registry.functions(function.name).contains(function);
    let functions = registry.all_functions().iter().filter(listed).map(|function| as_routine(context, function));
    let aliases = registry.aliases().filter(|alias| may_want(alias.1)).map(|alias| alias_as_routine(context, alias));
    for routine in Vec::from_iter(functions.chain(aliases)) {
        procedure(context, rows, &routine)?;
    }
    let mut support = SUPPORT_FUNCTIONS.iter().filter(|routine| registry.functions(&routine.name).is_empty());
    support.try_for_each(|routine| procedure(context, rows, routine))?;
    user_routines(context, rows).try_for_each(|routine| procedure(context, rows, routine))
}

pub(super) fn user_routines<'c>(context: &'c Context, rows: &Rows) -> impl Iterator<Item = &'c Routine> + use<'c> {
    objects(context, rows).into_iter().filter_map(|object| match object {
        Object::Routine(routine) => Some(&**routine),
        _ => None,
    })
}

fn procedure(context: &Context, rows: &mut Rows, it: &Routine) -> Result<()> {
    let has_modes = it.parameters.iter().any(|parameter| parameter.mode != ParameterMode::In);
    let variadic = || it.parameters.iter().find(|parameter| parameter.mode == ParameterMode::Variadic);
    let defaults = || it.parameters.iter().filter(|parameter| parameter.default.is_some()).count();
    let is_window = || {
        context
            .engine()
            .registry()
            .function_by_oid(it.oid)
            .is_some_and(|function| matches!(function.body, Body::Window))
    };
    row!(
        rows,
        [
            it.oid,
            &it.name,
            it.schema,
            it.owner,
            LANGUAGES.iter().find(|(_, name)| *name == it.language).map_or(INTERNAL, |(oid, _)| *oid),
            it.cost.unwrap_or(if matches!(it.kind, RoutineKind::Aggregate(_)) { 1.0 } else { 100.0 }),
            it.rows.unwrap_or(if it.returns_set { 1000.0 } else { 0.0 }),
            variadic()
                .and_then(|parameter| context.catalog().type_by_oid(parameter.type_oid))
                .map_or(0, |ty| ty.element().unwrap_or(&ty).oid()),
            match it.kind {
                RoutineKind::Function if is_window() => 'w',
                RoutineKind::Function => 'f',
                RoutineKind::Procedure => 'p',
                RoutineKind::Aggregate(_) => 'a',
            },
            it.security_definer,
            it.leakproof,
            it.strict,
            it.returns_set,
            b"isv"[it.volatility as usize],
            it.parallel.unwrap_or('u'),
            it.inputs().count(),
            defaults(),
            it.return_type,
            values::vector(it.input_types()),
            has_modes.then(|| values::integers(it.parameters.iter().map(|parameter| parameter.type_oid))),
            has_modes
                .then(|| values::integers(it.parameters.iter().map(|parameter| b"iobvt"[parameter.mode as usize]))),
            match it.parameters.iter().all(|parameter| parameter.name.is_empty()) {
                true => Value::Null,
                false => values::texts(it.parameters.iter().map(|parameter| &parameter.name)),
            },
            (defaults() > 0).then(|| Node::ParameterDefaults.of(it.oid)),
            match it.kind {
                RoutineKind::Aggregate(_) => "aggregate_dummy",
                _ if it.standard_body => "",
                _ => &it.body.text,
            },
            it.standard_body.then(|| Node::Body.of(it.oid)),
            values::assignments(&it.settings),
            values::optional_acl(context.catalog(), &it.acl),
        ]
    );
    Ok(())
}

fn aggregates(context: &Context, rows: &mut Rows) -> Result<()> {
    let registry = context.engine().registry();
    let aliases = registry.aliases().map(|(oid, _, function)| (oid, function));
    for (function_oid, function) in registry.all_functions().iter().map(|it| (it.oid, *it)).chain(aliases) {
        let (kind, direct) = match function.as_aggregate().map(|aggregate| aggregate.kind) {
            None => continue,
            Some(AggregateKind::Plain) => ('n', 0),
            Some(AggregateKind::OrderedSet { direct_args }) => ('o', direct_args),
            Some(AggregateKind::Hypothetical) => ('h', 1),
        };
        row!(rows, [function_oid, kind, direct, 0, 0, oid::INTERNAL, Value::Null]);
    }
    for routine in user_routines(context, rows) {
        let RoutineKind::Aggregate(it) = &routine.kind else { continue };
        row!(
            rows,
            [routine.oid, 'n', 0, it.transition, it.finish.unwrap_or(0), it.state_type, it.initial_state.as_ref()]
        );
    }
    Ok(())
}

fn operators(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in context.engine().registry().all_operators() {
        let is_equality = it.function.comparison == Some(pgsub_functions::Comparison::Eq);
        row!(
            rows,
            [
                it.oid,
                it.name,
                oids::PG_CATALOG,
                oids::SUPERUSER,
                if it.left.is_some() { 'b' } else { 'l' },
                is_equality,
                is_equality,
                it.left.as_ref().map_or(0, Type::oid),
                it.right.oid(),
                it.function.result_type.oid(),
                it.function.oid,
            ]
        );
    }
    for it in context
        .catalog()
        .accessories()
        .filter(|it| it.database == context.database() && it.kind == AccessoryKind::Operator)
    {
        let (left, right) = if let [left, right] = it.types[..] { (left, right) } else { (0, it.types[0]) };
        let result = it.function.and_then(|function| find(context, function)).map(|function| function.return_type);
        row!(
            rows,
            [
                it.oid,
                &it.name,
                it.schema,
                it.owner,
                if left == 0 { 'l' } else { 'b' },
                false,
                false,
                left,
                right,
                result,
                it.function
            ]
        );
    }
    Ok(())
}
