//! The functions of the interpreter that are written in Rust. None has an effect.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use crate::map::Relation;
use crate::map::sexp::Datum;
use rustc_hash::FxHashMap;
use steel::SteelVal;
use steel::rerrs::{ErrorKind, SteelErr};
use steel::rvals::{Custom, CustomType, IntoSteelVal, as_underlying_type};
use steel::steel_vm::engine::Engine;

use super::relations::SEARCH_KINDS;
use super::world::{Node, Record, Value, World, list};

type Outcome<T = SteelVal> = Result<T, String>;
type Native = fn(&World, &[SteelVal]) -> Outcome;

/// Each function as it is called, which is also what a wrong call is told, and how many arguments it takes.
const NATIVES: &[(&str, RangeInclusive<usize>, Native)] = &[
    ("@ RECORD :KEY…", 1..=usize::MAX, |world, args| {
        args[1..]
            .iter()
            .try_fold(args[0].clone(), |value, key| field(world, &value, text(key)?.trim_start_matches(':')))
    }),
    ("keys RECORD", 1..=1, |_, args| {
        let keys = record(&args[0]).ok_or("expected a record")?.fields().concat();
        Ok(SteelVal::ListV(keys.iter().map(|key| SteelVal::SymbolV(format!(":{key}").into())).collect()))
    }),
    ("find-class NAME [MODULE]", 1..=2, |world, args| {
        let within = args.get(1).map(|module| node(world, module)).transpose()?.map(Node::module);
        Ok(found(world.find_class(text(&args[0])?, within).map(Node::Class)))
    }),
    ("find-module PATH", 1..=1, |world, args| Ok(found(world.find_module(text(&args[0])?).map(Node::Module)))),
    ("dependents-of CLASS-OR-MODULE", 1..=1, |world, args| Ok(nodes(world.dependents(node(world, &args[0])?)))),
    ("dependencies-of CLASS-OR-MODULE", 1..=1, |world, args| Ok(nodes(world.dependencies(node(world, &args[0])?)))),
    ("extends? CLASS BASE", 2..=2, |world, args| inherits(world, Relation::Extends, args)),
    ("implements? CLASS BASE", 2..=2, |world, args| inherits(world, Relation::Implements, args)),
    ("imports? MODULE NAME", 2..=2, |world, args| {
        let module = node(world, &args[0])?.module();
        Ok(SteelVal::BoolV(match record(&args[1]) {
            Some(Record::Node(Node::Class(class))) => world.graph().users(class).contains(&module),
            Some(Record::Node(target)) => world.graph().imports(module).contains(&target.module()),
            _ => world.imports(module, text(&args[1])?),
        }))
    }),
    ("graph-search TEXT ['KIND]", 1..=2, |world, args| {
        let kind = args.get(1).map_or(Ok("all"), text)?.trim_start_matches(':');
        let known = SEARCH_KINDS.iter().find(|known| kind.starts_with(**known));
        let kind = known.ok_or_else(|| format!("KIND is one of: {}", SEARCH_KINDS.join(", ")))?;
        world.search(text(&args[0])?, kind).map(nodes).map_err(|_| "TEXT is too long".into())
    }),
    ("awareness-status", 0..=0, |_, _| Ok(to_scheme(Record::Status.into()))),
    ("flatten LIST", 1..=1, |_, args| {
        let (mut open, mut flat) = (vec![args[0].clone()], Vec::new());
        while let Some(value) = open.pop() {
            match value {
                SteelVal::ListV(items) => open.extend(items.iter().cloned()),
                atom => flat.push(atom),
            }
        }
        Ok(SteelVal::ListV(flat.into_iter().rev().collect()))
    }),
    ("concatenate LISTS", 1..=1, |_, args| {
        let lists = items(&args[0])?.iter().map(items).collect::<Outcome<Vec<_>>>()?;
        Ok(SteelVal::ListV(lists.into_iter().flatten().collect()))
    }),
    ("group-by-keys KEYS LIST", 2..=2, |_, args| group(items(&args[0])?, items(&args[1])?)),
    ("sort-by-keys KEYS LIST", 2..=2, |_, args| {
        let mut pairs: Vec<_> = items(&args[0])?.into_iter().zip(items(&args[1])?).collect();
        if !pairs.iter().all(|(key, _)| number(key).is_some()) && !pairs.iter().all(|(key, _)| text(key).is_ok()) {
            return Err("the keys must be all numbers or all strings".into());
        }
        pairs.sort_by(|(a, _), (b, _)| compare(a, b));
        Ok(SteelVal::ListV(pairs.into_iter().map(|(_, item)| item).collect()))
    }),
];

/// Holds the world, which comes later than the functions that read it.
pub type Slot = Arc<OnceLock<World>>;

pub fn register(engine: &mut Engine, world: &Slot) {
    engine.register_value("project", to_scheme(Record::Project.into()));
    for (usage, arity, native) in NATIVES {
        let world = world.clone();
        let call = move |args: &[SteelVal]| {
            let outcome = match world.get() {
                Some(world) if arity.contains(&args.len()) => native(world, args),
                _ => Err("wrong number of arguments".into()),
            };
            outcome.map_err(|cause| SteelErr::new(ErrorKind::Generic, format!("({usage}): {cause}")))
        };
        let name = usage.split(' ').next().unwrap_or(usage);
        engine.register_value(name, SteelVal::anonymous_boxed_function(Arc::new(call)));
    }
}

