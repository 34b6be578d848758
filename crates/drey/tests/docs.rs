//! Pages that are generated must be current.

#[test]
fn the_troubleshooting_page_is_current() {
    let (path, page) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/troubleshooting.md"), drey_core::Reason::reference_page());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 cargo test -p drey --test docs`");
}

#[test]
fn each_alert_links_to_an_entry_of_the_troubleshooting_page() {
    let (alerts, page) = (include_str!("../../../charts/drey/files/alerts.yaml"), drey_core::Reason::reference_page());
    for alert in alerts.split("- alert: ").skip(1) {
        let anchor = alert.split_once("@RUNBOOK@#").expect(alert).1.lines().next().unwrap().trim_end_matches('"');
        let is_there = anchor == "troubleshooting" || page.contains(&format!("id=\"{anchor}\""));
        assert!(is_there || anchor.contains("$labels.reason"), "{alert}");
    }
}

#[test]
fn the_options_page_is_current() {
    let page = include_str!("../../../docs/options.md");
    assert!(page == drey_api::options::reference_page(), "run `cargo run -p drey -- options > docs/options.md`");
}
