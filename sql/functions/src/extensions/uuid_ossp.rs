//! The UUIDs of `uuid-ossp`.

use md5::Md5;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Datum, Value};
use sha1::{Digest, Sha1};

use crate::Registry;
use crate::uuid::{GREGORIAN_MICROSECONDS, with_version};

const EXTENSION: &str = "uuid-ossp";
/// The first of the name spaces of RFC 9562.
const DNS: u128 = 0x6ba7b810_9dad_11d1_80b4_00c04fd430c8;

pub(super) fn register(r: &mut Registry) {
    let spaces = [("dns", 0), ("url", 1), ("oid", 2), ("x500", 4)];
    let constants = spaces.map(|(name, number)| (format!("ns_{name}"), DNS + (number << 96)));
    for (name, value) in constants.into_iter().chain([("nil".to_owned(), 0)]) {
        r.scalar(&format!("uuid_{name}() -> uuid"), move |_, _| Ok(value.to_be_bytes()[..].into()))
            .extension(EXTENSION);
    }
    r.scalar("uuid_generate_v1mc() -> uuid", |_, _| Ok(of_time()))
        .volatile()
        .alias("uuid_generate_v1")
        .extension(EXTENSION);
    r.scalar("uuid_generate_v3(namespace uuid, name text) -> uuid", |_, args| Ok(of_name::<Md5>(3, args)))
        .extension(EXTENSION);
    r.scalar("uuid_generate_v4() -> uuid", |_, _| Ok(with_version(4, rand::random()))).volatile().extension(EXTENSION);
    r.scalar("uuid_generate_v5(namespace uuid, name text) -> uuid", |_, args| Ok(of_name::<Sha1>(5, args)))
        .extension(EXTENSION);
}

fn of_name<D: Digest>(version: u8, args: &[Datum]) -> Value {
    let hash = D::new().chain_update(args[0].bytes()).chain_update(args[1].bytes()).finalize();
    with_version(version, hash.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
}

/// The node is a random multicast address, as the RFC allows where the machine's is not used.
fn of_time() -> Value {
    let ticks = (timestamp::now() + GREGORIAN_MICROSECONDS) as u128 * 10;
    let time = (ticks & 0xFFFF_FFFF) << 32 | (ticks >> 32 & 0xFFFF) << 16 | ticks >> 48;
    with_version(1, time << 64 | u128::from(rand::random::<u64>()) | 1 << 40)
}
