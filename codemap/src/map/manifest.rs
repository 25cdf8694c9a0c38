//! The little that a map needs from the files that describe a package: its name, its purpose and its import aliases.

use std::sync::LazyLock;

use backstory_schemas::text::file_name;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Paths are relative to the manifest's folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// What the crate, module or package is imported as.
    pub name: String,
    pub description: String,
    /// The files that importing it by name may lead to.
    pub entries: Vec<String>,
    /// The `tsconfig.json` that this one builds on.
    pub extends: String,
    /// Patterns of imports, with `*` for any text, and the paths that each stands for.
    pub aliases: Vec<(String, Vec<String>)>,
}

/// The function that reads the file at `path`, if that is a manifest.
pub fn reader(path: &str) -> Option<fn(&str) -> Option<Manifest>> {
    match file_name(path) {
        "Cargo.toml" => Some(cargo),
        "README.md" if !path.contains('/') => Some(readme),
        "pyproject.toml" => Some(pyproject),
        "go.mod" => Some(go),
        "package.json" => Some(package),
        name if name.ends_with(".json") && (name.starts_with("tsconfig") || name.starts_with("jsconfig")) => {
            Some(tsconfig)
        }
        _ => None,
    }
}

fn pyproject(text: &str) -> Option<Manifest> {
    let toml: Value = toml::from_str(text).ok()?;
    let description = toml["project"]["description"].as_str().or(toml["tool"]["poetry"]["description"].as_str())?;
    Some(Manifest { description: description.trim().into(), ..Manifest::default() })
}

fn cargo(text: &str) -> Option<Manifest> {
    let toml: Value = toml::from_str(text).ok()?;
    let (package, lib) = (&toml["package"], &toml["lib"]);
    Some(Manifest {
        name: lib["name"].as_str().or(package["name"].as_str()).unwrap_or_default().replace('-', "_"),
        description: string(&package["description"]).trim().into(),
        entries: vec![lib["path"].as_str().unwrap_or("src/lib.rs").into()],
        ..Manifest::default()
    })
}

/// Its description is the first paragraph of prose, with each link reduced to its text.
fn readme(text: &str) -> Option<Manifest> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\]]*)\](?:\([^)]*\)|\[[^\]]*\])?|\*\*").expect("a valid pattern"));
    let is_prose = |line: &&str| {
        !line.starts_with("[!") && line.trim_start_matches(['*', '[', '`']).starts_with(char::is_alphabetic)
    };
    let outside_code = text.split("```").step_by(2).flat_map(str::lines);
    let opens = |line: &&str| is_prose(line) && line.split_whitespace().count() > 3;
    let paragraph: Vec<&str> = outside_code.skip_while(|line| !opens(line)).take_while(is_prose).collect();
    Some(Manifest { description: LINK.replace_all(&paragraph.join(" "), "$1").into(), ..Manifest::default() })
}

fn go(text: &str) -> Option<Manifest> {
    let name = text.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next())?;
    Some(Manifest { name: name.trim_matches('"').into(), ..Manifest::default() })
}

fn package(text: &str) -> Option<Manifest> {
    let json: Value = serde_json::from_str(text).ok()?;
    let main = [&json["source"], json["exports"].get(".").unwrap_or(&json["exports"]), &json["module"], &json["main"]];
    let (name, exports) = (string(&json["name"]), json["exports"].as_object().into_iter().flatten());
    let subpaths = exports.filter_map(|(key, paths)| Some((format!("{name}/{}", key.strip_prefix("./")?), paths)));
    let private = json["imports"].as_object().into_iter().flatten().map(|(key, paths)| (key.clone(), paths));
    Some(Manifest {
        description: string(&json["description"]),
        entries: main.into_iter().flat_map(strings).collect(),
        aliases: subpaths.chain(private).map(|(pattern, paths)| (pattern, strings(paths))).collect(),
        name,
        ..Manifest::default()
    })
}

fn tsconfig(text: &str) -> Option<Manifest> {
    // These files may hold comments and trailing commas.
    let json: Value = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value?.into();
    let base = json["compilerOptions"]["baseUrl"].as_str();
    let from_base = |paths| strings(paths).iter().map(|path| format!("{}/{path}", base.unwrap_or("."))).collect();
    let paths = json["compilerOptions"]["paths"].as_object().into_iter().flatten();
    let mut aliases: Vec<_> = paths.map(|(pattern, paths)| (pattern.clone(), from_base(paths))).collect();
    aliases.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.find('*').unwrap_or(usize::MAX)));
    aliases.extend(base.map(|base| ("*".to_owned(), vec![format!("{base}/*")])));
    Some(Manifest { aliases, extends: strings(&json["extends"]).pop().unwrap_or_default(), ..Manifest::default() })
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The strings in `value`, however conditions nest them. Subpaths are not conditions.
fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| !key.starts_with('.')).flat_map(|(_, value)| strings(value)).collect()
        }
        _ => Vec::new(),
    }
}
