//! Prints a plan, for a terminal or for a pull request.

use drey_explain::forecast::{Action, Forecast};

/// How many resources each outcome has, such as `3 resources: 1 to restart, 2 unchanged.`
pub(super) fn summary(forecasts: &[&Forecast]) -> String {
    const WORDS: [(&str, &[Action]); 11] = [
        ("to create", &[Action::Create, Action::Snapshot]),
        ("to restart", &[Action::Restart]),
        ("to hand over", &[Action::Transition]),
        ("to rescale", &[Action::Rescale]),
        ("to suspend", &[Action::Suspend]),
        ("to resume", &[Action::Resume]),
        ("to delete", &[Action::Delete]),
        ("waiting", &[Action::Wait]),
        ("refused", &[Action::Refuse]),
        ("unknown", &[Action::Unknown]),
        ("with no restart", &[Action::None, Action::StaySuspended]),
    ];
    let count = |holds: &dyn Fn(&Forecast) -> bool| forecasts.iter().filter(|it| holds(it)).count();
    let counts = WORDS.iter().map(|(words, actions)| (count(&|it| actions.contains(&it.action)), words));
    let parts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    let loss = match count(&|it| it.drops_state) {
        0 => String::new(),
        losses => format!(" STATE IS DROPPED in {losses}."),
    };
    match count(&|_| true) {
        0 => "No Flink resource.".into(),
        1 => format!("1 resource: {}.{loss}", parts.join(", ")),
        all => format!("{all} resources: {}.{loss}", parts.join(", ")),
    }
}

pub(super) fn text(stanzas: &[String], summary: &str) -> String {
    stanzas.iter().map(|stanza| stanza.clone() + "\n").collect::<String>() + summary + "\n"
}

/// Each stanza is a block of code, so that no text from a file or a cluster is read as Markdown.
pub(super) fn markdown(stanzas: &[String], summary: &str) -> String {
    let block = |stanza: &String| {
        let plain = anstream::adapter::strip_str(stanza).to_string();
        let longest_run = plain.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        // A diff is coloured by the first character of each line.
        let lines = plain
            .lines()
            .map(|line| line.strip_prefix("  ").filter(|it| it.starts_with(['+', '-', '~'])).unwrap_or(line));
        format!("\n{fence}diff\n{}\n{fence}\n", lines.collect::<Vec<_>>().join("\n"))
    };
    format!("### Flink plan\n\n**{summary}**\n{}", stanzas.iter().map(block).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_counts_each_outcome() {
        let forecast = |action, drops_state| Forecast { action, drops_state, ..Forecast::default() };
        let all = [forecast(Action::None, false), forecast(Action::Restart, true), forecast(Action::Restart, false)];
        assert_eq!(summary(&all.each_ref()), "3 resources: 2 to restart, 1 with no restart. STATE IS DROPPED in 1.");
    }

    #[test]
    fn no_value_can_end_its_block() {
        let page = markdown(&["job\n  + image: ````<img>\n".into()], "1");
        assert_eq!(page, "### Flink plan\n\n**1**\n\n`````diff\njob\n+ image: ````<img>\n`````\n");
    }
}
