//! The connection that a steady cluster keeps between reconciles. A new one costs about as much as all the rest of a reconcile.
//!
//! A connection stays with the pod that the REST Service once chose. So it is only for a resource that is settled and
//! has a single JobManager, and it ends with any change of the resource or of that pod. A read that fails on it is
//! made again in the usual way, so it never decides that a JobManager is unreachable.

use std::pin::pin;
use std::time::{Duration, Instant};

use drey_core::facts::{Cluster, Pod};
use drey_flink::Role;
use http::{Request, Response, header};
use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use url::{Position, Url};

/// A new connection then shows whether the Service still leads to the JobManager.
const LIFETIME: Duration = Duration::from_mins(5);

pub(crate) struct KeptConnection {
    job_manager: JobManager,
    since: Instant,
    socket: Socket,
    _open_file: OwnedSemaphorePermit,
}

enum Socket {
    NotOpened,
    /// Only the bare socket is kept. hyper's buffers would double a job's memory, and so would Tokio's socket, whose
    /// waker keeps the last reconcile's task allocated.
    Idle(std::net::TcpStream),
    /// Until the lifetime is over, so that a slow JobManager is not asked twice in every reconcile.
    Failed,
}

/// One process in one pod.
#[derive(PartialEq, Eq)]
pub(crate) struct JobManager {
    pod: Box<str>,
    restarts: u32,
}

impl JobManager {
    /// `None` unless the cluster has just one, which is ready.
    pub(crate) fn of(cluster: &Cluster) -> Option<Self> {
        let is_serving = |pod: &&Pod| pod.ready && !pod.terminating && cluster.held.is_empty();
        let pod = cluster.only_pod_of(Role::JobManager).filter(is_serving)?;
        Some(Self { pod: pod.uid.clone(), restarts: pod.restarts })
    }
}

impl KeptConnection {
    pub(crate) fn new(job_manager: JobManager, open_file: OwnedSemaphorePermit) -> Self {
        Self { job_manager, since: Instant::now(), socket: Socket::NotOpened, _open_file: open_file }
    }

    pub(crate) fn leads_to(&self, job_manager: &JobManager) -> bool {
        self.job_manager == *job_manager && self.since.elapsed() < LIFETIME
    }

    /// A GET over plain HTTP. `read` takes the whole reply. A call that fails or is cancelled is the last to work.
    pub(crate) async fn get<T, F: Future<Output = Option<T>>>(
        &mut self,
        url: &Url,
        read: impl FnOnce(Response<Incoming>) -> F,
    ) -> Option<T> {
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        let mut socket = match std::mem::replace(&mut self.socket, Socket::Failed) {
            Socket::NotOpened => TcpStream::connect((url.host_str()?, url.port_or_known_default()?)).await.ok()?,
            Socket::Idle(socket) => TcpStream::from_std(socket).ok()?,
            Socket::Failed => return None,
        };
        let request = Request::get(&url[Position::BeforePath..]).header(header::HOST, authority);
        let request = request.body(Empty::<Bytes>::new()).ok()?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(&mut socket)).await.ok()?;
        let mut exchange = pin!(async { read(sender.send_request(request).await.ok()?).await });
        let reply = tokio::select! {
            reply = &mut exchange => reply?,
            // The JobManager may close the connection right after its reply.
            _ = connection => return exchange.await,
        };
        self.socket = socket.into_std().map_or(Socket::Failed, Socket::Idle);
        Some(reply)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::task::{Context, Wake, Waker};

    use tokio::sync::Semaphore;

    use super::*;

    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    #[tokio::test]
    async fn an_idle_connection_does_not_keep_the_task_that_used_it() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url: Url = format!("http://{}/jobs", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new()).into_future());
        let permit = Arc::new(Semaphore::new(1)).try_acquire_owned().unwrap();
        let mut connection = KeptConnection::new(JobManager { pod: "pod".into(), restarts: 0 }, permit);

        let task = Arc::new(Task);
        for _ in 0..2 {
            let mut get = pin!(connection.get(&url, async |reply| Some(reply.status())));
            let status = loop {
                if let std::task::Poll::Ready(status) =
                    get.as_mut().poll(&mut Context::from_waker(&Waker::from(task.clone())))
                {
                    break status;
                }
                tokio::task::yield_now().await;
            };
            assert_eq!(status, Some(http::StatusCode::NOT_FOUND));
        }
        assert_eq!(Arc::strong_count(&task), 1);
    }
}
