//! Jars in HDFS, through WebHDFS: a NameNode redirects to a DataNode, which sends the file.

use drey_api::config::StringMap;
use drey_flink::artifact;
use reqwest::{Response, StatusCode};
use url::Url;

use crate::download::{Download, FetchError, Given, Network};
use crate::transport::{self, Reach};

pub(crate) async fn open(
    uri: &Url,
    Given { options, environment, network }: Given<'_>,
) -> Result<Download, FetchError> {
    // The DataNodes of a NameNode that the administrator named are as private as it is.
    let (namenodes, reach) = match artifact::namenodes(uri, options) {
        Ok(named) => (named, Reach::Anywhere),
        Err(_) => (vec![own_address(uri)?], Reach::of_tenant(uri.as_str(), options)),
    };
    // A standby refuses every read, and it is the active one's answer that explains a failure.
    let mut failure = None;
    for namenode in namenodes {
        match get(file_at(namenode, uri, environment), reach, network).await {
            Ok(response) if response.status() == StatusCode::FORBIDDEN => failure = Some(forbidden()),
            Ok(response) => return read(response, reach, network).await,
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(forbidden))
}

async fn read(response: Response, reach: Reach, network: &Network) -> Result<Download, FetchError> {
    if response.status() == StatusCode::UNAUTHORIZED {
        let words = "HDFS asks for authentication, and Drey has no Kerberos; set HADOOP_USER_NAME for the operator if \
                     that is enough, or serve the jar over https, as through a Knox gateway";
        return Err(FetchError::Failed(words.into()));
    }
    match transport::redirection(&response)? {
        // A gateway sends the file itself.
        None => transport::download(response, transport::failed),
        Some(datanode) if response.url().scheme() == "https" && datanode.scheme() != "https" => {
            Err(FetchError::Failed("the NameNode redirects from https to http".into()))
        }
        Some(datanode) => transport::download(
            get(datanode, reach, network).await.map_err(transport::after_redirect)?,
            transport::failed,
        ),
    }
}

async fn get(url: Url, reach: Reach, network: &Network) -> Result<Response, FetchError> {
    transport::client_for(&url, reach, network).await?.get(url).send().await.map_err(transport::failed)
}

fn own_address(uri: &Url) -> Result<Url, FetchError> {
    let (scheme, port) = if uri.scheme() == "swebhdfs" { ("https", 9871) } else { ("http", 9870) };
    let address = uri.host_str().map(|host| format!("{scheme}://{host}:{}", uri.port().unwrap_or(port)));
    let address = address.and_then(|address| address.parse().ok());
    address.ok_or_else(|| FetchError::bad_uri("it names no host", "write it as in `webhdfs://namenode:9870/job.jar`"))
}

/// Of `uri`, only the path is used, so that a tenant chooses neither the operation nor the user.
fn file_at(mut namenode: Url, uri: &Url, environment: &StringMap) -> Url {
    // In an HTTP URL a backslash is a separator, and `..\` would lead out of the file system.
    // A servlet drops what follows a semicolon, which would leave a path that does not end in `.jar`.
    let file = uri.path().replace('\\', "%5C").replace(';', "%253B").replace("%3B", "%253B").replace("%3b", "%253B");
    let path = format!("{}/webhdfs/v1{file}", namenode.path().trim_end_matches('/'));
    namenode.set_path(&path);
    let user = environment.get("HADOOP_USER_NAME").map(|name| ("user.name", name));
    namenode.query_pairs_mut().append_pair("op", "OPEN").extend_pairs(user);
    namenode
}

fn forbidden() -> FetchError {
    let words = "HDFS answered 403 Forbidden; see that a NameNode is active, and that the operator's HADOOP_USER_NAME \
                 may read the file";
    FetchError::Failed(words.into())
}
