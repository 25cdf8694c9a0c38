//! `backstory map`.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use backstory_codemap::scheme::{self, Confinement};
use backstory_schemas::codemap::{Evaluation, MapAsk, MapQuery};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Context, Outcome};
use crate::service::platform::{confine, peak_memory};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_JSON_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  backstory map Order
  backstory map '(@ project :modules)'
  backstory map '(@ (find-class "Order") :dependents)'
  backstory map '(filter (lambda (c) (extends? c "Model")) (@ project :classes))'
  backstory map '(graph-search "cache")'"#)]
pub struct Args {
    /// A name to search for, or Scheme with `project` bound to the map. Without it, a summary is printed
    expression: Option<String>,
    /// Write the whole map to this file, as Scheme
    #[arg(long, value_name = "FILE", conflicts_with = "expression")]
    write: Option<PathBuf>,
    /// Be the process in which the service evaluates expressions
    #[arg(long, hide = true, exclusive = true)]
    evaluator: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    if args.evaluator {
        let service = io::stdin().as_fd().try_clone_to_owned()?.into();
        scheme::serve(&service, Confinement { confine, peak_memory })?;
        return Ok(Outcome::Done);
    }
    let ask = |ask| context.client.call(MapQuery { cwd: context.cwd()?, ask });
    if let Some(file) = args.write {
        let text = ask(MapAsk::Export)?.text;
        std::fs::write(&file, &text).with_context(|| format!("cannot write {}", file.display()))?;
        return context.report(&json!({"file": file, "bytes": text.len()}), |_| format!("Wrote {}.", file.display()));
    }
    let max_bytes = if context.json { MAX_JSON_BYTES } else { MAX_TEXT_BYTES };
    let evaluate = |expression| MapAsk::Evaluate(Evaluation { expression, json: context.json, max_bytes });
    let answer = ask(args.expression.map_or(MapAsk::Summary { json: context.json }, evaluate))?;
    let is_nothing = ["()", "#f", "[]", "false"].contains(&answer.text.as_str());
    let value = if context.json { serde_json::from_str(&answer.text)? } else { RawValue::NULL };
    context.report(&value, |_| answer.text.clone())?;
    if let Some(cut) = answer.cut {
        writeln!(io::stderr(), "{cut}")?;
    }
    Ok(if is_nothing { Outcome::Nothing } else { Outcome::Done })
}
