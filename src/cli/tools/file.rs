//! The registry as a TOML file. It names no path of this machine where it can help it: a tool's project is `.`, the one
//! that the file is imported in, and its location is relative to that.

use std::path::Path;

use anyhow::{Result, bail};
use backstory_ingest::repository;
use backstory_ingest::sources::absolute;
use backstory_schemas::text::within;
use backstory_schemas::tool::Tool;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File<T> {
    #[serde(default = "Vec::new", alias = "tools")]
    pub tool: Vec<T>,
}

fn tree(cwd: &str, home: &Path) -> String {
    repository::locate(cwd.as_ref(), home).map_or_else(|| cwd.into(), |checkout| checkout.path)
}

pub fn export(tools: impl Iterator<Item = Tool>, cwd: &str, home: &Path) -> File<Tool> {
    let (tree, home) = (tree(cwd, home), home.to_string_lossy());
    let portable = |tool: Tool| {
        let shorten = |path: &str| {
            let mut roots = [&tree].into_iter().chain(&tool.project).filter(|root| within(&home, root).is_none());
            let in_project = roots.find_map(|root| within(path, root)).map(str::to_owned);
            in_project.or_else(|| Some(format!("~/{}", within(path, &home)?))).unwrap_or_else(|| path.into())
        };
        Tool { location: tool.location.as_deref().map(shorten), project: tool.project.map(|_| ".".into()), ..tool }
    };
    File { tool: tools.map(portable).collect() }
}

pub fn import(path: &str, cwd: &str, home: &Path) -> Result<Vec<Tool>> {
    let text = std::fs::read_to_string(path)?;
    let fields = schemars::schema_for!(Tool);
    for table in toml::from_str::<File<toml::Table>>(&text)?.tool {
        if let Some(unknown) =
            table.keys().find(|name| fields.get("properties").and_then(|known| known.get(name)).is_none())
        {
            bail!("a tool has no field `{unknown}`: `backstory tools export` shows the form");
        }
    }
    let tree = tree(cwd, home);
    let place = |tool: Tool| Tool {
        location: tool.location.map(|path| if path.starts_with("~/") { path } else { absolute(&tree, &path) }),
        project: tool.project.map(|project| absolute(cwd, &project)),
        ..tool
    };
    Ok(toml::from_str::<File<Tool>>(&text)?.tool.into_iter().map(place).collect())
}
