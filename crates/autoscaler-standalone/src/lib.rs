//! [`Standalone`] runs `drey-autoscaler` for one Flink cluster without Kubernetes, and can keep its state in SQL.

mod sql;
mod standalone;

pub use standalone::{Standalone, StartError};
