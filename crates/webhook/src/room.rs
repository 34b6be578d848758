//! The memory for request bodies. A body takes room as its bytes arrive, whatever it has announced. When
//! room is short, the largest of the bodies that are slow to arrive is dropped.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const MAX_BYTES: usize = 24 << 20;
/// The API server sends a review in milliseconds.
const SLOW_AFTER: Duration = Duration::from_secs(1);
const WAIT_BEFORE_DROPPING: Duration = Duration::from_millis(50);

pub(crate) struct Room {
    bytes: Semaphore,
    arriving: Mutex<Vec<Weak<Arrival>>>,
}

/// A body that is not complete yet.
pub(crate) struct Arrival {
    began: Instant,
    bytes: Mutex<u32>,
    /// Cancelled when its room is needed.
    pub(crate) dropped: CancellationToken,
}

impl Room {
    pub(crate) fn new() -> Self {
        Self { bytes: Semaphore::new(MAX_BYTES), arriving: Mutex::default() }
    }

    pub(crate) fn begin(&self) -> Arc<Arrival> {
        let arrival =
            Arc::new(Arrival { began: Instant::now(), bytes: Mutex::new(0), dropped: CancellationToken::new() });
        let mut arriving = lock(&self.arriving);
        arriving.retain(|other| other.strong_count() > 0);
        arriving.push(Arc::downgrade(&arrival));
        arrival
    }

    pub(crate) async fn take(&self, arrival: &Arrival, bytes: u32) -> SemaphorePermit<'_> {
        let mut acquiring = std::pin::pin!(self.bytes.acquire_many(bytes));
        loop {
            if let Ok(permit) = timeout(WAIT_BEFORE_DROPPING, &mut acquiring).await {
                *lock(&arrival.bytes) += bytes;
                return permit.expect("the semaphore is never closed");
            }
            self.drop_largest_slow_body();
        }
    }

    fn drop_largest_slow_body(&self) {
        let arriving = lock(&self.arriving);
        let slow = (arriving.iter().filter_map(Weak::upgrade))
            .filter(|arrival| arrival.began.elapsed() > SLOW_AFTER && !arrival.dropped.is_cancelled());
        let sized = slow.map(|arrival| (*lock(&arrival.bytes), arrival.dropped.clone()));
        if let Some((1.., dropped)) = sized.max_by_key(|(bytes, _)| *bytes) {
            dropped.cancel();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
