//! Each kind of source, against stand-ins that note what they are asked.
#![cfg(test)]

mod support;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use drey_api::options::{self, ARTIFACT_SCHEMES, MAX_ARTIFACT_SIZE, RESTRICT_ARTIFACT_HOSTS};
use futures_util::{StreamExt, stream};
use support::Operator;

const JAR: &str = "PK and so on";
const RESTRICTED: &str = "its host is a restricted address";

#[derive(Clone, Debug)]
struct Asked {
    target: String,
    headers: HeaderMap,
}

impl Asked {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

struct Server {
    url: String,
    port: u16,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    async fn start(answer: impl Fn(&Asked) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, asked) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<_>>>::default());
        let noted = asked.clone();
        let handle = move |request: Request| {
            let asked = Asked { target: request.uri().to_string(), headers: request.headers().clone() };
            noted.lock().unwrap().push(asked.clone());
            std::future::ready(answer(&asked))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self { url: format!("http://127.0.0.1:{port}"), port, asked }
    }

    async fn with_jar() -> Self {
        Self::start(|_| jar()).await
    }

    async fn redirecting_to(url: String) -> Self {
        Self::start(move |_| Redirect::temporary(&url).into_response()).await
    }

    async fn answering(status: StatusCode) -> Self {
        Self::start(move |asked| (status, format!("{:?}", asked.headers)).into_response()).await
    }

    fn last(&self) -> Asked {
        self.asked.lock().unwrap().last().unwrap().clone()
    }

    fn requests(&self) -> usize {
        self.asked.lock().unwrap().len()
    }
}

fn jar() -> Response {
    ([("etag", "\"1\""), ("last-modified", "Fri, 25 Dec 2026 10:00:00 GMT")], JAR).into_response()
}

fn unrestricted() -> Operator {
    Operator::new().option(RESTRICT_ARTIFACT_HOSTS.key(), "false")
}

