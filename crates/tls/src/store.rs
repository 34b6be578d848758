//! The certificates and the key in a store of any format.

use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::{StoreError, jks};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Passwords {
    pub(crate) store: Option<String>,
    /// Only JKS can have another one for the key.
    pub(crate) key: Option<String>,
}

impl Passwords {
    pub(crate) fn shared(password: Option<String>) -> Self {
        Self { store: password, key: None }
    }

    fn for_store(&self) -> &str {
        self.store.as_deref().unwrap_or_default()
    }
}

enum Format {
    Jks,
    Pkcs12,
    Pem,
}

impl Format {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            _ if bytes.starts_with(jks::MAGIC) => Self::Jks,
            // A long DER sequence, which no text starts with.
            [0x30, 0x80..=0x84, ..] => Self::Pkcs12,
            _ => Self::Pem,
        }
    }
}

/// As in Java, a key's own certificate is trusted too, and the rest of its chain is not.
pub(crate) fn trusted(bytes: &[u8], passwords: &Passwords) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let certificates: Vec<_> = match Format::of(bytes) {
        Format::Jks => {
            let entries = jks::entries(bytes, passwords.store.as_deref())?;
            entries.into_iter().filter_map(|entry| entry.chain.into_iter().next()).collect()
        }
        Format::Pkcs12 => {
            let Pkcs12Archive { keys, certs, .. } = Pkcs12Archive::from_pkcs12(bytes, passwords.for_store())?;
            // OpenSSL does not mark certificates as trusted, but a store without keys has no other use.
            let trusted = certs.iter().filter(|bag| bag.trusted || bag.local_key_id.is_some() || keys.is_empty());
            trusted.map(|bag| bag.cert.as_der().to_vec().into()).collect()
        }
        Format::Pem => pem_certificates(bytes)?,
    };
    if certificates.is_empty() { Err(StoreError::NoCertificate) } else { Ok(certificates) }
}

/// The first key, with its chain.
pub(crate) fn identity(bytes: &[u8], passwords: &Passwords) -> Result<CertifiedKey, StoreError> {
    let (key, chain) = match Format::of(bytes) {
        Format::Jks => {
            let mut entries = jks::entries(bytes, passwords.store.as_deref())?.into_iter();
            let (key, chain) = entries.find_map(|it| Some((it.sealed_key?, it.chain))).ok_or(StoreError::NoKey)?;
            (jks::unseal(key, passwords.key.as_deref().unwrap_or(passwords.for_store()))?, chain)
        }
        Format::Pkcs12 => {
            let store = KeyStore::from_pkcs12(bytes, passwords.for_store(), Pkcs12ImportPolicy::Strict)?;
            let (_, entry) = store.private_key_chain().ok_or(StoreError::NoKey)?;
            let chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into());
            (PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()), chain.collect())
        }
        Format::Pem => {
            let chain = pem_certificates(bytes)?;
            let key = PrivateKeyDer::from_pem_slice(bytes).map_err(|error| match error {
                pem::Error::NoItemsFound => StoreError::NoKey,
                _ => StoreError::Damaged,
            });
            (key?, chain)
        }
    };
    let key = crate::provider().key_provider.load_private_key(key).map_err(|_| StoreError::KeyType)?;
    let identity = CertifiedKey::new(chain, key);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(_)) => Err(StoreError::KeyMismatch),
        Err(rustls::Error::NoCertificatesPresented) => Err(StoreError::NoCertificate),
        // The peer may accept a certificate that rustls cannot parse, such as one of version 1.
        _ => Ok(identity),
    }
}

fn pem_certificates(bytes: &[u8]) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    const BEGIN: &[u8] = b"-----BEGIN ";
    let is_pem = bytes.windows(BEGIN.len()).any(|window| window == BEGIN);
    let certificates: Result<_, _> = CertificateDer::pem_slice_iter(bytes).collect();
    certificates.ok().filter(|_| is_pem).ok_or(StoreError::Damaged)
}

impl From<p12_keystore::error::Error> for StoreError {
    fn from(error: p12_keystore::error::Error) -> Self {
        use p12_keystore::error::Error;
        match error {
            Error::MacError(_) | Error::UnpadError | Error::Pkcs5Error(_) => Self::Password,
            Error::UnsupportedEncryptionScheme | Error::UnsupportedMacAlgorithm => Self::Cipher,
            _ => Self::Damaged,
        }
    }
}
