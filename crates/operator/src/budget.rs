//! Shares memory or request slots among tenants. One resource gets a part of its namespace's share, and one
//! namespace a part of the whole, so a tenant that holds on to its share starves no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::lock;

#[derive(Clone, Copy)]
pub(crate) struct Shares {
    pub(crate) total: u32,
    pub(crate) namespace: u32,
    pub(crate) resource: u32,
}

/// A semaphore with three levels: resource, namespace and total. No level ever exceeds its share.
pub(crate) struct Budget {
    shares: Shares,
    total: Arc<Semaphore>,
    /// By `namespace` or `namespace/name`. An entry is live while it is held or waited for.
    parts: Mutex<BTreeMap<String, Weak<Semaphore>>>,
}

/// A reserved amount. Dropping the reservation returns the amount to the budget.
#[derive(Default)]
pub(crate) struct Reservation(Vec<OwnedSemaphorePermit>);

impl Budget {
    pub(crate) fn new(shares: Shares) -> Self {
        Self { shares, total: Arc::new(Semaphore::new(shares.total as usize)), parts: Mutex::default() }
    }

    /// Waits for `amount`, or for the resource's whole share if that is less. The narrowest share comes
    /// first, so a tenant that waits for its own share takes no place in the queue for the total.
    pub(crate) async fn reserve(&self, namespace: &str, name: &str, amount: usize) -> Reservation {
        let amount = u32::try_from(amount).unwrap_or(u32::MAX).min(self.shares.resource);
        let own = self.part(format!("{namespace}/{name}"), self.shares.resource);
        let mut permits = Vec::new();
        for part in [own, self.part(namespace.into(), self.shares.namespace), self.total.clone()] {
            permits.extend(part.acquire_many_owned(amount).await);
        }
        Reservation(permits)
    }

    fn part(&self, key: String, size: u32) -> Arc<Semaphore> {
        let mut parts = lock(&self.parts);
        parts.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            parts.retain(|_, part| part.strong_count() > 0);
            let part = Arc::new(Semaphore::new(size as usize));
            parts.insert(key, Arc::downgrade(&part));
            part
        })
    }
}

impl Reservation {
    pub(crate) fn amount(&self) -> usize {
        self.0.first().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    pub(crate) fn shrink_to(&mut self, amount: usize) {
        for permit in &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(amount)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_tenant_that_holds_its_share_delays_only_itself() {
        let budget = Budget::new(Shares { total: 6, namespace: 4, resource: 2 });
        let at_once = |namespace, name, amount| budget.reserve(namespace, name, amount).now_or_never();
        let mut first = at_once("a", "1", 9).unwrap();
        assert!(at_once("a", "1", 1).is_none(), "the resource's share is used up");
        let _second = at_once("a", "2", 2).unwrap();
        let mut third = pin!(budget.reserve("a", "3", 1));
        assert!(third.as_mut().now_or_never().is_none(), "the namespace's share is used up");
        let _other = at_once("b", "1", 2).unwrap();
        assert!(at_once("c", "1", 1).is_none(), "the total is used up");
        first.shrink_to(1);
        assert!(third.now_or_never().is_some());
    }
}
