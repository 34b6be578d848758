//! Where a session job's jar may come from. The operator fetches it, so the administrator decides.

use std::net::{IpAddr, Ipv4Addr};

use drey_api::config::Config;
use drey_api::{Problem, options};
use url::{Host, Url};

/// The schemes that Drey can fetch.
const KNOWN: [&str; 15] = [
    "http", "https", "file", "s3", "s3a", "s3p", "gs", "abfs", "abfss", "wasb", "wasbs", "oss", "hdfs", "webhdfs",
    "swebhdfs",
];

/// Checks a `jarURI`, or the target of a redirect, as far as that takes no name lookup.
pub fn locate(uri: &str, options: &Config) -> Result<Url, Problem> {
    let url = Url::parse(uri)
        .map_err(|_| problem("it is not a URI with a scheme", "write it as in `https://host/job.jar`"))?;
    let scheme = url.scheme();
    if scheme == "local" {
        let fix = "serve the jar over https, or put it on the cluster's class path and set only `entryClass`";
        return Err(problem("`local:` names a file in the image, which a session job cannot use", fix));
    }
    if !KNOWN.contains(&scheme) {
        let fix = "serve the jar over https, WebHDFS or an object store, or put it on the cluster's class path";
        return Err(problem(&format!("Drey cannot fetch from `{scheme}:`"), fix));
    }
    if !options.get(&options::ARTIFACT_SCHEMES).iter().any(|allowed| allowed.eq_ignore_ascii_case(scheme)) {
        let fix = format!("have the administrator add it to `{}`", options::ARTIFACT_SCHEMES.key());
        return Err(problem(&format!("the scheme `{scheme}` is not allowed"), &fix));
    }
    if scheme == "hdfs" {
        namenodes(&url, options)?;
    }
    // The operator reads these with rights of its own, which must not fetch a tenant anything but a jar.
    if !["http", "https"].contains(&scheme) && url.path().rsplit_once('.').is_none_or(|(_, ending)| ending != "jar") {
        return Err(problem("its path does not end in `.jar`", "rename the file, or serve it over https"));
    }
    let literal = match url.host() {
        Some(Host::Ipv4(address)) => Some(address.into()),
        Some(Host::Ipv6(address)) => Some(address.into()),
        _ => None,
    };
    if literal.is_some_and(is_restricted) && needs_public_host(uri, options) {
        return Err(restricted_host());
    }
    Ok(url)
}

/// Whether the rule on restricted hosts applies to `uri`, as it was written.
pub fn needs_public_host(uri: &str, options: &Config) -> bool {
    let is_trusted = |prefix: &options::UriPrefix| lies_below(uri, &prefix.0).unwrap_or(false);
    options.get(&options::RESTRICT_ARTIFACT_HOSTS)
        && !options.get(&options::TRUSTED_ARTIFACT_URIS).iter().any(is_trusted)
}

fn lies_below(uri: &str, prefix: &str) -> Option<bool> {
    let (url, prefix) = (Url::parse(uri).ok()?, Url::parse(prefix).ok()?);
    // A server may decode these, or drop what follows a semicolon, before it resolves the path.
    // Parsing resolves dots and drops tabs, so both the written path and the one that is sent count.
    let written = format!("{}{}", uri.split(['?', '#']).next()?, url.path()).to_lowercase();
    let decoded =
        written.replace("%25", "%").replace("%2e", ".").replace("%2f", "/").replace("%5c", "/").replace("%3b", ";");
    let has_dots = decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")));
    let has_user = !url.username().is_empty() || url.password().is_some();
    let is_same_server = url.scheme() == prefix.scheme()
        && url.host() == prefix.host()
        && url.port_or_known_default() == prefix.port_or_known_default();
    let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'))?;
    Some(is_same_server && !has_user && !has_dots && (rest.is_empty() || rest.starts_with('/')))
}

