//! The proxy in `JVM_ARGS`, for jars and the event sink. Each property corresponds to one of the usual
//! environment variables, and a variable that is set takes precedence.

use drey_api::config::Config;
use reqwest::{NoProxy, Proxy};
use url::Url;

const EXCEPTIONS: &str = "http.nonProxyHosts";
/// The JVM sends these to no proxy either.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.0/8", "::1"];

#[derive(Debug, Default)]
struct Translation {
    variables: Vec<(&'static str, String)>,
    warnings: Vec<String>,
}

/// Empty if `JVM_ARGS` names no proxy. The HTTP client then reads the environment itself.
pub(crate) fn proxies(properties: &Config, environment: impl Fn(&str) -> Option<String>) -> Result<Vec<Proxy>, String> {
    let Translation { variables, warnings } = translate(properties)?;
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    if variables.is_empty() {
        return Ok(Vec::new());
    }
    let value = |name: &str| {
        let translated = || variables.iter().find(|(other, _)| *other == name).map(|(_, value)| value.clone());
        environment(name).or_else(|| environment(&name.to_lowercase())).or_else(translated)
    };
    let direct = value("NO_PROXY").and_then(|hosts| NoProxy::from_string(&hosts));
    let proxies = [
        value("HTTP_PROXY").map(Proxy::http),
        value("HTTPS_PROXY").map(Proxy::https),
        value("ALL_PROXY").map(Proxy::all),
    ];
    // reqwest, too, ignores a variable that is empty or not a URL.
    Ok(proxies.into_iter().filter_map(|proxy| Some(proxy?.ok()?.no_proxy(direct.clone()))).collect())
}

fn translate(properties: &Config) -> Result<Translation, String> {
    let mut translation = Translation::default();
    for (variable, scheme, default_port) in [("HTTP_PROXY", "http", "80"), ("HTTPS_PROXY", "https", "443")] {
        translation.variables.extend(address(properties, scheme, default_port)?.map(|url| (variable, url.into())));
    }
    if properties.raw("socksProxyHost").is_some() {
        translation.warnings.push("`-DsocksProxyHost` in JVM_ARGS has no effect; use an HTTP proxy".into());
    }
    if translation.variables.is_empty() {
        return Ok(translation);
    }
    let mut direct = LOOPBACK.map(String::from).to_vec();
    let patterns = properties.raw(EXCEPTIONS).unwrap_or_default().trim_matches(['"', '\'']).split('|');
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        match exception(pattern) {
            Some(entry) => direct.push(entry),
            None => translation
                .warnings
                .push(format!("`{pattern}` in `-D{EXCEPTIONS}` has no effect; use a host, `*.domain` or `10.1.*`")),
        }
    }
    translation.variables.push(("NO_PROXY", direct.join(",")));
    Ok(translation)
}

fn address(properties: &Config, scheme: &str, default_port: &str) -> Result<Option<Url>, String> {
    let property = |name| properties.raw(&format!("{scheme}.proxy{name}")).filter(|value| !value.is_empty());
    let Some(host) = property("Host") else { return Ok(None) };
    let bad = |name, what| format!("`-D{scheme}.proxy{name}` in JVM_ARGS is not {what}; correct it in `jvmArgs`");
    let port: u16 = property("Port").unwrap_or(default_port).parse().map_err(|_| bad("Port", "a port"))?;
    let host = url::Host::parse(host).map_err(|_| bad("Host", "a host name"))?;
    let mut url = Url::parse(&format!("http://{host}:{port}")).map_err(|_| bad("Host", "a host name"))?;
    if let Some(user) = property("User") {
        // The library escapes all but `%`, and refuses only a URL that has no host.
        let _ = url.set_username(&user.replace('%', "%25"));
        let _ = url.set_password(property("Password").map(|password| password.replace('%', "%25")).as_deref());
    }
    Ok(Some(url))
}

fn exception(pattern: &str) -> Option<String> {
    if pattern == "*" || !pattern.contains('*') {
        return Some(pattern.trim_matches(['[', ']']).into());
    }
    if let Some(domain) = pattern.strip_prefix("*.").filter(|domain| !domain.contains('*')) {
        return Some(format!(".{domain}"));
    }
    let known: Vec<u8> =
        pattern.trim_end_matches(".*").split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    let octet = |index: usize| known.get(index).copied().unwrap_or(0);
    (known.len() < 4).then(|| format!("{}.{}.{}.0/{}", octet(0), octet(1), octet(2), 8 * known.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(arguments: &str) -> Result<Translation, String> {
        translate(&drey_tls::jvm_properties(arguments))
    }

    #[test]
    fn the_jvms_proxy_becomes_the_usual_variables() {
        let Translation { variables, warnings } = of("-Xmx1g -Dhttps.proxyHost=proxy.example -Dhttps.proxyPort=3128 \
            -Dhttps.proxyUser=a -Dhttps.proxyPassword=p@ss%41 -Dhttp.nonProxyHosts=*.svc|10.96.*|nexus|build-*")
        .unwrap();
        let direct = "localhost,127.0.0.0/8,::1,.svc,10.96.0.0/16,nexus";
        assert_eq!(
            variables,
            [("HTTPS_PROXY", "http://a:p%40ss%2541@proxy.example:3128/".into()), ("NO_PROXY", direct.into())]
        );
        assert!(warnings.len() == 1 && warnings[0].contains("`build-*`"), "{warnings:?}");
        assert!(of("-Xmx1g -Dhttp.nonProxyHosts=a").unwrap().variables.is_empty());
    }

    #[test]
    fn a_bad_address_names_its_property() {
        assert!(of("-Dhttp.proxyHost=http://a").unwrap_err().contains("`-Dhttp.proxyHost`"));
        assert!(of("-Dhttp.proxyHost=a -Dhttp.proxyPort=x").unwrap_err().contains("`-Dhttp.proxyPort`"));
    }

    /// A server on loopback that answers every request with `name`, and the credentials meant for a proxy.
    async fn server(name: &'static str) -> u16 {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let answer = async move |headers: http::HeaderMap| {
            format!("{name}{}", headers.get("proxy-authorization").map_or("", |login| login.to_str().unwrap()))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        port
    }

    #[tokio::test]
    async fn a_request_takes_the_jvms_proxy_unless_a_variable_says_otherwise() {
        let (origin, jvm, other) = (server("origin").await, server("jvm: ").await, server("other").await);
        let properties = drey_tls::jvm_properties(&format!(
            "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={jvm} -Dhttp.proxyUser=a -Dhttp.proxyPassword=p@ss"
        ));
        let other = format!("127.0.0.1:{other}");
        for (variables, expected) in [
            (&[][..], "origin"),
            (&[("NO_PROXY", "")], "jvm: Basic YTpwQHNz"),
            (&[("NO_PROXY", ""), ("http_proxy", &other)], "other"),
            (&[("NO_PROXY", ""), ("HTTP_PROXY", ""), ("ALL_PROXY", &other)], "other"),
        ] {
            let environment = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            let proxies = proxies(&properties, environment).unwrap();
            let network = drey_jars::Network { tls: drey_tls::web_client_config(&[]), proxies };
            let client = network.client(reqwest::Client::builder()).unwrap();
            let reply = client.get(format!("http://127.0.0.1:{origin}/")).send().await.unwrap();
            assert_eq!(reply.text().await.unwrap(), expected, "{variables:?}");
        }
    }
}
