//! The server's half of SCRAM-SHA-256 (RFC 5802 and 7677), with channel binding. It does no I/O.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use pgsub_types::{Error, Result, bail, error};
use sha2::{Digest, Sha256};

pub const MECHANISM: &str = "SCRAM-SHA-256";
pub const MECHANISM_WITH_BINDING: &str = "SCRAM-SHA-256-PLUS";

pub struct Verifier {
    iterations: u32,
    /// In base64.
    salt: String,
    stored_key: [u8; 32],
    server_key: [u8; 32],
}

impl Verifier {
    /// Reads PostgreSQL's `SCRAM-SHA-256$iterations:salt$stored key:server key`.
    pub fn parse(text: &str) -> Option<Verifier> {
        let (parameters, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let (iterations, salt) = parameters.split_once(':')?;
        let (stored_key, server_key) = keys.split_once(':')?;
        let key = |text: &str| BASE64.decode(text).ok()?.try_into().ok();
        Some(Verifier {
            iterations: iterations.parse().ok()?,
            salt: salt.to_owned(),
            stored_key: key(stored_key)?,
            server_key: key(server_key)?,
        })
    }

    /// For a role that does not exist or has no password: no password matches, and like a real verifier it shows the
    /// same salt every time.
    pub fn decoy(server_secret: &[u8], role: &str) -> Verifier {
        let salt = BASE64.encode(&hmac(server_secret, role.as_bytes())[..16]);
        Verifier { iterations: 4096, salt, stored_key: rand::random(), server_key: rand::random() }
    }
}

pub struct Exchange {
    verifier: Verifier,
    /// What the client's last message must start with: its channel binding and both nonces.
    expected: String,
    transcript: String,
}

impl Exchange {
    /// Takes the client's first message and gives the answer. `binding` is the hash of our TLS certificate.
    pub fn start(
        verifier: Verifier,
        mechanism: &[u8],
        message: &[u8],
        binding: Option<&[u8]>,
        server_nonce: &str,
    ) -> Result<(Exchange, String)> {
        let binds = mechanism == MECHANISM_WITH_BINDING.as_bytes() && binding.is_some();
        if !binds && mechanism != MECHANISM.as_bytes() {
            bail!(PROTOCOL_VIOLATION, "client selected an invalid SASL authentication mechanism");
        }
        let message = std::str::from_utf8(message).map_err(|_| malformed())?;
        let (flag, bare) = message.split_once(",,").ok_or_else(malformed)?;
        let mut channel = format!("{flag},,").into_bytes();
        match (flag, binding) {
            ("p=tls-server-end-point", Some(binding)) if binds => channel.extend_from_slice(binding),
            ("n", _) | ("y", None) if !binds => {}
            // The client thinks that we cannot bind, so someone has tampered with our offer.
            ("y", Some(_)) => bail!(INVALID_AUTHORIZATION_SPECIFICATION, "SCRAM channel binding negotiation error"),
            _ => return Err(malformed()),
        }
        let mut attributes = bare.split(',');
        attributes.next().filter(|user| user.starts_with("n=")).ok_or_else(malformed)?;
        let client_nonce = attributes.next().and_then(|nonce| nonce.strip_prefix("r=")).ok_or_else(malformed)?;
        let nonce = format!("{client_nonce}{server_nonce}");
        let answer = format!("r={nonce},s={},i={}", verifier.salt, verifier.iterations);
        let expected = format!("c={},r={nonce},", BASE64.encode(channel));
        Ok((Exchange { verifier, expected, transcript: format!("{bare},{answer}") }, answer))
    }

    /// Takes the client's last message. Gives the answer, or `None` if the password is wrong.
    pub fn finish(self, message: &[u8]) -> Result<Option<String>> {
        let message = std::str::from_utf8(message).map_err(|_| malformed())?;
        if !message.starts_with(&self.expected) {
            bail!(PROTOCOL_VIOLATION, "SCRAM channel binding or nonce does not match");
        }
        let (signed, proof) = message.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof: [u8; 32] =
            BASE64.decode(proof).ok().and_then(|proof| proof.try_into().ok()).ok_or_else(malformed)?;
        let transcript = format!("{},{signed}", self.transcript);
        let signature = hmac(&self.verifier.stored_key, transcript.as_bytes());
        let client_key: [u8; 32] = std::array::from_fn(|index| proof[index] ^ signature[index]);
        let pairs = Sha256::digest(client_key).into_iter().zip(self.verifier.stored_key);
        let difference = pairs.fold(0, |difference, (ours, theirs)| difference | (ours ^ theirs));
        let server_signature = hmac(&self.verifier.server_key, transcript.as_bytes());
        Ok((difference == 0).then(|| format!("v={}", BASE64.encode(server_signature))))
    }
}

pub fn random_nonce() -> String {
    BASE64.encode(rand::random::<[u8; 18]>())
}

fn hmac(key: &[u8], data: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(data).finalize().into_bytes().into()
}

fn malformed() -> Error {
    error!(PROTOCOL_VIOLATION, "malformed SCRAM message")
}

#[cfg(test)]
mod tests {
    use postgres_protocol::authentication::sasl::{ChannelBinding, ScramSha256};

    use super::*;

    fn log_in(
        verifier: Verifier,
        password: &str,
        client: ChannelBinding,
        plus: bool,
        ours: Option<&[u8]>,
    ) -> Result<bool> {
        let mut client = ScramSha256::new(password.as_bytes(), client);
        let mechanism = if plus { MECHANISM_WITH_BINDING } else { MECHANISM };
        let (exchange, answer) =
            Exchange::start(verifier, mechanism.as_bytes(), client.message(), ours, &random_nonce())?;
        client.update(answer.as_bytes()).unwrap();
        Ok(exchange.finish(client.message())?.is_some_and(|answer| client.finish(answer.as_bytes()).is_ok()))
    }

    fn pencil() -> Verifier {
        Verifier::parse(&postgres_protocol::password::scram_sha_256(b"pencil")).unwrap()
    }

    #[test]
    fn only_the_right_password_passes() {
        assert_eq!(log_in(pencil(), "pencil", ChannelBinding::unsupported(), false, None), Ok(true));
        assert_eq!(log_in(pencil(), "pen", ChannelBinding::unsupported(), false, None), Ok(false));
        assert_eq!(log_in(Verifier::decoy(b"secret", "x"), "", ChannelBinding::unsupported(), false, None), Ok(false));
    }

    #[test]
    fn a_different_channel_or_a_downgrade_is_refused() {
        let bound = |hash: &[u8]| ChannelBinding::tls_server_end_point(hash.to_vec());
        assert_eq!(log_in(pencil(), "pencil", bound(b"ours"), true, Some(b"ours")), Ok(true));
        assert!(log_in(pencil(), "pencil", bound(b"other"), true, Some(b"ours")).is_err());
        assert!(log_in(pencil(), "pencil", ChannelBinding::unrequested(), false, Some(b"ours")).is_err());
    }
}
