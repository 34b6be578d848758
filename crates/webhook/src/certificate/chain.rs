//! The rotation of the self-signed certificates, without I/O.
//!
//! The API server trusts the two newest certificates. The webhook creates a new certificate when the newest is
//! halfway through its lifetime, and serves it only from the sync after the one that published it.

use std::time::Duration;

use drey_api::Time;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use serde::{Deserialize, Serialize};

/// How far the API server's clock may be behind.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Generation {
    pub(super) certificate: String,
    pub(super) key: String,
    host: String,
    made: Time,
    expires: Time,
}

impl Generation {
    fn new(host: &str, now: Time, lifetime: Duration) -> Result<Self, rcgen::Error> {
        let now = now.whole_seconds();
        let start = rcgen::date_time_ymd(1970, 1, 1) + now.since(Time::from_millis(0));
        let mut params = CertificateParams::new([host.to_owned()])?;
        (params.not_before, params.not_after) = (start - CLOCK_SKEW, start + lifetime);
        params.distinguished_name.push(DnType::CommonName, format!("Drey's webhook, {now}"));
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        let key = KeyPair::generate()?;
        let certificate = params.self_signed(&key)?.pem();
        Ok(Self { certificate, key: key.serialize_pem(), host: host.into(), made: now, expires: now + lifetime })
    }

    /// If the administrator shortens the lifetime, it applies to existing certificates too.
    fn is_due(&self, now: Time, lifetime: Duration) -> bool {
        now.since(self.made) >= self.expires.since(self.made).min(lifetime) / 2
    }

    fn is_usable(&self) -> bool {
        drey_tls::MemoryKey::default().set_pem(self.certificate.as_bytes(), self.key.as_bytes()).is_ok()
    }
}

/// Oldest first.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Chain(Vec<Generation>);

impl Chain {
    /// `None` if the data is damaged. The caller then replaces it.
    pub(super) fn parse(json: &[u8]) -> Option<Self> {
        let chain: Self = serde_json::from_slice(json).ok()?;
        (!chain.0.is_empty() && chain.0.iter().all(Generation::is_usable)).then_some(chain)
    }

    pub(super) fn renewed(mut self, host: &str, now: Time, lifetime: Duration) -> Result<Self, rcgen::Error> {
        self.0.retain(|generation| generation.host == host && now < generation.expires);
        if self.0.last().is_none_or(|newest| newest.is_due(now, lifetime)) {
            self.0.drain(..self.0.len().saturating_sub(1));
            self.0.push(Generation::new(host, now, lifetime)?);
        }
        Ok(self)
    }

    /// The CA bundle for the API server.
    pub(super) fn bundle(&self) -> String {
        self.0.iter().map(|generation| &*generation.certificate).collect()
    }

    /// The newest certificate that the previous sync published. If there is none, the oldest, which the
    /// API server is most likely to trust.
    pub(super) fn serving(&self, published_before: &Self) -> Option<&Generation> {
        self.0.iter().rev().find(|generation| published_before.0.contains(generation)).or(self.0.first())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_secs(100);

    fn renewed(chain: &Chain, second: i64) -> Chain {
        chain.clone().renewed("hook.team.svc", Time::from_millis(1_800_000_000_000 + second * 1000), LIFETIME).unwrap()
    }

    #[test]
    fn what_any_replica_serves_is_trusted_before_and_after_each_sync() {
        let mut chain = renewed(&Chain::default(), 0);
        let mut served = vec![chain.bundle()];
        for second in (5..=300).step_by(5) {
            let next = renewed(&chain, second);
            let (running, restarted) = (next.serving(&chain).unwrap(), next.serving(&Chain::default()).unwrap());
            for certificate in [served.last().unwrap(), &running.certificate, &restarted.certificate] {
                assert!(chain.bundle().contains(certificate) && next.bundle().contains(certificate), "at {second}");
            }
            assert!(next.0.len() <= 2);
            served.push(running.certificate.clone());
            chain = next;
        }
        served.dedup();
        assert_eq!(served.len(), 6);
    }

    #[test]
    fn an_expired_foreign_or_damaged_certificate_is_not_kept() {
        let first = renewed(&Chain::default(), 0);
        assert!(!renewed(&first, 100).bundle().contains(&first.bundle()));
        let moved = first.clone().renewed("hook.other.svc", first.0[0].made, LIFETIME).unwrap();
        assert!(!moved.bundle().contains(&first.bundle()));

        let stored = |chain: &Chain| Chain::parse(&serde_json::to_vec(chain).unwrap());
        assert!(stored(&first) == Some(first.clone()));
        assert!(stored(&Chain(vec![Generation { key: moved.0[0].key.clone(), ..first.0[0].clone() }])).is_none());
    }
}
