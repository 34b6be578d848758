//! The operator's shell: all of its I/O, around the decisions of `drey-core`.
//!
//! ```text
//! watches ─▶ store ─▶ queue ─▶ controller ─▶ API server, Flink, events
//! ```
//!
//! [`run`] starts every task and stops it. Nothing is global, and no task is detached.

mod autoscaling;
mod budget;
mod controller;
mod environment;
mod events;
pub mod flink_client;
mod health;
pub mod kube;
mod leader;
pub mod logging;
mod metrics;
mod open_files;
mod reloader;
mod server;
mod settings;
mod shared;
mod supervisor;
mod tls;
mod watch;
mod zookeeper;

use drey_api::describe;
pub use environment::Environment;
pub use server::{Activity, Connections, listen};
pub use settings::{Namespaces, Settings, SettingsError, check_election};
pub use supervisor::{Fatal, run};
#[doc(hidden)]
pub use watch::Frames;

fn now() -> drey_api::Time {
    drey_api::Time::from_millis(jiff::Timestamp::now().as_millisecond())
}

/// Locks a mutex. A panic while it was held has ended only one resource's look.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
