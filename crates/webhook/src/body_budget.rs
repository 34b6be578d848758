//! The memory for request bodies. A body reserves memory as its bytes arrive, whatever length it announced.
//! When the budget is used up, the webhook drops the largest slow body.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const MAX_BYTES: usize = 24 << 20;
/// The API server sends a review in milliseconds.
const SLOW_AFTER: Duration = Duration::from_secs(1);
const WAIT_BEFORE_DROPPING: Duration = Duration::from_millis(50);

pub(crate) struct BodyBudget {
    bytes: Semaphore,
    arriving: Mutex<Vec<Weak<PendingBody>>>,
}

/// A body that is not complete yet.
pub(crate) struct PendingBody {
    began: Instant,
    bytes: Mutex<u32>,
    /// Cancelled when another request needs its memory.
    pub(crate) dropped: CancellationToken,
}

impl BodyBudget {
    pub(crate) fn new() -> Self {
        Self { bytes: Semaphore::new(MAX_BYTES), arriving: Mutex::default() }
    }

    pub(crate) fn begin(&self) -> Arc<PendingBody> {
        let pending =
            Arc::new(PendingBody { began: Instant::now(), bytes: Mutex::new(0), dropped: CancellationToken::new() });
        let mut arriving = lock(&self.arriving);
        arriving.retain(|other| other.strong_count() > 0);
        arriving.push(Arc::downgrade(&pending));
        pending
    }

    pub(crate) async fn take(&self, pending: &PendingBody, bytes: u32) -> SemaphorePermit<'_> {
        let mut acquiring = std::pin::pin!(self.bytes.acquire_many(bytes));
        loop {
            if let Ok(permit) = timeout(WAIT_BEFORE_DROPPING, &mut acquiring).await {
                *lock(&pending.bytes) += bytes;
                return permit.expect("the semaphore is never closed");
            }
            self.drop_largest_slow_body();
        }
    }

    fn drop_largest_slow_body(&self) {
        let arriving = lock(&self.arriving);
        let slow = (arriving.iter().filter_map(Weak::upgrade))
            .filter(|pending| pending.began.elapsed() > SLOW_AFTER && !pending.dropped.is_cancelled());
        let sized = slow.map(|pending| (*lock(&pending.bytes), pending.dropped.clone()));
        if let Some((1.., dropped)) = sized.max_by_key(|(bytes, _)| *bytes) {
            dropped.cancel();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
