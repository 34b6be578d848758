//! The lab's API server on this machine's loopback, since a browser is not on the lab's network.

use std::fs::OpenOptions;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::harness::Cluster;
use crate::lab;

pub(super) struct Door {
    listener: TcpListener,
    api_server: String,
    /// The administrator's, for programs outside the lab.
    pub(super) kubeconfig: PathBuf,
}

impl Door {
    pub(super) fn open(cluster: &Cluster) -> Result<Self> {
        let listener = lab::outside(|| Ok(TcpListener::bind("127.0.0.1:0")?))?;
        let mut config: Value = serde_json::from_str(&cluster.kubectl(&["config", "view", "--raw", "-o", "json"])?)?;
        let entry = &mut config["clusters"][0]["cluster"];
        let server = entry["server"].as_str().and_then(|url| url.strip_prefix("https://"));
        let api_server = server.context("the kubeconfig names no server")?.to_owned();
        entry["server"] = format!("https://{}", listener.local_addr()?).into();
        entry["tls-server-name"] = "kubernetes".into();

        let kubeconfig = lab::state_dir().join("outside.conf");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&kubeconfig)?;
        file.write_all(config.to_string().as_bytes())?;
        Ok(Self { listener, api_server, kubeconfig })
    }

    pub(super) async fn serve(self) -> Result<()> {
        self.listener.set_nonblocking(true)?;
        let (listener, mut connections) = (tokio::net::TcpListener::from_std(self.listener)?, JoinSet::new());
        loop {
            let ((mut visitor, _), api_server) = (listener.accept().await?, self.api_server.clone());
            connections.spawn(async move {
                let mut server = TcpStream::connect(api_server).await?;
                visitor.set_nodelay(true).and(server.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut visitor, &mut server).await
            });
            while connections.try_join_next().is_some() {}
        }
    }
}