#[tokio::test]
async fn a_restricted_host_is_never_connected_to() {
    let server = Server::with_jar().await;
    for host in ["http://localhost", "http://127.0.0.1", "webhdfs://localhost", "webhdfs://127.1"] {
        Operator::new().refuses(&format!("{host}:{}/a.jar", server.port), RESTRICTED).await;
    }
    assert_eq!(server.requests(), 0);
    assert_eq!(unrestricted().text(&format!("http://localhost:{}/a.jar", server.port)).await.unwrap(), JAR);
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_host() {
    let second = Server::with_jar().await;
    let first = Server::redirecting_to(format!("{}/b", second.url)).await;
    let mut operator = unrestricted();
    operator.headers.insert("x-token".into(), "hunter2".into());
    assert_eq!(operator.text(&first.url).await.unwrap(), JAR);
    assert_eq!((first.last().header("x-token"), second.last().header("x-token")), ("hunter2", ""));
}

#[tokio::test]
async fn a_redirect_keeps_to_the_allowed_schemes_and_comes_to_an_end() {
    let target = Server::with_jar().await;
    for (location, words) in [
        (format!("https://127.0.0.1:{}/", target.port), "it redirects, and there the scheme `https` is not allowed"),
        ("file:///a.jar".into(), "something that is not HTTP"),
        ("/again".into(), "more than 10 redirects"),
    ] {
        unrestricted().refuses(&Server::redirecting_to(location).await.url, words).await;
    }
}

#[tokio::test]
async fn the_size_limit_holds_whether_or_not_the_size_is_announced() {
    let endless = || stream::repeat_with(|| Ok::<_, std::io::Error>(JAR));
    let unannounced = Server::start(move |_| Body::from_stream(endless()).into_response()).await;
    let operator = unrestricted().option(MAX_ARTIFACT_SIZE.key(), "11 bytes");
    operator.refuses(&unannounced.url, MAX_ARTIFACT_SIZE.key()).await;
    assert!(operator.open(&Server::with_jar().await.url).await.is_err());
}

#[tokio::test]
async fn the_java_operators_size_limit_holds_for_http_alone() {
    let (server, key) = (Server::with_jar().await, options::MAX_HTTP_ARTIFACT_SIZE.key());
    unrestricted().option(key, "11 bytes").refuses(&server.url, key).await;
    let roomy = unrestricted().option(key, "12 bytes");
    assert_eq!(roomy.text(&server.url).await.unwrap(), JAR);
    roomy.option(MAX_ARTIFACT_SIZE.key(), "11 bytes").refuses(&server.url, MAX_ARTIFACT_SIZE.key()).await;
    let files = tempfile::tempdir().unwrap();
    std::fs::write(files.path().join("a.jar"), JAR).unwrap();
    let on_disk = format!("file://{}/a.jar", files.path().display());
    assert_eq!(Operator::new().option(key, "1 bytes").text(&on_disk).await.unwrap(), JAR);
}

#[tokio::test]
async fn a_silent_server_meets_the_socket_timeout() {
    let stalling = || stream::iter([Ok::<_, std::io::Error>(JAR)]).chain(stream::pending());
    let in_body = Server::start(move |_| Body::from_stream(stalling()).into_response()).await;
    let before_reply = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let key = options::ARTIFACT_SOCKET_TIMEOUT.key();
    for url in [in_body.url, format!("http://{}", before_reply.local_addr().unwrap())] {
        unrestricted().option(key, "200 ms").refuses(&url, key).await;
    }
}

#[test]
fn the_total_timeout_holds_for_http_alone() {
    let set = [(options::ARTIFACT_TOTAL_TIMEOUT.key(), "20 min")].into_iter().collect();
    let minutes = |uri, config| drey_jars::time_limit(Some(uri), config).0.as_secs() / 60;
    assert_eq!([minutes("https://a.test/a.jar", &set), minutes("s3://a/a.jar", &set)], [20, 5]);
    assert_eq!(options::submission_timeout(&set).as_secs() / 60, 25);
}

#[tokio::test]
async fn a_trusted_prefix_opens_one_path_and_no_redirect_out_of_it() {
    let (server, key) = (Server::with_jar().await, options::TRUSTED_ARTIFACT_URIS.key());
    let leaving = Server::redirecting_to(format!("{}/private/a.jar", server.url)).await;
    let operator = Operator::new().option(key, &format!("{}/releases/;{}", server.url, leaving.url));
    operator.refuses(&format!("{}/private/a.jar", server.url), key).await;
    operator.refuses(&format!("{}/a.jar", leaving.url), "it redirects, and there its host is a restricted").await;
    assert_eq!(server.requests(), 0);
    assert_eq!(operator.text(&format!("{}/releases/a.jar", server.url)).await.unwrap(), JAR);
}

#[tokio::test]
async fn federated_google_credentials_are_refused_by_name() {
    let (store, file) = (Server::with_jar().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, r#"{"type": "external_account"}"#).unwrap();
    let operator = Operator::new().option("gs.storage.root.url", &store.url);
    let operator = operator.variable("GOOGLE_APPLICATION_CREDENTIALS", &file.path().to_string_lossy());
    operator.refuses("gs://jars/a.jar", "workload identity federation").await;
}

#[tokio::test]
async fn an_error_does_not_repeat_the_uri() {
    let server = Server::answering(StatusCode::NOT_FOUND).await;
    let error = unrestricted().refuses(&format!("{}/a.jar?signature=hunter2", server.url), "404").await;
    assert!(!error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn only_a_jar_is_read_with_the_operators_own_rights() {
    let files = tempfile::tempdir().unwrap();
    std::fs::write(files.path().join("a.jar"), JAR).unwrap();
    std::fs::write(files.path().join("token"), "hunter2").unwrap();
    std::os::unix::fs::symlink("token", files.path().join("link.jar")).unwrap();
    let (store, root) = (Server::with_jar().await, files.path().display());
    let operator = with_stores(&store);

    assert_eq!(operator.text(&format!("file://{root}/a.jar")).await.unwrap(), JAR);
    operator.refuses(&format!("file://{root}/link.jar"), "no file `*.jar`").await;
    for uri in [&format!("file://{root}/token"), "s3://bucket/state/_metadata", "s3://bucket/secret?.jar"] {
        operator.refuses(uri, "does not end in `.jar`").await;
    }
    assert_eq!(store.requests(), 0);
}

#[tokio::test]
async fn what_cannot_be_fetched_is_refused_with_the_way_round() {
    let store = Server::with_jar().await;
    let operator = with_stores(&store).option("fs.oss.endpoint", "");
    for (uri, words) in [
        ("viewfs://cluster/a.jar", "cannot fetch from `viewfs:`"),
        ("hdfs://cluster/a.jar", "drey.artifacts.hdfs.namenodes.<host>"),
        ("oss://bucket/a.jar", "fs.oss.endpoint"),
        ("s3p://bucket/a.jar", ARTIFACT_SCHEMES.key()),
        ("s3://key:secret@bucket/a.jar", "`s3://bucket/job.jar`"),
        ("s3://../a.jar", "`s3://bucket/job.jar`"),
        ("s3://bucket/%2e%2e%2fother/a.jar", "its path"),
        ("abfss://jars@account.dfs.localhost/a.jar", "container@account.dfs.core.windows.net"),
    ] {
        operator.refuses(uri, words).await;
    }
    assert_eq!(store.requests(), 0);
}

fn with_azure(operator: Operator, store: &Server) -> Operator {
    operator.variable("AZURE_STORAGE_ACCOUNT_NAME", "acme").variable("AZURE_STORAGE_ENDPOINT", &store.url)
}

/// Each endpoint is private, which the administrator's own may be.
fn with_stores(store: &Server) -> Operator {
    let keys = ["s3.endpoint", "fs.oss.endpoint", "gs.storage.root.url"];
    with_azure(keys.iter().fold(Operator::new(), |operator, key| operator.option(key, &store.url)), store)
        .option("s3.access-key", "amazon")
        .option("s3.secret-key", "secret")
        .option("fs.oss.accessKeyId", "alibaba")
        .option("fs.oss.accessKeySecret", "secret")
        .variable("GOOGLE_BEARER_TOKEN", "google")
        .option("fs.azure.account.key.acme.dfs.core.windows.net", "c2VjcmV0")
}

const IN_STORES: [&str; 5] = [
    "s3a://jars/v1/a%20b.jar",
    "oss://jars/v1/a%20b.jar",
    "gs://jars/v1/a%20b.jar",
    "abfss://jars@acme.dfs.core.windows.net/v1/a%20b.jar",
    "wasbs://jars@acme.blob.core.windows.net/v1/a%20b.jar",
];

#[tokio::test]
async fn each_store_gets_its_own_credentials_and_none_of_the_tenants_headers() {
    let store = Server::with_jar().await;
    let mut operator =
        with_stores(&store).variable("AWS_ACCESS_KEY_ID", "beaten").variable("AWS_SESSION_TOKEN", "beaten");
    operator.headers.insert("x-token".into(), "beaten".into());
    let signatures =
        ["Credential=amazon/", "Credential=alibaba/", "Bearer google", "SharedKey acme:", "SharedKey acme:"];
    for (uri, signature) in IN_STORES.into_iter().zip(signatures) {
        assert_eq!(operator.text(uri).await.unwrap(), JAR);
        let asked = store.last();
        assert_eq!(asked.target.replace("%2F", "/").replace("%2E", "."), "/jars/v1/a%20b.jar");
        assert!(
            asked.header("authorization").contains(signature) && !format!("{asked:?}").contains("beaten"),
            "{asked:?}"
        );
    }
}

#[tokio::test]
async fn a_workload_identity_is_traded_for_a_token() {
    let files = tempfile::tempdir().unwrap();
    std::fs::write(files.path().join("token"), "of the pod").unwrap();
    let token = r#"{"access_token": "traded", "expires_in": 3600}"#;
    let (store, authority) = (Server::with_jar().await, Server::start(move |_| token.into_response()).await);
    let operator = with_azure(Operator::new(), &store)
        .variable("AZURE_CLIENT_ID", "client")
        .variable("AZURE_TENANT_ID", "tenant")
        .variable("AZURE_AUTHORITY_HOST", &authority.url)
        .variable("AZURE_FEDERATED_TOKEN_FILE", files.path().join("token").to_str().unwrap());
    assert_eq!(operator.text(IN_STORES[3]).await.unwrap(), JAR);
    assert_eq!(store.last().header("authorization"), "Bearer traded");
    assert!(authority.last().header("content-length").parse::<u32>().unwrap() > 100);
}

#[tokio::test]
async fn a_pod_identity_is_traded_for_keys() {
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "of the pod").unwrap();
    let keys =
        r#"{"AccessKeyId": "traded", "SecretAccessKey": "s", "Token": "t", "Expiration": "2100-01-01T00:00:00Z"}"#;
    let (store, agent) = (Server::with_jar().await, Server::start(move |_| keys.into_response()).await);
    let operator = Operator::new()
        .option("s3.endpoint", &store.url)
        .variable("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent.url)
        .variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path().to_str().unwrap());
    assert_eq!(operator.text(IN_STORES[0]).await.unwrap(), JAR);
    assert_eq!(agent.last().header("authorization"), "of the pod");
    assert!(store.last().header("authorization").contains("Credential=traded/"));
}

#[tokio::test]
async fn a_bucket_in_another_region_is_found() {
    let store = Server::start(|asked| match asked.header("authorization") {
        signature if signature.contains("/eu-north-1/") => jar(),
        _ => (StatusCode::MOVED_PERMANENTLY, [("x-amz-bucket-region", "eu-north-1")]).into_response(),
    })
    .await;
    let operator = Operator::new()
        .variable("AWS_ENDPOINT_URL", &store.url)
        .variable("AWS_ACCESS_KEY_ID", "id")
        .variable("AWS_SECRET_ACCESS_KEY", "secret");
    assert_eq!((operator.text(IN_STORES[0]).await.unwrap().as_str(), store.requests()), (JAR, 2));
}

#[tokio::test]
async fn a_stores_refusal_is_explained_without_its_words_and_its_redirect_is_not_followed() {
    let refusing = with_stores(&Server::answering(StatusCode::FORBIDDEN).await);

    let error = refusing.variable("GOOGLE_BEARER_TOKEN", "hunter2").refuses(IN_STORES[2], "403 Forbidden").await;
    assert!(!error.contains("hunter2") && !error.contains("no credentials"), "{error}");

    let elsewhere = Server::with_jar().await;
    with_stores(&Server::redirecting_to(elsewhere.url.clone()).await).refuses(IN_STORES[0], "307").await;
    assert_eq!(elsewhere.requests(), 0);
}

#[tokio::test]
async fn hdfs_is_read_from_the_active_namenode_and_its_datanode() {
    let (datanode, standby) = (Server::with_jar().await, Server::answering(StatusCode::FORBIDDEN).await);
    let active = Server::redirecting_to(datanode.url.clone()).await;
    let operator = Operator::new()
        .option("drey.artifacts.hdfs.namenodes.prod", &format!("{};{}", standby.url, active.url))
        .variable("HADOOP_USER_NAME", "flink&co");
    assert_eq!(operator.text("hdfs://prod:8020/..\\jobs/a.jar?user.name=hdfs").await.unwrap(), JAR);
    assert_eq!(active.last().target, "/webhdfs/v1/..%5Cjobs/a.jar?op=OPEN&user.name=flink%26co");
    assert_eq!(unrestricted().text(&format!("webhdfs://localhost:{}/a.jar", active.port)).await.unwrap(), JAR);

    for (status, words) in [(StatusCode::NOT_FOUND, "404"), (StatusCode::UNAUTHORIZED, "Kerberos")] {
        let namenodes = format!("{};{}", standby.url, Server::answering(status).await.url);
        Operator::new()
            .option("drey.artifacts.hdfs.namenodes.default", &namenodes)
            .refuses("hdfs:///a.jar", words)
            .await;
    }
}
