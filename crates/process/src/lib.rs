//! What the operator, the webhook and the commands need as processes: environment variables, the
//! administrator's settings, logging, the wall clock and an HTTP server with a connection limit.

mod clock;
mod environment;
mod listener;
pub mod logging;
mod mutex;
mod server;
mod settings;

pub use clock::now;
pub use environment::Environment;
pub use listener::{listen, listen_on_any};
pub use mutex::lock;
pub use server::{KeepAlive, Server, ServerLimits};
pub use settings::{Namespaces, Settings, SettingsError, check_election};
