//! Checking a server's certificate as libpq does.
//!
//! rustls follows the web's rules, and so refuses three kinds that PostgreSQL's manual has people make: version 1
//! certificates, an authority's certificate used as the server's own, and a host name only in the subject.

use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::db::{rfc4519, rfc5912};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(crate) struct Verifier {
    /// `None` when the certificate need not be checked.
    pub trusted: Option<Vec<CertificateDer<'static>>>,
    pub check_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn parse(certificate: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        encoded: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(encoded)?;
        if trusted.contains(encoded) || certificate.tbs_certificate.version == Version::V1 {
            self.verify_directly(&certificate, trusted, now)?;
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let (parsed, algorithms) = (ParsedCertificate::try_from(encoded)?, self.algorithms.all);
            rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)?;
        }
        let has_alternative_name = || rustls::client::verify_server_name(&ParsedCertificate::try_from(encoded)?, name);
        if self.check_name && has_alternative_name().is_err() && !has_common_name(&certificate, name) {
            return Err(Error::General(format!("server certificate does not match host name \"{}\"", name.to_str())));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let algorithms = of_scheme.flat_map(|(_, algorithms)| algorithms.iter().copied());
        match is_signed(&parse(certificate)?, algorithms, message, signature.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Requires a certificate that is in date and that a trusted one signed, with none between them.
    fn verify_directly(
        &self,
        certificate: &Certificate,
        trusted: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let body = &certificate.tbs_certificate;
        let now = Duration::from_secs(now.as_secs());
        if now < body.validity.not_before.to_unix_duration() {
            return Err(CertificateError::NotValidYet.into());
        } else if now > body.validity.not_after.to_unix_duration() {
            return Err(CertificateError::Expired.into());
        }
        let signed = body.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let is_named = |algorithm: &&dyn SignatureVerificationAlgorithm| {
            is_same_algorithm(&certificate.signature_algorithm, &algorithm.signature_alg_id())
        };
        let is_issuer = |issuer: Certificate| {
            let algorithms = self.algorithms.all.iter().copied().filter(is_named);
            issuer.tbs_certificate.subject == body.issuer
                && is_signed(&issuer, algorithms, &signed, certificate.signature.raw_bytes())
        };
        match trusted.iter().filter_map(|issuer| parse(issuer).ok()).any(is_issuer) {
            true => Ok(()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }
}

/// rustls names an algorithm by the contents of its DER sequence.
fn is_same_algorithm(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    identifier
        .to_der()
        .is_ok_and(|encoded| AnyRef::from_der(&encoded).is_ok_and(|sequence| sequence.value() == contents))
}

fn is_signed(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    algorithms.any(|algorithm| {
        is_same_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

/// The subject's common name counts only if no alternative name is of the host's kind. `*.` stands for one label.
fn has_common_name(certificate: &Certificate, host: &ServerName<'_>) -> bool {
    let body = &certificate.tbs_certificate;
    let is_of_kind = |name: &GeneralName| {
        matches!(
            (name, host),
            (GeneralName::DnsName(_), ServerName::DnsName(_)) | (GeneralName::IpAddress(_), ServerName::IpAddress(_))
        )
    };
    if !body.get::<SubjectAltName>().is_ok_and(|names| names.is_none_or(|(_, names)| !names.0.iter().any(is_of_kind))) {
        return false;
    }
    let mut attributes = body.subject.0.iter().flat_map(|part| part.0.iter());
    let Some(name) = attributes.find(|attribute| attribute.oid == rfc4519::CN) else { return false };
    let host = host.to_str();
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    [Some(&*host), wildcard.as_deref()]
        .into_iter()
        .flatten()
        .any(|wanted| name.value.value().eq_ignore_ascii_case(wanted.as_bytes()))
}

/// The `tls-server-end-point` channel binding: the certificate, hashed as its signature is but with SHA-256 at
/// least. `None` for a signature algorithm that names no hash.
pub fn server_end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    match parse(certificate).ok()?.signature_algorithm.oid {
        rfc5912::MD_5_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => Some(Sha256::digest(certificate).to_vec()),
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => {
            Some(Sha384::digest(certificate).to_vec())
        }
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => {
            Some(Sha512::digest(certificate).to_vec())
        }
        _ => None,
    }
}
