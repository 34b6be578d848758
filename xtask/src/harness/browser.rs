//! A headless Chromium, driven through `chromedriver`.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::{eventually, free_port};
use crate::shell;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
];
/// Names, widths and colour schemes. A browser stays in the last.
const LOOKS: [(&str, u32, &str); 3] = [("phone", 390, "light"), ("dark", 1440, "dark"), ("light", 1440, "light")];
/// The driver's own click takes several steps, between which a live page may replace the element.
const CLICK: &str = "
    const wanted = document.querySelector(arguments[0]);
    wanted.scrollIntoView({block: 'center', inline: 'center'});
    const [box] = wanted.getClientRects();
    const hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    hit.click();
    return wanted.contains(hit);";

pub(crate) struct Browser {
    client: Client,
    /// How long a page may take to show something.
    pub(crate) patience: Duration,
    _driver: Driver,
}

/// The driver, and with it the browser's processes and files.
struct Driver {
    child: Child,
    _home: TempDir,
}

/// A command of chromedriver's own.
#[derive(Debug)]
struct Extension(&'static str, Value);

impl Browser {
    /// From Debian's packages, unless it is there.
    pub(crate) fn install() -> Result<()> {
        if Self::require().is_ok() {
            return Ok(());
        }
        shell::stage("Installing Chromium");
        shell::run(Command::new("apt-get").args(["update", "-qq"]))?;
        let packages = ["chromium", "chromium-driver", "fonts-dejavu-core"];
        shell::run(Command::new("apt-get").args(["install", "-y", "-qq", "--no-install-recommends"]).args(packages))
    }

    fn require() -> Result<()> {
        shell::require(
            "chromedriver",
            "Debian's packages `chromium` and `chromium-driver`, as `cargo xtask ui` installs them",
        )
    }

    pub(crate) async fn start() -> Result<Self> {
        Self::require()?;
        let (home, port) = (tempfile::tempdir()?, free_port()?);
        let child = Command::new("chromedriver")
            .arg(format!("--port={port}"))
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let (driver, patience) = (Driver { child, _home: home }, Duration::from_secs(20));
        let listens = async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok());
        eventually("chromedriver listens", patience, listens).await?;

        // Chromium has no sandbox for root.
        let flags = FLAGS.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wishes =
            json!({"goog:chromeOptions": {"args": flags.collect::<Vec<_>>()}, "goog:loggingPrefs": {"browser": "ALL"}});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client =
            builder.capabilities(serde_json::from_value(wishes)?).connect(&format!("http://127.0.0.1:{port}")).await?;
        let browser = Self { client, patience, _driver: driver };
        browser.resize(1440, 900).await?;
        Ok(browser)
    }

    pub(crate) async fn open(&self, url: &str) -> Result<()> {
        self.client.goto(url).await.with_context(|| format!("cannot open {url}"))
    }

    pub(crate) async fn url(&self) -> Result<Url> {
        Ok(self.client.current_url().await?)
    }

    pub(crate) async fn source(&self) -> Result<String> {
        Ok(self.client.source().await?)
    }

    pub(crate) async fn evaluate(&self, expression: &str) -> Result<Value> {
        Ok(self.client.execute(&format!("return {expression}"), Vec::new()).await?)
    }

    /// A property of each visible element. It is read in one step, since a live page replaces its elements.
    pub(crate) async fn each(&self, selector: &str, property: &str) -> Result<Vec<String>> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let values =
            self.evaluate(&format!("{all}.filter(it => it.checkVisibility()).map(it => it.{property})")).await?;
        Ok(serde_json::from_value(values)?)
    }

    /// Waits until the visible elements' properties are as wanted.
    pub(crate) async fn until(
        &self,
        selector: &str,
        property: &str,
        what: &str,
        holds: impl Fn(&[String]) -> bool,
    ) -> Result<Vec<String>> {
        // A page that is being left gives errors.
        let ask = async || Ok(self.each(selector, property).await.ok().filter(|all| holds(all)));
        match eventually(&format!("`{selector}` {what}"), self.patience, ask).await {
            Ok(all) => Ok(all),
            Err(error) => Err(error.context(self.description().await?)),
        }
    }

    pub(crate) async fn shows(&self, selector: &str, text: &str) -> Result<()> {
        let has_it = |all: &[String]| all.iter().any(|shown| shown.contains(text));
        self.until(selector, r"innerText.replace(/\s+/g, ' ')", &format!("shows `{text}`"), has_it).await.map(drop)
    }

    pub(crate) async fn has(&self, selector: &str) -> Result<()> {
        self.until(selector, "tagName", "is there", |all| !all.is_empty()).await.map(drop)
    }

    pub(crate) async fn lacks(&self, selector: &str) -> Result<()> {
        self.until(selector, "tagName", "is not there", <[String]>::is_empty).await.map(drop)
    }

    /// Clicks whatever is on top at the element's place. It does not wait for the page that follows.
    pub(crate) async fn click(&self, selector: &str) -> Result<()> {
        self.has(selector).await?;
        let is_hit = self.client.execute(CLICK, vec![selector.into()]).await?;
        ensure!(is_hit == true, "`{selector}` is covered by another element");
        Ok(())
    }

    /// Types wherever the focus is.
    pub(crate) async fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        Ok(self.client.perform_actions(strokes.fold(KeyActions::new("keys".into()), KeyActions::then)).await?)
    }

    /// Types over what the field holds.
    pub(crate) async fn fill(&self, selector: &str, keys: &str) -> Result<()> {
        self.has(selector).await?;
        let field = self.client.find(Locator::Css(selector)).await?;
        field.clear().await?;
        Ok(field.send_keys(keys).await?)
    }

    /// On every request from now on, as a proxy that signs people in would add it.
    pub(crate) async fn send_header(&self, name: &str, value: &str) -> Result<()> {
        self.devtools("Network.enable", json!({})).await?;
        self.devtools("Network.setExtraHTTPHeaders", json!({"headers": {name: value}})).await
    }

    /// Fails if a script has thrown, or a page has broken its content security policy, since the last call.
    pub(crate) async fn check_console(&self) -> Result<()> {
        let log = self.client.issue_cmd(Extension("se/log", json!({"type": "browser"}))).await?;
        let entries = log.as_array().context("the browser has no log")?;
        // A status such as 403 is logged too.
        let faults: Vec<_> = entries.iter().filter(|it| it["level"] == "SEVERE" && it["source"] != "network").collect();
        ensure!(faults.is_empty(), "the browser's console has {faults:#?}");
        Ok(())
    }

    /// Saves the whole page in each look, and checks that it is never wider than the screen.
    pub(crate) async fn photograph(&self, name: &str) -> Result<()> {
        let directory = shell::build_dir()?.with_file_name("ui-screenshots");
        std::fs::create_dir_all(&directory)?;
        for (look, width, scheme) in LOOKS {
            let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
            self.devtools("Emulation.setEmulatedMedia", json!({ "features": features })).await?;
            self.resize(width, 800).await?;
            let size = self.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]");
            let [needed, height]: [u32; 2] = serde_json::from_value(size.await?)?;
            self.resize(width, height.min(4000)).await?;
            std::fs::write(directory.join(format!("{name}-{look}.png")), self.client.screenshot().await?)?;
            ensure!(needed <= width, "the page `{name}` is {needed} px wide on a screen of {width}");
        }
        Ok(())
    }

    async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Result<()> {
        let call = Extension("goog/cdp/execute", json!({"cmd": command, "params": parameters}));
        Ok(self.client.issue_cmd(call).await.map(drop)?)
    }

    async fn description(&self) -> Result<String> {
        let text = self.evaluate("document.body.innerText.slice(0, 3000)").await?;
        Ok(format!("{} shows:\n{}\n", self.url().await?, text.as_str().unwrap_or_default()))
    }
}

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.0))
    }

    fn method_and_body(&self, _: &Url) -> (http::Method, Option<String>) {
        (http::Method::POST, Some(self.1.to_string()))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
