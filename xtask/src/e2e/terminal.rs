//! Runs the commands for people as a user would. It prints the whole session, since how an answer reads
//! matters as much as the words that are checked.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Stage, eventually, merge};
use crate::shell;

/// A user's shell. It goes on after a wrong answer, since a run is too slow to learn of one at a time.
pub(super) struct Terminal {
    directory: TempDir,
    kubeconfig: PathBuf,
    namespace: String,
    mistakes: Vec<String>,
}

impl Terminal {
    pub(super) fn new(stage: &Stage) -> Result<Self> {
        let (directory, namespace) = (tempfile::tempdir()?, stage.cluster.namespace.clone());
        for name in ["drey", "kubectl-flink"] {
            std::os::unix::fs::symlink(shell::drey()?, directory.path().join(name))?;
        }
        // Those of the operator that a scenario starts, as far as a plan depends on them.
        let options = [
            format!("--from-literal=flink-conf.yaml=kubernetes.operator.watched.namespaces: {namespace}"),
            "kubernetes.operator.user.artifacts.allowed-schemes: http".into(),
            "kubernetes.operator.user.artifacts.disallow-restricted-hosts: false".into(),
        ]
        .join("\n");
        stage.cluster.kubectl(&["create", "configmap", "flink-operator-config", &options])?;
        let mut terminal =
            Self { kubeconfig: directory.path().join("kubeconfig"), directory, namespace, mistakes: Vec::new() };
        terminal.log_in(&std::fs::read_to_string(stage.cluster.kubeconfig())?)?;
        Ok(terminal)
    }

    pub(super) fn log_in(&mut self, kubeconfig: &str) -> Result<()> {
        std::fs::write(&self.kubeconfig, kubeconfig)?;
        self.output(&format!("kubectl config set-context --current --namespace {}", self.namespace), "").map(drop)
    }

    /// With `changes` to its spec.
    pub(super) fn save(&self, manifest: &Value, changes: Value) -> Result<()> {
        let mut manifest = manifest.clone();
        merge(&mut manifest["spec"], changes);
        Ok(std::fs::write(self.directory.path().join("job.yaml"), drey_api::yaml::to_string(&manifest))?)
    }

    fn output(&self, line: &str, input: &str) -> Result<(Option<i32>, String)> {
        let mut child = Command::new("sh")
            .args(["-c", &format!("exec 2>&1; {line}")])
            .current_dir(&self.directory)
            .env("PATH", format!("{}:{}", self.directory.path().display(), std::env::var("PATH")?))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("DREY_OPERATOR_NAMESPACE", &self.namespace)
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        child.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        Ok((output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    pub(super) fn run(&mut self, line: &str, code: i32, words: &[&str]) -> Result<String> {
        let answer = self.output(line, "")?;
        ensure!(!answer.1.contains('\u{1b}'), "`{line}` wrote colour into a pipe");
        Ok(self.judge(line, answer, code, words))
    }

    /// On a pseudo-terminal, at which `input` is typed.
    pub(super) fn converse(&mut self, line: &str, input: &str, code: i32, words: &[&str]) -> Result<()> {
        let answer = self.output(&format!("script --quiet --return --command '{line}' /dev/null"), input)?;
        self.judge(line, answer, code, &[words, &["\u{1b}["]].concat());
        Ok(())
    }

    /// For a state that comes and goes, such as a crash loop.
    pub(super) async fn await_answer(&mut self, stage: &Stage, line: &str, code: i32, words: &[&str]) -> Result<()> {
        let answer = eventually(line, stage.patience / 2, async || {
            let answer = self.output(line, "")?;
            let is_complete = missing(&answer.1, words).is_empty();
            tokio::time::sleep(std::time::Duration::from_secs(u64::from(!is_complete))).await;
            Ok(is_complete.then_some(answer))
        });
        let answer = answer.await.or_else(|_| self.output(line, ""))?;
        self.judge(line, answer, code, words);
        Ok(())
    }

    fn judge(&mut self, line: &str, (exit, text): (Option<i32>, String), code: i32, words: &[&str]) -> String {
        println!("$ {line}\n{text}");
        let missing = missing(&text, words);
        if exit != Some(code) || !missing.is_empty() {
            self.mistakes.push(format!("`{line}` ended with {exit:?} where {code} is right, and lacked {missing:?}"));
        }
        text
    }

    pub(super) fn finish(self) -> Result<()> {
        ensure!(self.mistakes.is_empty(), self.mistakes.join("\n"));
        Ok(())
    }
}

/// Wherever the lines are folded.
fn missing<'a>(text: &str, words: &[&'a str]) -> Vec<&'a str> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words.iter().copied().filter(|word| !text.contains(word)).collect()
}
