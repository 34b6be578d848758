//! The README's first job, with the README's commands.

use anyhow::{Context, Result};

use super::terminal::Terminal;
use crate::harness::Stage;
use crate::shell;

pub(super) async fn first_job_runs_as_the_readme_says(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[]).await?;
    let readme = std::fs::read_to_string(shell::root().join("README.md"))?;
    let section = readme.split_once("## A first job").context("the README has no first job")?.1;
    let block = |start: &str| Some(section.split_once(start)?.1.split_once("```")?.0);
    let (manifest, commands) = block("```yaml\n").zip(block("```sh\n")).context("the section lacks a block")?;
    let mut terminal = Terminal::new(stage)?;
    terminal.run(&format!("cat > first-job.yaml <<'END'\n{manifest}END"), 0, &[])?;
    let (steps, last) = commands.trim().rsplit_once('\n').context("there is only one command")?;
    for step in steps.lines() {
        terminal.run(step, 0, &[])?;
    }
    terminal.await_answer(stage, last, 0, &["+U["]).await?;
    terminal.finish()
}
