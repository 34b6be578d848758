//! From a JDBC URL to sqlx's. Either may hold a password, so no error quotes one.

use drey_api::config::BadValue;
use drey_api::options::JDBC_URL;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    MySql,
}

pub(super) fn parse(jdbc: &str, user: Option<String>, password: Option<String>) -> Result<(Dialect, Url), BadValue> {
    let bad = |expected: &str| BadValue { key: JDBC_URL.key(), expected: expected.into() };
    let not_a_url =
        || bad("`jdbc:postgresql://host:port/database` or `jdbc:mysql://host:port/database`, with one host");
    let given = Url::parse(jdbc.strip_prefix("jdbc:").unwrap_or(jdbc)).map_err(|_| not_a_url())?;
    let dialect = match given.scheme() {
        _ if given.host_str().is_none_or(|host| host.contains(',')) => return Err(not_a_url()),
        "postgresql" => Dialect::Postgres,
        "mysql" | "mariadb" => Dialect::MySql,
        _ => return Err(not_a_url()),
    };

    let mut url = given.clone();
    url.set_query(None);
    let (mut user, mut password, mut settings) = (user, password, Vec::new());
    for (key, value) in given.query_pairs() {
        let is_true = value.eq_ignore_ascii_case("true");
        // sqlx takes the last of two settings, so they are sorted from the laxest to the strictest.
        let (rank, name, value) = match (dialect, key.to_ascii_lowercase().as_str()) {
            (_, "user") => {
                user.get_or_insert(value.into());
                continue;
            }
            (_, "password") => {
                password.get_or_insert(value.into());
                continue;
            }
            (Dialect::Postgres, "ssl") if is_true || value.is_empty() => (0, "sslmode", "verify-full".into()),
            (Dialect::Postgres, "sslmode") => (3, "sslmode", value),
            (Dialect::Postgres, "sslrootcert") => (0, "sslrootcert", value),
            (Dialect::Postgres, "currentschema") => (0, "options[search_path]", value),
            (Dialect::MySql, "usessl") if !is_true => (0, "ssl-mode", "DISABLED".into()),
            (Dialect::MySql, "usessl" | "requiressl") if is_true => (1, "ssl-mode", "REQUIRED".into()),
            (Dialect::MySql, "verifyservercertificate") if is_true => (2, "ssl-mode", "VERIFY_CA".into()),
            (Dialect::MySql, "sslmode") => (3, "ssl-mode", value),
            (Dialect::MySql, "serversslcert") => (0, "ssl-ca", value),
            (_, "ssl" | "requiressl") => continue,
            // Dropping one of these could weaken the connection.
            (_, name) if ["ssl", "tls", "store"].iter().any(|word| name.contains(word)) => {
                return Err(bad("a URL whose TLS settings are only `sslmode` and `sslrootcert` for PostgreSQL, or \
                                `sslMode` and `serverSslCert` for MySQL"));
            }
            // The rest tune Java's drivers.
            _ => continue,
        };
        settings.push((rank, name, value));
    }
    settings.sort_by_key(|(rank, ..)| *rank);
    for (_, name, value) in settings {
        url.query_pairs_mut().append_pair(name, &value);
    }
    // `Url` would take a `%` for an escape that is already there.
    let escape = |text: String| text.replace('%', "%25");
    let has_user = user.is_none_or(|user| url.set_username(&escape(user)).is_ok());
    let has_password = password.is_none_or(|password| url.set_password(Some(&escape(password))).is_ok());
    if has_user && has_password { Ok((dialect, url)) } else { Err(not_a_url()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(jdbc: &str) -> Result<String, String> {
        parse(jdbc, None, None).map(|(_, url)| url.into()).map_err(|error| error.to_string())
    }

    #[test]
    fn tls_settings_are_carried_over_and_tuning_is_not() {
        for (jdbc, expected) in [
            ("jdbc:postgresql://db/a?ssl=true&user=u&tcpKeepAlive=true", "postgresql://u@db/a?sslmode=verify-full"),
            ("jdbc:mysql://db:1/a?useSSL=false&serverTimezone=UTC", "mysql://db:1/a?ssl-mode=DISABLED"),
            (
                "jdbc:mysql://db/a?verifyServerCertificate=true&useSSL=true",
                "mysql://db/a?ssl-mode=REQUIRED&ssl-mode=VERIFY_CA",
            ),
        ] {
            assert_eq!(url(jdbc).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_url_that_cannot_be_honoured_is_refused_without_being_quoted() {
        for jdbc in [
            "jdbc:derby:memory:a;password=hunter2",
            "jdbc:postgresql://a,b/c?password=hunter2",
            "jdbc:mysql://db/a?trustCertificateKeyStorePassword=hunter2",
        ] {
            let error = url(jdbc).unwrap_err();
            assert!(error.contains(JDBC_URL.key()) && !error.contains("hunter2"), "{error}");
        }
    }
}
