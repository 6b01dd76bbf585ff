//! The digests and random bytes of `pgcrypto`.

use hmac::{KeyInit, Mac, SimpleHmac};
use md5::Md5;
use pgsub_types::{Error, Result, Value, bail};
use sha1::Sha1;
use sha2::digest::block_api::BlockSizeUser;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::Registry;

const EXTENSION: &str = "pgcrypto";

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "bytea"] {
        r.scalar(&format!("digest({ty}, text) -> bytea"), |_, args| hash(args[1].text(), args[0].bytes(), None))
            .extension(EXTENSION);
        r.scalar(&format!("hmac({ty}, {ty}, text) -> bytea"), |_, args| {
            hash(args[2].text(), args[0].bytes(), Some(args[1].bytes()))
        })
        .extension(EXTENSION);
    }
    r.bytes("gen_random_bytes(int4) -> bytea", |_, args, out| {
        let length @ 1..=1024 = args[0].int() else {
            bail!(EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "Length not in range")
        };
        out.resize(length as usize, 0);
        rand::fill(&mut out[..]);
        Ok(())
    })
    .volatile()
    .extension(EXTENSION);
}

fn hash(algorithm: &str, data: &[u8], key: Option<&[u8]>) -> Result<Value> {
    let with = match algorithm.to_ascii_lowercase().as_str() {
        "md5" => hash_with::<Md5>,
        "sha1" => hash_with::<Sha1>,
        "sha224" => hash_with::<Sha224>,
        "sha256" => hash_with::<Sha256>,
        "sha384" => hash_with::<Sha384>,
        "sha512" => hash_with::<Sha512>,
        _ => return Err(Error::unsupported(format_args!("the hash algorithm \"{algorithm}\""))),
    };
    with(data, key)
}

fn hash_with<D: Digest + BlockSizeUser>(data: &[u8], key: Option<&[u8]>) -> Result<Value> {
    let Some(key) = key else { return Ok(D::digest(data)[..].into()) };
    let keyed = SimpleHmac::<D>::new_from_slice(key).map_err(Error::internal)?;
    Ok(keyed.chain_update(data).finalize().into_bytes()[..].into())
}
