//! Background tasks: work that takes too long for one reconcile, such as a jar's upload.

use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

/// All background tasks of one controller. No task outlives [`Self::end_all`].
#[derive(Clone, Default)]
pub(crate) struct BackgroundTasks {
    tasks: TaskTracker,
    stop: CancellationToken,
}

/// A handle to one background task, kept in its resource's cache entry. Dropping the handle cancels the task.
pub(crate) enum BackgroundTask<T> {
    UnderWay(oneshot::Receiver<T>),
    Done(T),
    Panicked,
}

impl BackgroundTasks {
    /// `on_done` runs once the result can be read. It does not run if the work is cancelled or panics.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        on_done: impl FnOnce() + Send + 'static,
    ) -> BackgroundTask<T> {
        let (mut sender, receiver) = oneshot::channel();
        let stop = self.stop.clone();
        let task = async move {
            let outcome = tokio::select! {
                outcome = work => outcome,
                () = sender.closed() => return,
                () = stop.cancelled() => return,
            };
            if sender.send(outcome).is_ok() {
                on_done();
            }
        };
        self.tasks.spawn(task.in_current_span());
        BackgroundTask::UnderWay(receiver)
    }

    pub(crate) async fn drain(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(crate) async fn end_all(&self) {
        self.stop.cancel();
        self.drain().await;
    }
}

impl<T> BackgroundTask<T> {
    pub(crate) fn latest(&mut self) -> &mut Self {
        if let Self::UnderWay(receiver) = self {
            match receiver.try_recv() {
                Ok(outcome) => *self = Self::Done(outcome),
                Err(TryRecvError::Closed) => *self = Self::Panicked,
                Err(TryRecvError::Empty) => {}
            }
        }
        self
    }
}
