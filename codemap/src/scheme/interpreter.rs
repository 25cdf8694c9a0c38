//! A Scheme that starts with nothing, and is given only functions without effects. Each one evaluates one expression.

use backstory_schemas::codemap::{Evaluation, MapAnswer};
use backstory_schemas::text::line;
use steel::SteelVal;
use steel::rerrs::{ErrorKind, SteelErr};
use steel::steel_vm::engine::Engine;
use steel::steel_vm::primitives::{
    EQUALITY_MODULE, IDENTITY_MODULE, LIST_MODULE, NUMBER_MODULE, ORD_MODULE, STRING_MODULE, SYMBOL_MODULE,
    VECTOR_MODULE,
};

use super::world::World;
use super::{natives, output, screen};
use crate::map::sexp::Datum;

const PRELUDE: &str = include_str!("prelude.scm");

/// Unless this is in the environment, Steel makes itself a folder in the user's home.
pub const NO_STEEL_HOME: (&str, &str) = ("STEEL_HOME", "/dev/null");

/// What is taken from Steel's own library.
const ALLOWED: &str = "
    + - * / = < > <= >= abs quotient remainder modulo round floor ceiling sqrt expt exact->inexact even? odd? zero?
    positive? negative? number? integer? number->string string->number
    not equal? boolean? string? symbol? list? pair? null? empty? procedure?
    list cons car cdr first second third rest last list-ref list-tail length append reverse range apply
    string-append string-length substring string=? string<? string>? string<=? string>=? string-ci=? string-upcase
    string-downcase string-contains? string-replace string-join starts-with? ends-with? split-many trim
    string->symbol symbol->string string->list list->string char=?";

const HELP: &str = "there are the usual list and string functions, and @ keys find-class find-module graph-search \
    extends? implements? imports? dependents-of dependencies-of awareness-status, but nothing that reaches outside \
    the map";

pub struct Interpreter {
    engine: Engine,
    world: natives::Slot,
}

impl Interpreter {
    pub fn new() -> Self {
        let mut engine = Engine::new_raw_no_kernel();
        let modules = [
            &LIST_MODULE,
            &STRING_MODULE,
            &NUMBER_MODULE,
            &IDENTITY_MODULE,
            &EQUALITY_MODULE,
            &ORD_MODULE,
            &SYMBOL_MODULE,
            &VECTOR_MODULE,
        ];
        for name in ALLOWED.split_whitespace() {
            let value = modules.iter().find_map(|module| module.with(|module| module.try_get_ref(name)));
            let value = value.unwrap_or_else(|| panic!("Steel has {name}"));
            // The compiler writes some calls with the longer name.
            engine.register_value(&format!("#%prim.{name}"), value.clone()).register_value(name, value);
        }
        engine.register_value("#%prim.void", SteelVal::Void);
        let world = natives::Slot::default();
        natives::register(&mut engine, &world);
        engine.run(PRELUDE).expect("the prelude compiles");
        Self { engine, world }
    }

    pub fn evaluate(&mut self, world: World, evaluation: &Evaluation) -> Result<MapAnswer, String> {
        let expression = &as_query(evaluation.expression.trim_start_matches('\u{feff}'));
        for keyword in screen::screen(expression)? {
            self.engine.register_value(keyword, SteelVal::SymbolV(keyword.into()));
        }
        self.world.set(world).map_err(|_| "an interpreter evaluates only one expression")?;
        let value = self.engine.run(expression.to_owned()).map_err(|error| explain(&error))?.pop();
        output::answer(self.world.wait(), &value.unwrap_or(SteelVal::Void), evaluation)
    }
}

/// A bare name or path is searched for.
fn as_query(expression: &str) -> String {
    let name = expression.trim();
    let is_scheme = name.is_empty()
        || name == "project"
        || name.contains(['(', ')'])
        || name.starts_with(['"', '\'', '#', ':', ';'])
        || name.parse::<i64>().is_ok();
    if is_scheme { expression.into() } else { format!("(graph-search {})", Datum::Text(name.into())) }
}

fn explain(error: &SteelErr) -> String {
    let text = error.to_string();
    let message = line(text.splitn(3, ": ").last().unwrap_or(&text), 400);
    match error.kind() {
        ErrorKind::FreeIdentifier => {
            format!("{} is not defined: {HELP}", message.rsplit(' ').next().unwrap_or(&message))
        }
        _ => message,
    }
}
