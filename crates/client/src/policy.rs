//! What differs between the programs that use the API client.

use std::time::Duration;

use http::{Method, StatusCode};
use tokio::sync::Semaphore;

/// A program's rules for its requests. [`Api`](crate::Api) applies them.
pub trait Policy: Send + Sync {
    /// The API server also derives the default field manager from this.
    fn user_agent(&self) -> &'static str;

    fn limits(&self) -> Limits;

    /// The text of an [`ApiError::Unanswered`](crate::ApiError::Unanswered).
    fn describe(&self, failure: Failure) -> String;

    /// Limits the requests in flight. With `None`, no request waits for another.
    fn permits(&self) -> Option<&Semaphore> {
        None
    }

    /// Asked just before each write is sent, after the wait for a permit.
    fn may_write(&self) -> bool {
        true
    }

    /// Called once for each request that was sent. There is no status if no reply came.
    fn request_ended(&self, _method: &Method, _status: Option<StatusCode>, _took: Duration) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The deadline of a read, and the longest pause within a page of a list.
    pub read: Duration,
    pub write: Duration,
    /// The deadline of a whole page of a list.
    pub page: Duration,
    /// The number of objects in a page.
    pub page_size: u32,
    /// The size of one reply or one page.
    pub reply_bytes: usize,
}

/// Why a request got no complete reply.
#[derive(Debug)]
pub enum Failure {
    TimedOut(Duration),
    /// The error of the connection or of the HTTP library.
    Transport(String),
}