/// The WebHDFS addresses of the file system that an `hdfs:` URI names.
pub fn namenodes(url: &Url, options: &Config) -> Result<Vec<Url>, Problem> {
    let (key, known) = (options::HDFS_NAMENODES.key(), options.get(&options::HDFS_NAMENODES));
    let parse = |text: &str| Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let listed = known.get(url.host_str().unwrap_or("default"));
    listed.and_then(|list| list.split(';').map(parse).collect()).ok_or_else(|| {
        problem(
            "Drey reads `hdfs:` through WebHDFS, and has no http(s) address of a NameNode for this host",
            &format!("have the administrator set `{key}.<host>`, or write `webhdfs://<namenode>:9870/<path>`"),
        )
    })
}

pub fn restricted_host() -> Problem {
    let (trusted, key) = (options::TRUSTED_ARTIFACT_URIS.key(), options::RESTRICT_ARTIFACT_HOSTS.key());
    problem(
        "its host is a restricted address",
        &format!("use a public host, or have the administrator list it in `{trusted}` or set `{key}` to false"),
    )
}

/// A fault of the `jarURI`.
pub fn problem(cause: &str, fix: &str) -> Problem {
    Problem::new("spec.job.jarURI", cause, fix)
}

/// Addresses behind which the operator's own pod, its node or a private network may be.
pub fn is_restricted(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_shared = first == 100 && second & 0xc0 == 64;
            v4.is_loopback() || v4.is_link_local() || v4.is_private() || is_shared || first == 0 || first >= 224
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and the old compatible form carry an IPv4 address. The second covers `::` and `::1`.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0, 0, 0, 0, 0, 0, high, low] => {
                is_restricted(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Unique local, link-local, site-local and multicast.
            [first, ..] => first >= 0xfc00,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restricted_addresses_are_known_in_every_spelling() {
        let is_refused = |host| locate(&format!("https://{host}/a.jar"), &Config::default()).is_err();
        for host in
            ["127.1", "0x7f000001", "10.0.0.1", "169.254.1.1", "100.64.0.1", "[::1]", "[fd00::1]", "[::ffff:10.0.0.1]"]
        {
            assert!(is_refused(host), "{host}");
        }
        assert!(!["example.com", "203.0.113.1", "[2001:db8::1]"].into_iter().any(is_refused));
    }

    #[test]
    fn only_what_lies_below_a_trusted_prefix_is_exempt() {
        let prefixes = "https://repo.test/releases/; ;http://other.test:8080";
        let options = Config::from_iter([(options::TRUSTED_ARTIFACT_URIS.key(), prefixes)]);
        for uri in
            ["https://REPO.test:443/releases/a/b.jar?x=../y", "https://repo.test/releases", "http://other.test:8080/a"]
        {
            assert!(!needs_public_host(uri, &options), "{uri}");
        }
        for uri in [
            "http://repo.test/releases/a.jar",
            "https://repo.test:8443/releases/a.jar",
            "https://repo.test.example.com/releases/a.jar",
            "https://repo.test/releases-old/a.jar",
            "https://user@repo.test/releases/a.jar",
            "https://repo.test/releases/../a.jar",
            "https://repo.test/releases/./a.jar",
            "https://repo.test/releases/%2E%2e%2fa.jar",
            "https://repo.test/releases/..;/a.jar",
            "https://repo.test/releases/..%2\tfa.jar",
            "https://repo.test/releases/.\n.;/a.jar",
        ] {
            assert!(needs_public_host(uri, &options), "{uri}");
        }
        for prefix in
            ["repo.test/releases", "https://user@repo.test/", "https://repo.test/?a", "https://a.test,https://b.test"]
        {
            let options = Config::from_iter([(options::TRUSTED_ARTIFACT_URIS.key(), prefix)]);
            assert!(options.try_get(&options::TRUSTED_ARTIFACT_URIS).is_err(), "{prefix}");
        }
    }

    #[test]
    fn a_scheme_is_refused_by_name() {
        let cause = |uri| locate(uri, &Config::default()).unwrap_err().cause;
        assert_eq!(cause("FILE:///etc/passwd"), "the scheme `file` is not allowed");
        assert_eq!(cause("ftp://host/a.jar"), "Drey cannot fetch from `ftp:`");
    }
}
