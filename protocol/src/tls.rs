//! TLS with libpq's `sslmode` rules.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection};

use crate::Conninfo;
use crate::certificate::Verifier;

pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no extra tools")]
    Arc::new(ring::default_provider())
}

/// A TLS session for `server_name`, before its handshake.
pub(crate) fn session(conninfo: &Conninfo, server_name: &str) -> io::Result<ClientConnection> {
    let provider = crypto_provider();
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
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match conninfo.file("sslcert", ".postgresql/postgresql.crt").filter(|path| path.exists()) {
        None => builder.with_no_client_auth(),
        Some(certificate) => {
            let path = conninfo.file("sslkey", ".postgresql/postgresql.key").unwrap_or_default();
            let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| unreadable("private key", &path, error))?;
            let key = provider.key_provider.load_private_key(key).map_err(io::Error::other)?;
            // `with_client_auth_cert` would refuse a version 1 certificate.
            let identity = CertifiedKey::new(read_certificates(&certificate)?, key);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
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
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable("certificate", path, error))
}

fn unreadable(what: &str, path: &Path, error: rustls::pki_types::pem::Error) -> io::Error {
    io::Error::other(format!("could not read {what} file \"{}\": {error}", path.display()))
}
