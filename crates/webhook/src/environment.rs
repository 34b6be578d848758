//! The webhook's environment variables. Those of the port and the key store are the Java operator's.

use std::path::PathBuf;
use std::time::Duration;

use drey_api::config::{ConfigValue, Port};

use crate::fatal::Fatal;

const DEFAULT_PORT: u16 = 9443;
const DEFAULT_LIFETIME: Duration = Duration::from_hours(365 * 24);
const LIFETIMES: std::ops::RangeInclusive<Duration> = Duration::from_secs(20)..=Duration::from_hours(3650 * 24);

pub struct WebhookEnvironment {
    pub(crate) port: u16,
    pub(crate) key: KeySource,
}

pub(crate) enum KeySource {
    /// Plain HTTP, behind a proxy that terminates TLS.
    None,
    Store {
        path: PathBuf,
        password: String,
    },
    Pem {
        chain: PathBuf,
        key: PathBuf,
    },
    Own(OwnCertificate),
}

/// Where the self-signed certificate is stored and published.
pub(crate) struct OwnCertificate {
    pub(crate) namespace: String,
    pub(crate) secret: String,
    pub(crate) service: String,
    /// The names of the webhook configurations whose `caBundle` Drey maintains.
    pub(crate) validating: Option<String>,
    pub(crate) mutating: Option<String>,
    pub(crate) lifetime: Duration,
}

impl WebhookEnvironment {
    pub fn of_process() -> Result<Self, Fatal> {
        Self::read(|name| std::env::var(name).ok())
    }

    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, Fatal> {
        let variables = Variables(&variable);
        let port = variables.parsed("WEBHOOK_SERVER_PORT")?.map_or(DEFAULT_PORT, |Port(port)| port);
        let sources = ["WEBHOOK_KEYSTORE_FILE", "WEBHOOK_TLS_CERT_FILE", "WEBHOOK_CERTIFICATE_SECRET"];
        let key = match sources.map(|name| variables.text(name)) {
            [None, None, None] if variables.text("WEBHOOK_TLS_KEY_FILE").is_some() => {
                return Err(bad(sources[1], "it is not set, and WEBHOOK_TLS_KEY_FILE needs it"));
            }
            [None, None, None] => KeySource::None,
            [Some(path), None, None] => KeySource::Store {
                path: path.into(),
                password: variable("WEBHOOK_KEYSTORE_PASSWORD").unwrap_or_default(),
            },
            [None, Some(chain), None] => KeySource::Pem {
                chain: chain.into(),
                key: variables.required("WEBHOOK_TLS_KEY_FILE", sources[1])?.into(),
            },
            [None, None, Some(secret)] => KeySource::Own(OwnCertificate::read(secret, &variables)?),
            _ => return Err(Fatal::Variable { name: sources.join(", "), cause: "set only one of them".into() }),
        };
        Ok(Self { port, key })
    }
}

impl OwnCertificate {
    fn read(secret: String, variables: &Variables<'_>) -> Result<Self, Fatal> {
        const LIFETIME: &str = "WEBHOOK_CERTIFICATE_LIFETIME";
        let lifetime = variables.parsed(LIFETIME)?.unwrap_or(DEFAULT_LIFETIME);
        if !LIFETIMES.contains(&lifetime) {
            return Err(bad(LIFETIME, "it is not between 20 s and 3650 d"));
        }
        Ok(Self {
            namespace: variables.required("OPERATOR_NAMESPACE", "WEBHOOK_CERTIFICATE_SECRET")?,
            service: variables.required("WEBHOOK_SERVICE", "WEBHOOK_CERTIFICATE_SECRET")?,
            validating: variables.text("WEBHOOK_VALIDATING_CONFIGURATION"),
            mutating: variables.text("WEBHOOK_MUTATING_CONFIGURATION"),
            secret,
            lifetime,
        })
    }

    /// The name by which the API server knows the webhook.
    pub(crate) fn host(&self) -> String {
        format!("{}.{}.svc", self.service, self.namespace)
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.trim().is_empty())
    }

    fn required(&self, name: &str, by: &str) -> Result<String, Fatal> {
        self.text(name).ok_or_else(|| bad(name, &format!("it is not set, and {by} needs it")))
    }

    fn parsed<T: ConfigValue>(&self, name: &str) -> Result<Option<T>, Fatal> {
        let parse = |text: String| T::parse(&text).map_err(|cause| bad(name, &format!("`{text}`: {cause}")));
        self.text(name).map(parse).transpose()
    }
}

fn bad(name: &str, cause: &str) -> Fatal {
    Fatal::Variable { name: name.into(), cause: cause.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_variable_is_named() {
        for (variables, expected) in [
            ("WEBHOOK_SERVER_PORT=https", "WEBHOOK_SERVER_PORT: `https`"),
            ("WEBHOOK_TLS_CERT_FILE=a", "WEBHOOK_TLS_KEY_FILE: it is not set"),
            ("WEBHOOK_TLS_KEY_FILE=a", "WEBHOOK_TLS_CERT_FILE: it is not set"),
            ("WEBHOOK_TLS_CERT_FILE=a WEBHOOK_KEYSTORE_FILE=b", "set only one"),
            ("WEBHOOK_CERTIFICATE_SECRET=a OPERATOR_NAMESPACE=b", "WEBHOOK_SERVICE: it is not set"),
            ("WEBHOOK_CERTIFICATE_SECRET=a WEBHOOK_CERTIFICATE_LIFETIME=1s", "not between 20 s"),
        ] {
            let find = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            let error = WebhookEnvironment::read(|name| find(name).map(Into::into)).err().unwrap().to_string();
            assert!(error.contains(expected), "{variables}: {error}");
        }
    }
}
