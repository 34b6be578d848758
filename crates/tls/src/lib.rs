//! Java's key and trust stores (JKS and PKCS12) and PEM files, as rustls settings.
//!
//! A file's format is told from its bytes. Files are read at each use, and decrypted again only if
//! they have changed. One that has turned unreadable leaves its last good contents in use.

mod error;
mod jks;
mod jvm;
mod keys;
mod live;
mod negotiation;
mod rest;
mod server;
mod store;
mod trust;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::StoreError;
pub use jvm::{jvm_properties, jvm_roots};
pub use keys::{STORE_PATH_OPTIONS, TLS_OPTIONS};
pub use negotiation::explain;
pub use rest::{OperatorStores, RestTls};
use rustls::crypto::CryptoProvider;
pub use server::{FileKey, MemoryKey, server_config};
pub use trust::web_client_config;

#[expect(deprecated, reason = "ring needs no C toolchain; it lacks only post-quantum key exchange")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
