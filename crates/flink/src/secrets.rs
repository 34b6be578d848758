//! `${secret:NAME/KEY}` in a text. Drey only finds these references. `helper/src/drey/Secrets.java` fills them in.
//!
//! Each pair of `$` before `{secret:NAME/KEY}` stands for one `$`. So `$${secret:a/b}` is the literal text.

use std::fmt;

const OPENING: &str = "{secret:";
/// Flink hides the value of an option that has one of these in its name.
const MASKED_BY_FLINK: [&str; 9] = [
    "password",
    "secret",
    "fs.azure.account.key",
    "apikey",
    "auth-params",
    "service-key",
    "token",
    "basic-auth",
    "jaas.config",
];

/// One key of a Secret in the resource's own namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretKey {
    pub secret: String,
    pub key: String,
}

impl fmt::Display for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.secret, self.key)
    }
}

/// One or more `$`, and then `{secret:`.
struct Placeholder {
    /// Of the `{`.
    position: usize,
    dollars: usize,
    /// `None` if no `NAME/KEY}` follows. Such text is left as it is, since Kafka's own providers read the like.
    target: Option<SecretKey>,
}

fn placeholders(text: &str) -> impl Iterator<Item = Placeholder> {
    text.match_indices(OPENING).filter_map(|(position, _)| {
        let dollars = position - text[..position].trim_end_matches('$').len();
        (dollars > 0).then(|| Placeholder { position, dollars, target: target(&text[position + OPENING.len()..]) })
    })
}

fn target(text: &str) -> Option<SecretKey> {
    let in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    let in_key = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let (secret, rest) = text.split_at(text.find(|c| !in_name(c))?);
    let rest = rest.strip_prefix('/')?;
    let (key, rest) = rest.split_at(rest.find(|c| !in_key(c))?);
    let is_valid = secret.starts_with(|c: char| c.is_ascii_alphanumeric())
        && key.strip_prefix('.').unwrap_or(key).starts_with(|c| c != '.')
        && rest.starts_with('}');
    is_valid.then(|| SecretKey { secret: secret.into(), key: key.into() })
}

pub fn references(text: &str) -> impl Iterator<Item = SecretKey> {
    placeholders(text).filter(|it| it.dollars % 2 == 1).filter_map(|it| it.target)
}

/// Whether the text has a reference, or the escape for one.
pub fn needs_filling(text: &str) -> bool {
    placeholders(text).any(|it| it.target.is_some())
}

/// Whether the text is one reference and nothing else, and so is no secret itself.
pub fn is_reference(text: &str) -> bool {
    references(text).next().is_some_and(|it| text == format!("${OPENING}{it}}}"))
}

/// Whether the text has something that begins like a reference, and is none.
pub fn has_malformed_reference(text: &str) -> bool {
    placeholders(text).any(|it| it.target.is_none())
}

/// Whether Flink would log the option with a secret in it.
pub(crate) fn is_shown(key: &str, value: &str) -> bool {
    references(value).next().is_some() && !MASKED_BY_FLINK.iter().any(|word| key.to_lowercase().contains(word))
}

/// For a container's argument, in which Kubernetes makes one `$` of two.
pub(crate) fn for_kubernetes(text: &str) -> String {
    let (mut escaped, mut done) = (String::new(), 0);
    for placeholder in placeholders(text).filter(|it| it.target.is_some()) {
        escaped.extend([&text[done..placeholder.position], &"$".repeat(placeholder.dollars)]);
        done = placeholder.position;
    }
    escaped + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        references(text).map(|it| it.to_string()).collect()
    }

    #[test]
    fn an_odd_number_of_dollars_makes_a_reference() {
        assert_eq!(found("u=${secret:db/user}&p=$$${secret:db.v2/.Pass_word}"), ["db/user", "db.v2/.Pass_word"]);
        assert!(found("$${secret:db/user}").is_empty() && needs_filling("$${secret:db/user}"));
        assert!(!needs_filling("{secret:db/user}"));
    }

    #[test]
    fn other_text_is_left_alone() {
        for text in ["ns/name:key}", "a/b/c}", "../a}", "a/..}", "a/.}", "a/}", "/b}", "A/b}", "a/b", "a/é}", ""] {
            let text = format!("${{secret:{text}");
            assert!(!needs_filling(&text) && has_malformed_reference(&text), "{text}");
        }
    }

    #[test]
    fn only_a_whole_text_is_a_reference() {
        assert!(is_reference("${secret:a/b}"));
        assert!(!is_reference("x${secret:a/b}") && !is_reference("${secret:a/b}x"));
    }

    #[test]
    fn kubernetes_gets_the_dollars_of_a_placeholder_twice() {
        assert_eq!(for_kubernetes("$(A) $${secret:a/b} ${secret:a/b}"), "$(A) $$$${secret:a/b} $${secret:a/b}");
    }
}
