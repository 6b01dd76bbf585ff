use pgsub_types::SqlState;

use super::ast::ExprKind;
use super::{DEPTH_MAX, parse_expr, parse_script};

/// The expression with every operator's operands in parentheses.
fn grouped(expr: &super::ast::Expr) -> String {
    let joined = |operands: &[_], word| operands.iter().map(grouped).collect::<Vec<_>>().join(word);
    match &expr.kind {
        ExprKind::Integer(value) => value.to_string(),
        ExprKind::Column(names) => names.join("."),
        ExprKind::Operator { name, left: Some(left), right } => {
            format!("({} {name} {})", grouped(left), grouped(right))
        }
        ExprKind::Operator { name, left: None, right } => format!("({name} {})", grouped(right)),
        ExprKind::Cast(operand, ty) => format!("({}::{})", grouped(operand), ty.name.name),
        ExprKind::And(operands) => format!("({})", joined(operands, " and ")),
        ExprKind::Or(operands) => format!("({})", joined(operands, " or ")),
        ExprKind::Not(operand) => format!("(not {})", grouped(operand)),
        ExprKind::Is { operand, .. } => format!("({} is)", grouped(operand)),
        other => panic!("unexpected {other:?}"),
    }
}

#[test]
fn operators_group_as_in_postgres() {
    for (text, expected) in [
        ("-2 ^ 2", "(-2 ^ 2)"),
        ("-a::int", "(- (a::int4))"),
        ("a ~ b || c", "((a ~ b) || c)"),
        ("a like b || c", "(a ~~ (b || c))"),
        ("a operator(pg_catalog.+) b * c = d", "((a pg_catalog.+ (b * c)) = d)"),
        ("not a = b is null or c and d and e", "((not ((a = b) is)) or (c and d and e))"),
        ("a*-b", "(a * (- b))"),
        ("@ a + b", "(@ (a + b))"),
    ] {
        assert_eq!(grouped(&parse_expr(text).unwrap()), expected);
    }
}

#[test]
fn errors_point_at_the_token() {
    for (text, message, position) in [
        ("select 1 < 2 = true", "syntax error at or near \"=\"", 13),
        ("select a from", "syntax error at end of input", 13),
        ("select 'é' 'x", "unterminated quoted string at or near \"'x\"", 12),
        ("select 12abc", "trailing junk after numeric literal at or near \"12abc\"", 7),
    ] {
        let error = parse_script(text).err().unwrap();
        assert_eq!((error.message.as_str(), error.position), (message, Some(position)));
    }
}

fn with_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn depth_is_bounded_but_width_is_not() {
    with_large_stack(|| {
        let count = 10 * DEPTH_MAX as usize;
        let chains_in_chains = (0..100).fold("1".to_owned(), |inner, _| format!("({inner}{})", "+1".repeat(100)));
        let tall = ["+1".repeat(count), "(".repeat(count), "not ".repeat(count), format!("1{}", "::int".repeat(count))];
        for text in tall.into_iter().chain([chains_in_chains, format!("from t{}", " natural join t".repeat(count))]) {
            assert_eq!(parse_script(&format!("select {text}")).err().unwrap().state, SqlState::STATEMENT_TOO_COMPLEX);
        }
        for tail in [" or a = 1", " union all select 1", ", a + 1"] {
            parse_script(&format!("select a{}", tail.repeat(count))).unwrap();
        }
    });
}

#[test]
fn damaged_statements_never_panic() {
    let statement = "with recursive t(a) as (values (0x1F) union select U&'\\00e9' || E'\\303\\251' from t) select \
        $q$é$q$, x[1:2].f, interval '1' day, count(*) filter (where a between 1 and 2e3) over (order by 1 rows 1 preceding) \
        from (a join \"b\" using (c)), lateral f($1) as (d int[]) /* é */ where json_object('a': 1) is json";
    parse_script(statement).unwrap();
    let cuts: Vec<usize> = statement.char_indices().map(|(at, _)| at).collect();
    for (index, from) in cuts.iter().enumerate() {
        for to in cuts[index..].iter().take(4).chain([&statement.len()]) {
            let damaged = [&statement[..*from], &statement[*to..]].concat();
            if let Some(position) = parse_script(&damaged).err().and_then(|error| error.position) {
                assert!(damaged.is_char_boundary(position), "{damaged}");
            }
        }
    }
}
