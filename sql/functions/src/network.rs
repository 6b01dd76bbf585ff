//! Functions and operators of `inet`, `cidr`, `macaddr` and `macaddr8`.

use pgsub_types::network::{Inet, widen_mac};
use pgsub_types::{Datum, Result, Value, bail, error};

use crate::CastContext::{Assignment, Implicit};
use crate::{Entry, Registry};

pub(crate) fn register(r: &mut Registry) {
    parts(r);
    operators(r);
    hardware_addresses(r);
}

fn inet(datum: Datum) -> Inet {
    Inet::from_bytes(datum.bytes())
}

fn unary<'r>(r: &'r mut Registry, signature: &str, body: fn(Inet) -> Value) -> Entry<'r> {
    r.scalar(signature, move |_, args| Ok(body(inet(args[0]))))
}

fn parts(r: &mut Registry) {
    r.relabel("cidr", "inet", Implicit);
    unary(r, "cidr(inet) -> cidr", |inet| inet.network().to_value()).cast(Assignment).alias("network");
    for (from, to) in ["inet", "cidr"].into_iter().flat_map(|from| ["text", "varchar", "bpchar"].map(|to| (from, to))) {
        unary(r, &format!("{to}({from}) -> {to}"), |inet| format!("{inet:#}").into()).cast(Assignment);
    }
    unary(r, "host(inet) -> text", |inet| inet.host().to_string().into());
    unary(r, "abbrev(inet) -> text", |inet| inet.to_string().into());
    unary(r, "abbrev(cidr) -> text", |network| abbreviated(network).into());
    unary(r, "family(inet) -> int4", |inet| Value::Int(if inet.width == 32 { 4 } else { 6 }));
    unary(r, "masklen(inet) -> int4", |inet| inet.prefix.into());
    unary(r, "broadcast(inet) -> inet", |inet| inet.broadcast().to_value());
    unary(r, "hostmask(inet) -> inet", |inet| Inet { address: inet.host_mask(), ..inet.host() }.to_value());
    unary(r, "netmask(inet) -> inet", |inet| {
        Inet { address: inet.all_ones() ^ inet.host_mask(), ..inet.host() }.to_value()
    });
    r.scalar("set_masklen(inet, int4) -> inet", |_, args| Ok(with_prefix(args)?.to_value()));
    r.scalar("set_masklen(cidr, int4) -> cidr", |_, args| Ok(with_prefix(args)?.network().to_value()));
    r.scalar("inet_same_family(inet, inet) -> bool", |_, args| Ok((inet(args[0]).width == inet(args[1]).width).into()));
    r.scalar("inet_merge(inet, inet) -> cidr", |_, args| {
        let (left, right) = same_family(args, "cannot merge addresses from different families")?;
        let common = (left.address ^ right.address).leading_zeros() - (128 - left.width);
        Ok(Inet { prefix: common.min(left.prefix).min(right.prefix), ..left }.network().to_value())
    });
}

fn with_prefix(args: &[Datum]) -> Result<Inet> {
    match (inet(args[0]), args[1].int()) {
        (inet, -1) => Ok(inet.host()),
        (inet, prefix) if (0..=inet.width.into()).contains(&prefix) => Ok(Inet { prefix: prefix as u32, ..inet }),
        (_, prefix) => bail!(INVALID_PARAMETER_VALUE, "invalid mask length: {prefix}"),
    }
}

/// Only the groups that the prefix reaches.
fn abbreviated(network: Inet) -> String {
    let (prefix, bytes) = (network.prefix as usize, network.address.to_be_bytes());
    if network.width == 32 {
        let octets: Vec<_> = bytes[12..12 + prefix.div_ceil(8).max(1)].iter().map(u8::to_string).collect();
        return format!("{}/{prefix}", octets.join("."));
    }
    let groups: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&pair| format!("{:x}", u16::from_be_bytes(pair)))
        .take(prefix.div_ceil(16).max(2))
        .collect();
    let zeros_from = |start: usize| groups[start..].iter().take_while(|group| *group == "0").count();
    match (0..groups.len()).rev().max_by_key(|&start| zeros_from(start)).filter(|&start| zeros_from(start) > 0) {
        _ if network.address >> 32 == 0xffff => format!("{network:#}"),
        Some(start) => {
            format!("{}::{}/{prefix}", groups[..start].join(":"), groups[start + zeros_from(start)..].join(":"))
        }
        None => format!("{}/{prefix}", groups.join(":")),
    }
}

fn same_family(args: &[Datum], otherwise: &str) -> Result<(Inet, Inet)> {
    let (left, right) = (inet(args[0]), inet(args[1]));
    if left.width == right.width { Ok((left, right)) } else { bail!(INVALID_PARAMETER_VALUE, "{otherwise}") }
}

