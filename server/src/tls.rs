//! The certificate that the server shows to clients.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Tls {
    pub config: Arc<ServerConfig>,
    /// For SCRAM's channel binding; `None` if the certificate's signature names no hash.
    pub certificate_hash: Option<Vec<u8>>,
}

impl Tls {
    pub fn load(certificate_file: &Path, key_file: &Path) -> anyhow::Result<Tls> {
        let unreadable = || format!("could not read a PEM certificate from {}", certificate_file.display());
        let chain = CertificateDer::pem_file_iter(certificate_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.with_context(unreadable)?;
        let certificate_hash = pgsub_protocol::server_end_point(chain.first().with_context(unreadable)?);
        let key = PrivateKeyDer::from_pem_file(key_file)
            .with_context(|| format!("could not read an unencrypted PEM private key from {}", key_file.display()))?;
        let mut config = ServerConfig::builder_with_provider(pgsub_protocol::crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("--tls-cert and --tls-key cannot be used together")?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        // PostgreSQL's clients never resume a TLS session.
        config.send_tls13_tickets = 0;
        Ok(Tls { config: Arc::new(config), certificate_hash })
    }
}
