//! A typed option, and the macro that declares a table of them.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Config, ConfigValue};

/// Who may set an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The administrator; read once, when the operator starts.
    Startup,
    /// The administrator; takes effect when the options file is read again.
    Operator,
    /// The administrator as a default, and each resource in its `flinkConfiguration`.
    Resource,
    /// One of Flink's own options.
    Flink,
}

/// An option whose value is a `T`. An `Option<_>` has no default.
pub struct Opt<T> {
    keys: &'static [&'static str],
    default: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T> Opt<T> {
    /// `keys` are tried in order.
    pub const fn new(keys: &'static [&'static str], default: &'static str) -> Self {
        Self { keys, default, value: PhantomData }
    }

    pub const fn key(&self) -> &'static str {
        self.keys[0]
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static str> + use<T> {
        self.keys.iter().copied()
    }
}

impl<T: ConfigValue> Opt<T> {
    pub(super) fn default_value(&self) -> T {
        T::from_default(self.default).expect("each table's test parses its defaults")
    }

    fn read(&self, config: &Config) -> Option<Result<T, BadValue>> {
        self.keys().find_map(|key| {
            let value = T::read(config, key)?;
            // In `flink-conf.yaml` quotes are part of the value, which is easy to miss.
            let only_quotes_are_wrong =
                || config.raw(key).is_some_and(|text| T::parse(text.trim_matches(['"', '\''])).is_ok());
            Some(value.map_err(|expected| {
                let hint = if only_quotes_are_wrong() { ", without quotes" } else { "" };
                BadValue { key, expected: expected + hint }
            }))
        })
    }
}

impl Config {
    /// The option's value. One that does not parse counts as unset; validation reports it.
    pub fn get<T: ConfigValue>(&self, option: &Opt<T>) -> T {
        self.try_get(option).unwrap_or_else(|_| option.default_value())
    }

    pub fn try_get<T: ConfigValue>(&self, option: &Opt<T>) -> Result<T, BadValue> {
        option.read(self).unwrap_or_else(|| Ok(option.default_value()))
    }

    /// Whether the option is given under any of its names.
    pub fn has<T>(&self, option: &Opt<T>) -> bool {
        option.keys().any(|key| self.0.contains_key(key))
    }

    /// Sets the option under its first name, which outranks the others.
    pub fn put<T>(&mut self, option: &Opt<T>, value: impl AsRef<str>) {
        self.set(option.key(), value);
    }

    pub fn put_default<T>(&mut self, option: &Opt<T>, value: impl AsRef<str>) {
        if !self.has(option) {
            self.put(option, value);
        }
    }

    /// Removes the option under all of its names.
    pub fn unset<T>(&mut self, option: &Opt<T>) {
        for key in option.keys() {
            Arc::make_mut(&mut self.0).remove(key);
        }
    }
}

/// It leaves out the value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value of `{key}` must be {expected}")]
pub struct BadValue {
    pub key: &'static str,
    pub expected: String,
}

impl From<BadValue> for crate::Problem {
    fn from(bad: BadValue) -> Self {
        Self::in_config(bad.key, "the value is not valid", format!("set it to {}", bad.expected))
    }
}

/// One row of a table of options, for validation and for the reference page.
pub struct Declaration {
    pub keys: &'static [&'static str],
    pub default: &'static str,
    pub scope: Scope,
    pub meaning: &'static str,
    pub type_name: fn() -> String,
    pub check: fn(&Config) -> Result<(), BadValue>,
}

/// Declares a constant for each option, and a table of them all.
///
/// A row reads `Scope NAME: Type = "key" | "older key", "default";`, under its meaning.
#[macro_export]
macro_rules! declare_options {
    (table $table:ident; $(
        $(#[doc = $doc:literal])*
        $scope:ident $name:ident: $type:ty = $($key:literal)|+ $(, $default:literal)?;
    )+) => {
        $(
            $(#[doc = $doc])*
            pub const $name: $crate::config::Opt<$type> =
                $crate::config::Opt::new(&[$($key),+], concat!($($default)?));
        )+

        pub const $table: &[$crate::config::Declaration] = &[$(
            $crate::config::Declaration {
                keys: &[$($key),+],
                default: concat!($($default)?),
                scope: $crate::config::Scope::$scope,
                meaning: concat!($($doc),*),
                type_name: <$type as $crate::config::ConfigValue>::type_name,
                check: |config| config.try_get(&$name).map(drop),
            },
        )+];

        #[test]
        fn every_default_parses() {
            for option in $table {
                assert_eq!((option.check)(&$crate::config::Config::default()), Ok(()));
            }
        }
    };
}
