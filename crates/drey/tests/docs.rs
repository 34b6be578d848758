//! Pages that are generated must be current.

#[test]
fn the_reasons_page_is_current() {
    let (path, page) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reasons.md"), drey_core::Reason::reference_page());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 cargo test -p drey --test docs`");
}

#[test]
fn the_options_page_is_current() {
    let page = include_str!("../../../docs/options.md");
    assert!(page == drey_api::options::reference_page(), "run `cargo run -p drey -- options > docs/options.md`");
}
