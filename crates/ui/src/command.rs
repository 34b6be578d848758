//! The flags of `drey ui`, and its process.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use drey_cli::cluster::{Cluster, ClusterArgs, OperatorArgs};
use drey_process::{KeepAlive, Server, ServerLimits};
use http::HeaderName;
use tokio::net::TcpListener;
use tokio::runtime::LocalRuntime;
use tokio::signal::unix::{SignalKind, signal};
use url::Url;

use crate::flink_ui::FlinkUi;
use crate::links::Link;
use crate::site::{Access, Site};
use crate::{routes, ticket};

/// An OIDC proxy's cookies and token make for long headers.
const LIMITS: ServerLimits = ServerLimits {
    connections: 512,
    grace: Duration::from_secs(1),
    header_bytes: 128 << 10,
    keep_alive: KeepAlive::On { idle: Duration::from_mins(2) },
};

#[derive(Debug, clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, conflicts_with = "shared")]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
    /// Offer no action, and refuse each
    #[arg(long)]
    read_only: bool,
    /// A link on each job's page. The URL may have {namespace}, {name}, {cluster} and {job_id}
    #[arg(long = "link", value_name = "NAME=URL")]
    #[expect(clippy::doc_markdown, reason = "the comment is the flag's help")]
    links: Vec<Link>,
    #[command(flatten)]
    shared: SharedArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Shared mode")]
struct SharedArgs {
    /// Serve a team behind its OIDC proxy, with each request's token and not the kubeconfig's credentials
    #[arg(long, requires_all = ["public_url", "listen"])]
    shared: bool,
    /// The page's address in a browser
    #[arg(long, value_name = "URL", requires = "shared", value_parser = parse_root)]
    public_url: Option<Url>,
    /// Where the page is served, such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDRESS", requires = "shared")]
    listen: Option<SocketAddr>,
    /// The address of Flink's own pages in a browser, on another origin [default: no link to them]
    #[arg(long, value_name = "URL", requires_all = ["shared", "flink_listen"], value_parser = parse_root)]
    flink_url: Option<Url>,
    /// Where Flink's own pages are served
    #[arg(long, value_name = "ADDRESS", requires = "flink_url")]
    flink_listen: Option<SocketAddr>,
    /// The header in which the proxy passes the user's token
    #[arg(long, value_name = "NAME", default_value = "Authorization", requires = "shared")]
    token_header: HeaderName,
}

/// The result ends in `/`.
fn parse_root(text: &str) -> Result<Url, String> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).map_err(|error| error.to_string())?;
    let is_plain = url.path().chars().all(|it| it.is_ascii_alphanumeric() || "/-_.".contains(it));
    if ["http", "https"].contains(&url.scheme()) && is_plain && url.query().or(url.fragment()).is_none() {
        return Ok(url);
    }
    Err("expected an address such as https://drey.example.com or https://example.com/drey".into())
}

/// A port, and the address under which a browser reaches it.
struct Entrance {
    listener: TcpListener,
    root: Url,
}

impl Entrance {
    async fn public(address: SocketAddr, root: &Url) -> Result<Self> {
        Ok(Self { listener: bind(address).await?, root: root.clone() })
    }

    async fn loopback(port: u16, path: &str) -> Result<Self> {
        let listener = bind((Ipv4Addr::LOCALHOST, port).into()).await?;
        Ok(Self { root: Url::parse(&format!("http://{}/{path}", listener.local_addr()?))?, listener })
    }

    async fn serve(self, router: Router) {
        Server { router, tls: None, limits: LIMITS }.serve(self.listener, std::future::pending(), Duration::ZERO).await
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

impl Ui {
    pub fn main(self) -> ExitCode {
        // The commands' code runs on one thread.
        let outcome = LocalRuntime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(self.run()));
        let Err(error) = outcome else { return ExitCode::SUCCESS };
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    }

    async fn run(self) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // In shared mode, this only checks the kubeconfig.
        let cluster = Cluster::connect(&self.cluster).await?;
        let (pages, flink) = self.entrances().await?;
        let access = if self.shared.shared {
            Access::Shared { token_header: self.shared.token_header }
        } else {
            Access::Own(cluster)
        };
        let site = Site {
            root: pages.root.clone(),
            access,
            is_read_only: self.read_only,
            links: self.links,
            cluster: self.cluster,
            operator: self.operator,
        };
        let flink_ui = flink.as_ref().map(|entrance| Arc::new(FlinkUi::new(entrance.root.clone())));
        writeln!(std::io::stdout(), "{}", site.root)?;
        if !self.no_browser
            && !self.shared.shared
            && let Err(error) = open::that_detached(site.root.as_str())
        {
            eprintln!("No browser could be started ({error}). Open the address by hand.");
        }
        let serve_flink = async {
            match flink.zip(flink_ui.clone()) {
                Some((entrance, flink_ui)) => entrance.serve(flink_ui.router()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = pages.serve(routes::router(site, flink_ui.clone())) => {}
            () = serve_flink => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        Ok(())
    }

    /// That of Drey's pages, and that of Flink's.
    async fn entrances(&self) -> Result<(Entrance, Option<Entrance>)> {
        let SharedArgs { public_url, listen, flink_url, flink_listen, .. } = &self.shared;
        let Some((address, root)) = listen.zip(public_url.as_ref()) else {
            let pages = Entrance::loopback(self.port.unwrap_or(0), &format!("{}/", ticket::random())).await?;
            return Ok((pages, Some(Entrance::loopback(0, "").await?)));
        };
        let pages = Entrance::public(address, root).await?;
        let Some((address, flink_root)) = flink_listen.zip(flink_url.as_ref()) else { return Ok((pages, None)) };
        ensure!(
            flink_root.origin() != root.origin(),
            "--flink-url needs another origin than --public-url, since a tenant controls what Flink serves"
        );
        Ok((pages, Some(Entrance::public(address, flink_root).await?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_address_is_a_plain_directory() {
        assert_eq!(parse_root("https://a.example/drey").unwrap().as_str(), "https://a.example/drey/");
        for text in ["a.example", "ftp://a.example", "https://a.example/?b", "https://a.example/:b"] {
            assert!(parse_root(text).is_err(), "{text}");
        }
    }
}
