//! No files import each other in a circle. A file that adds an `impl` to its parent's type counts as part of the parent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::{Captures, Regex};

/// Comments, visibility, strings, an inline module's imports from its own file, and tests.
const IGNORED: &str =
    r#"//.*|pub\(\w+\)|"(?:[^"\\\n]|\\.)*"|\n +use super::[^;]*;|(?s)#\[cfg\(test\)\]\nmod tests \{.*"#;
/// By path, such as `crate::a::b`: the code without its imports, and the paths that it imports.
type Modules = BTreeMap<String, (String, Vec<String>)>;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn read(path: &Path, module: &str, modules: &mut Modules) {
    for path in path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = if ["mod", "lib", "main"].contains(&&*stem) { module.into() } else { format!("{module}::{stem}") };
        read(&path, &name, modules);
        let (Ok(text), true) = (std::fs::read_to_string(&path), stem != "tests") else { continue };
        let code = regex(IGNORED).replace_all(&text, "");
        let (import, group) = (regex(r"\buse ([^;]*);"), regex(r"([\w:]*)\{([^{}]*)\}"));
        let mut list: String = import.captures_iter(&code).map(|found| found[1].to_owned() + ",").collect();
        while group.is_match(&list) {
            let flatten =
                |it: &Captures| it[2].split(',').flat_map(|end| [&it[1], end.trim(), ","]).collect::<String>();
            list = group.replace_all(&list, flatten).into();
        }
        let imports = list.split(',').filter_map(|path| Some(path.split_whitespace().next()?.replace("::self", "")));
        modules.insert(name, (import.replace_all(&code, "").into(), imports.collect()));
    }
}

/// The module that defines what `path` names in `module`, through any imports.
fn definer<'a>(modules: &'a Modules, module: &'a str, path: &str) -> &'a str {
    let (first, rest) = path.split_once("::").unwrap_or((path, ""));
    let import = modules[module].1.iter().find(|import| !first.is_empty() && import.ends_with(&format!("::{first}")));
    match (first, modules.get_key_value(&format!("{module}::{first}")), import) {
        ("crate", ..) => definer(modules, "crate", rest),
        ("super", ..) => definer(modules, module.rsplit_once("::").map_or(module, |(parent, _)| parent), rest),
        (_, Some((child, _)), _) => definer(modules, child, rest),
        (.., Some(import)) if !import.starts_with(first) => definer(modules, module, &format!("{import}::{rest}")),
        _ => module,
    }
}

fn circles(source: &Path) -> BTreeSet<Vec<String>> {
    let (mut modules, mut reach) = (Modules::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
    read(source, "crate", &mut modules);
    for (name, (code, _)) in &modules {
        let named = |pattern| -> BTreeSet<&str> {
            regex(pattern).captures_iter(code).map(|found| definer(&modules, name, &found[1])).collect()
        };
        let (mut used, extended) =
            (named(r"(?:^|[^.\w])((?:\w+::)+\w+|[A-Z]\w*)"), named(r"(?m)^impl(?:<.*?>)? (\w+)"));
        used.extend(named(r"[^.:\w](\w+)[(!]"));
        used.retain(|other| other != name && !(extended.contains(other) && name.starts_with(other)));
        reach.insert(name, used);
    }
    for via in modules.keys() {
        let onward = reach[&**via].clone();
        reach.values_mut().filter(|used| used.contains(&**via)).for_each(|used| used.extend(&onward));
    }
    let circle = |name| reach[name].iter().filter(|other| reach[*other].contains(name)).map(|&it| it.into()).collect();
    reach.keys().copied().map(circle).filter(|circle: &Vec<_>| !circle.is_empty()).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crates = root.join("crates").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.join("xtask")]);
    let found: Vec<_> = crates.map(|path| (circles(&path.join("src")), path)).filter(|it| !it.0.is_empty()).collect();
    assert!(found.is_empty(), "move what these modules share into a file of its own: {found:#?}");
}
