//! Waits for a future or a condition.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub(crate) fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(work)
}

/// Asks until there is an answer.
pub(crate) async fn eventually<T>(
    what: &str,
    limit: Duration,
    mut ask: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        ensure!(began.elapsed() < limit, "waited {} s in vain until {what}", limit.as_secs());
        // The benchmark times short waits with this.
        tokio::time::sleep((began.elapsed() / 50).min(Duration::from_millis(20))).await;
    }
}
