use proptest::prelude::*;

use super::*;

fn statements(script: &str) -> Vec<(usize, String)> {
    let parsed = Script::parse(script);
    assert_eq!(parsed.faults, []);
    parsed.statements.into_iter().map(|it| (it.line, it.sql)).collect()
}

fn fault(script: &str) -> String {
    Script::parse(script).faults.into_iter().map(|it| it.cause).collect()
}

#[test]
fn a_semicolon_in_a_string_a_name_or_a_comment_ends_nothing() {
    let script = "\u{feff}-- it's; a comment\r\nCREATE TABLE `a;``b` (x INT) WITH ('k' = 'it''s; --');;\r\n\
                  /* two;\r\nlines */ INSERT INTO t /*+ OPTIONS('a' = ';') */ // why;\r\nSELECT 1 -- ${secret:a/b}";
    assert_eq!(
        statements(script),
        [
            (2, "CREATE TABLE `a;``b` (x INT) WITH ('k' = 'it''s; --')".into()),
            (4, "INSERT INTO t /*+ OPTIONS('a' = ';') */        \r\nSELECT 1".into()),
        ]
    );
    assert_eq!(Script::parse(script).statements[0].options, [("k".into(), "it's; --".into())]);
}

#[test]
fn both_forms_of_a_statement_set_are_one_statement() {
    let inserts = "\nINSERT INTO a SELECT CASE WHEN x THEN 1 END FROM s;\nINSERT INTO b SELECT 2;\nend";
    assert_eq!(
        statements(&format!("EXECUTE STATEMENT SET BEGIN{inserts};")),
        [(1, format!("EXECUTE STATEMENT SET BEGIN{inserts}"))]
    );
    assert_eq!(
        statements(&format!("begin statement set;{inserts}")),
        [(1, format!("EXECUTE STATEMENT SET BEGIN {inserts}"))]
    );
}

#[test]
fn a_setting_is_read_with_or_without_quotes() {
    for set in ["SET 'a.b' = '5 s'", "set a.b=5 s", "SET a.b = '5 s'"] {
        let script = Script::parse(&format!("{set}; INSERT INTO t SELECT 1"));
        assert_eq!(script.statements[0].set, Some(("a.b".into(), "5 s".into())), "{set}");
    }
}

#[test]
fn only_a_table_with_a_query_is_a_job() {
    assert_eq!(fault("CREATE TABLE t WITH ('a' = 'b') AS SELECT 1"), "");
    assert_eq!(fault("CREATE OR REPLACE TABLE t AS SELECT 1"), "");
    assert_eq!(fault("CREATE TABLE t (a INT, b AS a + 1); CREATE VIEW v AS SELECT 1"), "the script starts no job");
}

#[test]
fn a_fault_names_its_line() {
    for (script, expected) in [
        ("INSERT INTO a SELECT 1;\nINSERT INTO b SELECT 1", "line 2 would start a second job"),
        ("\n(SELECT 1)", "the query in line 2"),
        ("\n\nCOMPILE AND EXECUTE PLAN 'p' FOR INSERT INTO a SELECT 1", "the plan that line 3 compiles"),
        ("INSERT INTO a SELECT 1;\nSET 'a' = 'b'", "line 2 comes after the job"),
        ("SET 'a' = 'b';\nINSERT INTO a SELECT 'x", "line 2 does not end"),
        ("/* a", "line 1 does not end"),
        ("BEGIN STATEMENT SET; INSERT INTO a SELECT 1;", "set in line 1 does not end"),
        ("INSERT INTO a SELECT ${secret:a/b}", "outside a string"),
        ("INSERT INTO `${secret:a/b}` SELECT 1", "outside a string"),
        (" -- nothing\n;", "starts no job"),
    ] {
        assert!(fault(script).contains(expected), "{script}: {}", fault(script));
    }
}

proptest! {
    #[test]
    fn any_text_is_split_or_refused(script in "(SET|END|BEGIN STATEMENT SET|INSERT|[-'`\";/*+=( \r\né]){0,30}") {
        let parsed = Script::parse(&script);
        prop_assert!(!parsed.faults.is_empty() || parsed.statements.last().unwrap().purpose == Purpose::Job);
    }
}
