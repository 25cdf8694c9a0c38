//! Writes out a result, or the whole map, within limits of size and depth.

use crate::map::sexp::Datum;
use backstory_schemas::codemap::{Evaluation, MapAnswer};
use steel::SteelVal;

use super::natives::record;
use super::screen::MAX_NESTING;
use super::world::{Node, Record, Value, World};

const MAX_BYTES: usize = 32 << 20;

/// A field with no more items than this is shown whole.
const NEVER_CUT: usize = 5;

/// How much of a record is shown.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Brief,
    Full,
}

struct Writer<'a> {
    world: &'a World,
    /// Text leaves out what is empty or repeated, to spare a model's context.
    is_text: bool,
    limit: usize,
    used: usize,
    left_out: usize,
}

pub fn answer(world: &World, value: &SteelVal, evaluation: &Evaluation) -> Result<MapAnswer, String> {
    let (is_text, limit) = (!evaluation.json, evaluation.max_bytes.min(MAX_BYTES));
    let mut writer = Writer { world, is_text, limit, used: 0, left_out: 0 };
    let datum = writer.scheme(value, Detail::Full, 0)?;
    let mut answer = MapAnswer::default();
    if is_text {
        answer.text = backstory_schemas::text::inert(&datum.pretty()).into();
        answer.cut = (writer.left_out > 0).then(|| {
            let count = writer.left_out;
            format!("{count} more left out, to stay near {limit} bytes: filter, take one field with @, or use drop")
        });
    } else {
        answer.text = serde_json::to_string(&datum).map_err(|error| error.to_string())?;
    }
    Ok(answer)
}

/// The whole of `project` as a Scheme definition. The same code and log give the same text.
pub fn export(world: &World) -> String {
    let keys = ["name", "purpose", "modules", "relationships", "history", "patterns", "learnings"];
    let fields =
        keys.into_iter().filter_map(|key| Some((key.into(), whole(world, world.get(Record::Project, key)?, None))));
    let mut text = String::from(";; A map of the code, made by backstory.\n(define project\n  '");
    Datum::Record(fields.collect()).write_pretty(&mut text, 3);
    text + ")\n"
}

fn is_empty(value: &Value) -> bool {
    matches!(value, Value::List(items) if items.is_empty())
        || matches!(value, Value::Atom(Datum::Text(text)) if text.is_empty())
}

impl Writer<'_> {
    fn too_long(&self) -> String {
        format!("the result is longer than the limit of {} bytes: filter it, or take one field with @", self.limit)
    }

    fn atom(&mut self, atom: Datum) -> Result<Datum, String> {
        self.used += atom.size() + 2;
        if atom.size() > self.limit { Err(self.too_long()) } else { Ok(atom) }
    }

    /// Stops when the limit is reached, and marks the place.
    fn list<T>(
        &mut self,
        count: usize,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<Datum, String>,
    ) -> Result<Datum, String> {
        self.used += 4;
        let mut written = Vec::new();
        for item in items {
            if self.used > self.limit && !self.is_text {
                return Err(self.too_long());
            } else if self.used > self.limit {
                self.left_out += count - written.len();
                written.push(Datum::Symbol("...".into()));
                break;
            }
            written.push(write(self, item)?);
        }
        Ok(Datum::List(written))
    }

    fn scheme(&mut self, value: &SteelVal, detail: Detail, depth: usize) -> Result<Datum, String> {
        if depth > MAX_NESTING {
            return Err(format!("the result is nested more than {MAX_NESTING} deep"));
        }
        let within = if self.is_text { Detail::Brief } else { detail };
        let atom = match (value, record(value)) {
            (_, Some(record)) => return self.record(record, detail, None),
            (SteelVal::ListV(items), _) => {
                return self.list(items.len(), items.iter(), |writer, item| writer.scheme(item, within, depth + 1));
            }
            (SteelVal::Pair(pair), _) => {
                let mut halves = vec![self.scheme(pair.car_ref(), within, depth + 1)?];
                halves.extend(self.is_text.then(|| Datum::Symbol(".".into())));
                halves.push(self.scheme(pair.cdr_ref(), within, depth + 1)?);
                return Ok(Datum::List(halves));
            }
            (SteelVal::BoolV(value), _) => Datum::Bool(*value),
            (SteelVal::IntV(number), _) => Datum::Number((*number).into()),
            (SteelVal::NumV(number), _) if number.is_finite() => serde_json::Value::from(*number).into(),
            (SteelVal::StringV(text), _) => Datum::Text(text.to_string()),
            (other, _) => Datum::Symbol(other.to_string()),
        };
        self.atom(atom)
    }

    /// `around` is the module or class within which this record is shown.
    fn record(&mut self, record: Record, detail: Detail, around: Option<Node>) -> Result<Datum, String> {
        let [brief, more, _] = record.fields();
        let node = if let Record::Node(node) = record { Some(node) } else { None };
        let mut fields = Vec::new();
        for &key in brief.iter().chain(more.iter().filter(|_| detail == Detail::Full)) {
            let value = self.world.get(record, key).filter(|value| !self.is_text || !is_empty(value));
            let Some(value) = value.filter(|_| !self.is_text || !is_implied(key, node, around)) else { continue };
            self.used += key.len() + 2;
            let datum = match (record, value) {
                (Record::Project | Record::Relationships, Value::List(items)) if self.is_text => {
                    Datum::Symbol(format!("#<{}>", backstory_schemas::text::count(items.len(), "item")))
                }
                (_, value) => self.value(value, node)?,
            };
            fields.push((key.into(), datum));
        }
        Ok(Datum::Record(fields))
    }

    fn value(&mut self, value: Value, around: Option<Node>) -> Result<Datum, String> {
        match value {
            Value::Atom(atom) => self.atom(atom),
            Value::List(items) if items.len() <= NEVER_CUT => {
                items.into_iter().map(|item| self.value(item, around)).collect::<Result<_, _>>().map(Datum::List)
            }
            Value::List(items) => self.list(items.len(), items.into_iter(), |writer, item| writer.value(item, around)),
            Value::Record(record @ Record::Relationships) => self.record(record, Detail::Full, None),
            Value::Record(record) => self.record(record, Detail::Brief, around),
        }
    }
}

/// Whether the field `key` of `node` goes without saying within `around`.
fn is_implied(key: &str, node: Option<Node>, around: Option<Node>) -> bool {
    node.zip(around).is_some_and(|(node, around)| key == "class" || (key == "path" && node.module() == around.module()))
}

/// `value` with every field of every record in it.
fn whole(world: &World, value: Value, around: Option<Node>) -> Datum {
    match value {
        Value::Atom(atom) => atom,
        Value::List(items) => Datum::List(items.into_iter().map(|item| whole(world, item, around)).collect()),
        Value::Record(record) => {
            let node = if let Record::Node(node) = record { Some(node) } else { None };
            let keys = record.fields().into_iter().take(2).flatten().filter(|key| !is_implied(key, node, around));
            let fields = keys.filter_map(|&key| Some((key, world.get(record, key).filter(|value| !is_empty(value))?)));
            Datum::Record(fields.map(|(key, value)| (key.into(), whole(world, value, node))).collect())
        }
    }
}
