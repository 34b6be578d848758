//! The two forms of the stored state.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// The large values are compressed.
    ConfigMap,
    Sql,
}