impl Custom for Record {
    fn equality_hint(&self, other: &dyn CustomType) -> bool {
        as_underlying_type::<Self>(other) == Some(self)
    }

    fn fmt(&self) -> Option<Result<String, std::fmt::Error>> {
        Some(Ok("a record (take a field of it with @)".into()))
    }
}

pub fn record(value: &SteelVal) -> Option<Record> {
    let SteelVal::Custom(custom) = value else { return None };
    as_underlying_type(custom.borrow().as_ref()).copied()
}

pub fn to_scheme(value: Value) -> SteelVal {
    match value {
        Value::Record(record) => record.into_steelval().unwrap_or(SteelVal::Void),
        Value::List(items) => SteelVal::ListV(items.into_iter().map(to_scheme).collect()),
        Value::Atom(Datum::Text(text)) => SteelVal::StringV(text.into()),
        Value::Atom(Datum::Number(number)) => SteelVal::IntV(number.as_i64().unwrap_or_default() as isize),
        Value::Atom(other) => SteelVal::BoolV(other == Datum::Bool(true)),
    }
}

fn found(node: Option<Node>) -> SteelVal {
    to_scheme(node.map_or(false.into(), Value::from))
}

fn nodes(nodes: Vec<Node>) -> SteelVal {
    to_scheme(list(nodes))
}

fn text(value: &SteelVal) -> Outcome<&str> {
    match value {
        SteelVal::StringV(text) | SteelVal::SymbolV(text) => Ok(text.as_str()),
        _ => Err("expected a string or a symbol".into()),
    }
}

fn number(value: &SteelVal) -> Option<f64> {
    match value {
        SteelVal::IntV(number) => Some(*number as f64),
        SteelVal::NumV(number) => Some(*number),
        SteelVal::Rational(ratio) => Some(f64::from(*ratio.numer()) / f64::from(*ratio.denom())),
        _ => None,
    }
}

fn compare(a: &SteelVal, b: &SteelVal) -> Ordering {
    number(a).zip(number(b)).map_or_else(|| text(a).cmp(&text(b)), |(a, b)| a.total_cmp(&b))
}

fn items(value: &SteelVal) -> Outcome<Vec<SteelVal>> {
    let SteelVal::ListV(items) = value else { return Err("expected a list".into()) };
    Ok(items.iter().cloned().collect())
}

const NOTHING_FOUND: &str = "got #f, so nothing was found: look for the name with (graph-search \"part of it\")";

/// A class, module or function; or the name of a class or module.
fn node(world: &World, value: &SteelVal) -> Outcome<Node> {
    match (record(value), text(value)) {
        (Some(Record::Node(node)), _) => Ok(node),
        (_, Ok(name)) => (world.find_class(name, None).map(Node::Class))
            .or_else(|| world.find_module(name).map(Node::Module))
            .ok_or_else(|| format!("no class or module is called {name:?}: try (graph-search {name:?})")),
        _ if *value == SteelVal::BoolV(false) => Err(NOTHING_FOUND.into()),
        _ => Err("expected a class, a module or the name of one".into()),
    }
}

/// The field of a record, or of each record in a list.
fn field(world: &World, value: &SteelVal, key: &str) -> Outcome {
    let record = match (value, record(value)) {
        (_, Some(record)) => record,
        (SteelVal::ListV(items), _) => {
            return items.iter().map(|item| field(world, item, key)).collect::<Outcome<_>>().map(SteelVal::ListV);
        }
        _ => Record::Node(node(world, value)?),
    };
    let unknown = || format!("this record has no :{key}, only :{}", record.fields().concat().join(" :"));
    world.get(record, key).map(to_scheme).ok_or_else(unknown)
}

fn inherits(world: &World, relation: Relation, args: &[SteelVal]) -> Outcome {
    let Node::Class(class) = node(world, &args[0])? else { return Ok(SteelVal::BoolV(false)) };
    let (name, exactly) = match record(&args[1]) {
        Some(Record::Node(base @ Node::Class(id))) => (world.name(base), Some(id)),
        _ => (text(&args[1])?, None),
    };
    Ok(SteelVal::BoolV(world.inherits(class, relation, name, exactly)))
}

/// A list of `(key item…)`, in the order in which the keys first come.
fn group(keys: Vec<SteelVal>, items: Vec<SteelVal>) -> Outcome {
    // The interpreter hashes a record by its address, which differs each time that the record is looked up.
    fn identity(value: &SteelVal) -> String {
        match (value, record(value)) {
            (_, Some(record)) => format!("{record:?}"),
            (SteelVal::ListV(items), _) => format!("({})", items.iter().map(identity).collect::<Vec<_>>().join(" ")),
            (SteelVal::StringV(text), _) => format!("{:?}", text.as_str()),
            _ => value.to_string(),
        }
    }
    let (mut places, mut groups) = (FxHashMap::default(), Vec::new());
    for (key, item) in keys.into_iter().zip(items) {
        let place = *places.entry(identity(&key)).or_insert_with(|| {
            groups.push(vec![key]);
            groups.len() - 1
        });
        groups[place].push(item);
    }
    Ok(SteelVal::ListV(groups.into_iter().map(|group| SteelVal::ListV(group.into())).collect()))
}
