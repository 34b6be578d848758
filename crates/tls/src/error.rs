//! Why a key store or a trust store cannot be used.

/// Each message reads on from "cannot be used: ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("it does not exist")]
    Missing,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    #[error("it is not a whole JKS, PKCS12 or PEM file")]
    Damaged,
    #[error("its password is wrong")]
    Password,
    #[error("its key's password is wrong")]
    KeyPassword,
    #[error("it is encrypted with neither AES, 3DES nor 40-bit RC2")]
    Cipher,
    #[error("it holds no certificate")]
    NoCertificate,
    #[error("it holds no private key, or an encrypted one in PEM")]
    NoKey,
    #[error("its key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    KeyType,
    #[error("its key does not belong to its first certificate")]
    KeyMismatch,
}
