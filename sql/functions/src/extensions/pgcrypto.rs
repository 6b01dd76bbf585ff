//! The digests, bcrypt password hashes and random bytes of `pgcrypto`.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose::NO_PAD};
use hmac::{KeyInit, Mac, SimpleHmac};
use md5::Md5;
use pgsub_types::{Datum, Error, Result, Value, bail};
use sha1::Sha1;
use sha2::digest::block_api::BlockSizeUser;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::{Call, Registry};

const EXTENSION: &str = "pgcrypto";
const BCRYPT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
/// A hash cannot be cancelled, and at this cost it takes several seconds.
const COST_MAX: u32 = 16;

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "bytea"] {
        r.scalar(&format!("digest({ty}, text) -> bytea"), |_, args| hash(args[1].text(), args[0].bytes(), None))
            .extension(EXTENSION);
        r.scalar(&format!("hmac({ty}, {ty}, text) -> bytea"), |_, args| {
            hash(args[2].text(), args[0].bytes(), Some(args[1].bytes()))
        })
        .extension(EXTENSION);
    }
    r.scalar("crypt(text, text) -> text", crypt).extension(EXTENSION);
    r.scalar("gen_salt(text) -> text", salt).volatile().extension(EXTENSION);
    r.scalar("gen_salt(text, int4) -> text", salt).volatile().extension(EXTENSION);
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

fn salt(_: &Call, args: &[Datum]) -> Result<Value> {
    if !args[0].text().eq_ignore_ascii_case("bf") {
        return Err(Error::unsupported("a salt for an algorithm other than bf"));
    }
    let cost @ 4..=31 = args.get(1).map(|cost| cost.int()).filter(|cost| *cost != 0).unwrap_or(6) else {
        bail!(INVALID_PARAMETER_VALUE, "gen_salt: Incorrect number of rounds")
    };
    Ok(format!("$2a${cost:02}${}", BCRYPT_BASE64.encode(rand::random::<[u8; 16]>())).into())
}

fn crypt(_: &Call, args: &[Datum]) -> Result<Value> {
    let Some(setting) = args[1].text().strip_prefix("$2a$") else {
        return Err(Error::unsupported("crypt with an algorithm other than bf"));
    };
    let parts = setting.split_once('$').filter(|(cost, _)| cost.len() == 2).and_then(|(cost, rest)| {
        Some((cost.parse().ok()?, <[u8; 16]>::try_from(BCRYPT_BASE64.decode(rest.get(..22)?).ok()?).ok()?))
    });
    let Some((cost @ 4..=31, salt)) = parts else { bail!(INVALID_PARAMETER_VALUE, "invalid salt") };
    if cost > COST_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "the cost of a bcrypt hash can be at most {COST_MAX}");
    }
    let hash = bcrypt::hash_with_salt(args[0].bytes(), cost, salt).map_err(Error::internal)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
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
