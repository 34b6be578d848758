//! The part of a process's log that says why it ended.

const LINES_SHOWN: usize = 3;

/// The root cause of the last Java exception, or else the end of the log.
pub fn telling_lines(log: &str) -> Vec<String> {
    let is_exception = |line: &&str| {
        let line = line.strip_prefix("Caused by: ").unwrap_or(line);
        let class = line.split(':').next().unwrap_or_default();
        class.contains('.')
            && !class.contains(char::is_whitespace)
            && (class.ends_with("Exception") || class.ends_with("Error"))
    };
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    match lines.iter().copied().rfind(is_exception) {
        Some(root) => vec![root.trim_start_matches("Caused by: ").into()],
        None => lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().map(|line| (*line).into()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_told_by_its_root_cause_or_its_end() {
        let java = "INFO start\norg.x.OuterException: a\n\tat b\nCaused by: java.io.IOException: no jar\n\t... 3 more\nINFO bye";
        assert_eq!(telling_lines(java), ["java.io.IOException: no jar"]);
        assert_eq!(telling_lines("a\nb\n\nc\nd\n"), ["b", "c", "d"]);
    }
}
