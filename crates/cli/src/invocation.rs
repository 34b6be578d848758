//! How the program is called: by its own name or as kubectl's plugin, and from a shell that completes it.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::command::Command;
use crate::exit::{Exit, exit_code};
use crate::output;
use crate::program::PLUGIN_FILE;

/// kubectl takes these before the command, too.
const LEADING_FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];

/// See and steer Flink's jobs
#[derive(Parser)]
#[command(name = PLUGIN_FILE, bin_name = "kubectl flink", version)]
struct Plugin {
    #[command(subcommand)]
    command: Command,
}

pub fn plugin_main() -> ExitCode {
    Plugin::parse_from(arguments()).command.main()
}

pub fn arguments() -> Vec<OsString> {
    with_flags_last(std::env::args_os().collect())
}

fn with_flags_last(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut command = 1;
    while let Some(argument) = arguments.get(command).and_then(|argument| argument.to_str()) {
        match argument.split_once('=') {
            Some((flag, _)) if LEADING_FLAGS.contains(&flag) => command += 1,
            None if LEADING_FLAGS.contains(&argument) => command += 2,
            _ => {
                arguments[1..].rotate_left(command - 1);
                break;
            }
        }
    }
    arguments
}

#[derive(Debug, clap::Args)]
pub struct Completion {
    shell: clap_complete::Shell,
}

impl Completion {
    pub fn main(&self, mut program: clap::Command) -> ExitCode {
        let (name, mut script) = (program.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut program, name, &mut script);
        exit_code(output::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Success))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_flags_of_a_command_clash() {
        Plugin::command().debug_assert();
    }

    #[test]
    fn kubectls_flags_may_come_before_the_command() {
        let moved = |line: &str| with_flags_last(line.split(' ').map(Into::into).collect()).join(" ".as_ref());
        assert_eq!(moved("drey -n shop --context=a why orders"), "drey why orders -n shop --context=a");
        assert_eq!(moved("drey why -n shop orders"), "drey why -n shop orders");
        assert_eq!(moved("drey -n"), "drey -n");
    }
}
