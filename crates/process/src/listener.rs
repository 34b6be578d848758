//! Accepts TCP connections, and limits how many are open.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use crate::mutex::lock;

/// Listens on every address, of both families where the host has IPv6.
pub async fn listen(port: u16) -> std::io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(error) if error.kind() != std::io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
        }
        bound => bound,
    }
}

/// Listens on the first port that is free. The error is that of the last.
pub async fn listen_on_any(ports: impl Iterator<Item = u16>) -> Result<TcpListener, (u16, std::io::Error)> {
    let mut failure = (0, std::io::ErrorKind::InvalidInput.into());
    for port in ports {
        match listen(port).await {
            Ok(listener) => return Ok(listener),
            Err(error) => failure = (port, error),
        }
    }
    Err(failure)
}

/// A server's connections. When there are too many, the one that has been quiet the longest is closed, so
/// idle and slow clients keep nobody out.
pub(crate) struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Activity)>,
    most: usize,
    /// A connection is safe for this long after its last activity.
    grace: Duration,
}

/// When a connection was accepted, or last brought a request.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<Instant>>);

impl Activity {
    pub(crate) fn note(&self) {
        *lock(&self.0) = Instant::now();
    }
}

impl Connections {
    pub(crate) fn new(most: usize, grace: Duration) -> Self {
        Self { tasks: JoinSet::new(), open: HashMap::new(), most, grace }
    }

    /// Accepts connections until it is dropped, and runs `serve` on each.
    pub(crate) async fn accept<F>(&mut self, listener: &TcpListener, serve: impl Fn(TcpStream, Activity) -> F) -> !
    where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            let quietest = self.quietest().filter(|_| self.open.len() > self.most);
            let unsafe_at = quietest.map(|(_, active)| active + self.grace);
            tokio::select! {
                Some(ended) = self.tasks.join_next_with_id() => {
                    self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                }
                () = sleep_until(unsafe_at.unwrap_or_else(Instant::now)), if quietest.is_some() => {
                    // It may have brought a request meanwhile.
                    let still_quiet = quietest.filter(|_| self.quietest() == quietest);
                    if let Some((task, _)) = still_quiet.and_then(|(id, _)| self.open.remove(&id)) {
                        task.abort();
                    }
                }
                accepted = listener.accept(), if quietest.is_none() => match accepted {
                    Ok((stream, _)) => {
                        let activity = Activity(Arc::new(Mutex::new(Instant::now())));
                        let task = self.tasks.spawn(serve(stream, activity.clone()));
                        self.open.insert(task.id(), (task, activity));
                    }
                    // The process is most likely out of file descriptors, which is temporary.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }

    fn quietest(&self) -> Option<(Id, Instant)> {
        self.open.iter().map(|(id, (_, activity))| (*id, *lock(&activity.0))).min_by_key(|(_, active)| *active)
    }

    /// Lets the connections end by themselves until `deadline`, and then closes them.
    pub(crate) async fn close(mut self, deadline: Duration) {
        let _ = tokio::time::timeout(deadline, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.shutdown().await;
    }
}