fn moved(inet: Inet, distance: i128) -> Result<Value> {
    let address = inet.address.checked_add_signed(distance).filter(|&address| address <= inet.all_ones());
    Ok(Inet { address: address.ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "result is out of range"))?, ..inet }
        .to_value())
}

fn operators(r: &mut Registry) {
    type Test = fn(Inet, Inet) -> bool;
    r.ordered("inet", "inet");
    let tests: [(&str, &str, Test); 5] = [
        ("<<", "sub", |left, right| right.contains(left) && right.prefix < left.prefix),
        ("<<=", "subeq", |left, right| right.contains(left)),
        (">>", "sup", |left, right| left.contains(right) && left.prefix < right.prefix),
        (">>=", "supeq", Inet::contains),
        ("&&", "overlap", |left, right| left.contains(right) || right.contains(left)),
    ];
    for (operator, name, test) in tests {
        r.scalar(&format!("network_{name}(inet, inet) -> bool"), move |_, args| {
            Ok(test(inet(args[0]), inet(args[1])).into())
        })
        .operator(operator);
    }
    unary(r, "inetnot(inet) -> inet", |inet| Inet { address: inet.address ^ inet.all_ones(), ..inet }.to_value())
        .operator("~");
    for (operator, name) in [("&", "and"), ("|", "or")] {
        let mismatch = format!("cannot {} inet values of different sizes", name.to_uppercase());
        r.scalar(&format!("inet{name}(inet, inet) -> inet"), move |_, args| {
            let (left, right) = same_family(args, &mismatch)?;
            let address = if name == "and" { left.address & right.address } else { left.address | right.address };
            Ok(Inet { address, prefix: left.prefix.max(right.prefix), ..left }.to_value())
        })
        .operator(operator);
    }
    r.scalar("inetpl(inet, int8) -> inet", |_, args| moved(inet(args[0]), args[1].int().into())).operator("+");
    r.scalar("int8pl_inet(int8, inet) -> inet", |_, args| moved(inet(args[1]), args[0].int().into())).operator("+");
    r.scalar("inetmi_int8(inet, int8) -> inet", |_, args| moved(inet(args[0]), -i128::from(args[1].int())))
        .operator("-");
    r.scalar("inetmi(inet, inet) -> int8", |_, args| {
        let (left, right) = same_family(args, "cannot subtract inet values of different sizes")?;
        let difference = i64::try_from(left.address.wrapping_sub(right.address).cast_signed());
        difference.map(Value::Int).map_err(|_| error!(NUMERIC_VALUE_OUT_OF_RANGE, "result is out of range"))
    })
    .operator("-");
}

/// A function that makes each byte of its result from that byte's index and the arguments' bytes there.
fn bytewise<'r>(r: &'r mut Registry, signature: &str, byte: fn(usize, u8, u8) -> u8) -> Entry<'r> {
    r.bytes(signature, move |_, args, out| {
        let (left, right) = (args[0].bytes(), args[args.len() - 1].bytes());
        out.extend(left.iter().zip(right).enumerate().map(|(index, (left, right))| byte(index, *left, *right)));
        Ok(())
    })
}

fn hardware_addresses(r: &mut Registry) {
    for ty in ["macaddr", "macaddr8"] {
        r.comparisons(ty, ty);
        bytewise(r, &format!("{ty}_not({ty}) -> {ty}"), |_, byte, _| !byte).operator("~");
        bytewise(r, &format!("{ty}_and({ty}, {ty}) -> {ty}"), |_, left, right| left & right).operator("&");
        bytewise(r, &format!("{ty}_or({ty}, {ty}) -> {ty}"), |_, left, right| left | right).operator("|");
        bytewise(r, &format!("trunc({ty}) -> {ty}"), |index, byte, _| if index < 3 { byte } else { 0 });
    }
    bytewise(r, "macaddr8_set7bit(macaddr8) -> macaddr8", |index, byte, _| if index == 0 { byte | 2 } else { byte });
    r.scalar("macaddr8(macaddr) -> macaddr8", |_, args| {
        let mut wide = Vec::new();
        widen_mac(args[0].bytes(), &mut wide);
        Ok(wide.into())
    })
    .cast(Implicit);
    r.scalar("macaddr(macaddr8) -> macaddr", |_, args| match *args[0].bytes() {
        [a, b, c, 0xff, 0xfe, d, e, f] => Ok([a, b, c, d, e, f].as_slice().into()),
        _ => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "macaddr8 data out of range to convert to macaddr"),
    })
    .cast(Implicit);
}
