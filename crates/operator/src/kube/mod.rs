//! The Kubernetes API, as requests with JSON bodies.

mod client;
pub mod decode;
pub mod facts;
mod list;
mod location;

pub(crate) use client::{Api, Detail};
pub use client::{ApiError, List};
pub(crate) use list::MAX_OBJECT_BYTES;
#[doc(hidden)]
pub use list::Splitter;
pub use location::Location;
