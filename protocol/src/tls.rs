//! TLS with libpq's `sslmode` rules.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::Conninfo;

/// A TLS session for `server_name`, before its handshake.
pub(crate) fn session(conninfo: &Conninfo, server_name: &str) -> io::Result<ClientConnection> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no extra tools")]
    let provider = Arc::new(ring::default_provider());
    let verifier = Verifier {
        trusted: trusted_certificates(conninfo)?,
        check_name: conninfo.get("sslmode") == Some("verify-full"),
        algorithms: provider.signature_verification_algorithms,
    };
    let allowed = conninfo.get("ssl_min_protocol_version").unwrap_or("TLSv1")
        ..=conninfo.get("ssl_max_protocol_version").unwrap_or("TLSv1.3");
    let versions: Vec<_> = [("TLSv1.3", &rustls::version::TLS13), ("TLSv1.2", &rustls::version::TLS12)]
        .into_iter()
        .filter_map(|(name, version)| allowed.contains(&name).then_some(version))
        .collect();
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match conninfo.file("sslcert", ".postgresql/postgresql.crt").filter(|path| path.exists()) {
        None => builder.with_no_client_auth(),
        Some(certificate) => {
            let path = conninfo.file("sslkey", ".postgresql/postgresql.key").unwrap_or_default();
            let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| unreadable("private key", &path, error))?;
            builder.with_client_auth_cert(read_certificates(&certificate)?, key).map_err(io::Error::other)?
        }
    };
    config.enable_sni = conninfo.integer("sslsni") != Some(0);
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    let name = ServerName::try_from(server_name.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
}

/// `None` when the server's certificate need not be checked.
fn trusted_certificates(conninfo: &Conninfo) -> io::Result<Option<Vec<CertificateDer<'static>>>> {
    if conninfo.get("sslrootcert") == Some("system") {
        return Ok(Some(rustls_native_certs::load_native_certs().certs));
    }
    let path = conninfo.file("sslrootcert", ".postgresql/root.crt").unwrap_or_default();
    if path.exists() {
        read_certificates(&path).map(Some)
    } else if conninfo.get("sslmode").is_some_and(|mode| mode.starts_with("verify")) {
        Err(io::Error::other(format!(
            "root certificate file \"{}\" does not exist; provide it, or use sslrootcert=system",
            path.display()
        )))
    } else {
        Ok(None)
    }
}

fn read_certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable("certificate", path, error))
}

fn unreadable(what: &str, path: &Path, error: rustls::pki_types::pem::Error) -> io::Error {
    io::Error::other(format!("could not read {what} file \"{}\": {error}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let all = self.algorithms.all;
            rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, all)?;
            if self.check_name {
                rustls::client::verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The `tls-server-end-point` channel binding: the certificate, hashed as its signature is but with SHA-256 at
/// least. `None` for a signature algorithm that names no hash.
pub(crate) fn server_end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let (fields, _) = der_element(certificate)?;
    let (_, after_body) = der_element(fields)?;
    let (algorithm, _) = der_element(der_element(after_body)?.0)?;
    let rsa = algorithm.strip_prefix(b"\x2a\x86\x48\x86\xf7\x0d\x01\x01");
    let ecdsa = algorithm.strip_prefix(b"\x2a\x86\x48\xce\x3d\x04");
    match (rsa, ecdsa) {
        (Some([4 | 5 | 11]), _) | (_, Some([1] | [3, 2])) => Some(Sha256::digest(certificate).to_vec()),
        (Some([12]), _) | (_, Some([3, 3])) => Some(Sha384::digest(certificate).to_vec()),
        (Some([13]), _) | (_, Some([3, 4])) => Some(Sha512::digest(certificate).to_vec()),
        _ => None,
    }
}

/// The contents of the first DER element, and what follows it.
fn der_element(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[_tag, first], rest) = bytes.split_first_chunk()?;
    if first < 0x80 {
        return rest.split_at_checked(usize::from(first));
    }
    let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
    rest.split_at_checked(digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit)))
}
