use std::sync::{Arc, Once};

use crate::map::{Snapshot, read_module};
use backstory_schemas::codemap::{Evaluation, Freshness, MapAnswer, MapStatus};
use backstory_schemas::learning::{Learning, LearningKind, Lesson, Standing, Voice};
use backstory_schemas::task::Task;
use backstory_schemas::{Id, Time};

use super::interpreter::{Interpreter, NO_STEEL_HOME};
use super::{History, Summary, World, describe, description, export};

const FILES: &[(&str, &str)] = &[
    ("package.json", r#"{"description": "Sells things."}"#),
    ("src/act.ts", "/** Acts. */\nexport class EntityAct { run() {} }\nexport interface Timed {}\nexport enum Kind {}"),
    ("src/buy.ts", "import { EntityAct, Timed } from './act';\nexport class Buy extends EntityAct implements Timed {}"),
    ("src/gift.ts", "import { Buy } from './buy'; import 'react/dom';\nclass Gift extends Buy {}\nfunction wrap() {}"),
];

fn world_of(files: &[(&str, &str)], words: &str) -> World {
    let files = files.iter().map(|(path, source)| Arc::new(read_module(path, source, &str::to_owned)));
    let now = Time(10 * Time::DAY);
    let task = |id, title: &str, ended| Task {
        id: Id::from_bits(id),
        title: format!("{title}{words}"),
        ended,
        files: vec!["src/buy.ts".into()],
        ..Task::default()
    };
    let learning = |text: &str, golden, standing| Learning {
        id: Id::of([text]),
        lesson: Lesson { golden, ..Lesson::new(LearningKind::Rule, Voice::User, 1.0, format!("{text}{words}")) },
        standing,
        project: None,
        author: None,
        time: now,
        sources: Vec::new(),
        superseded_by: None,
    };
    let learnings = [
        learning("Acts are immutable", true, Standing::Active),
        learning("Prices are cents", false, Standing::Active),
        learning("Not approved", true, Standing::Suggested),
    ];
    World {
        root: "/code/shop".into(),
        map: Snapshot::new(files.collect()).into(),
        status: MapStatus { state: Freshness::Fresh, generated: now.plus(-5000), ..MapStatus::default() },
        history: History::new(&[task(1, "Add buying", Time(0)), task(2, "Fix totals", now)], &learnings),
        now,
    }
}

fn interpreter() -> Interpreter {
    static ENVIRONMENT: Once = Once::new();
    // SAFETY: these tests read the environment only through `std`, which locks it.
    ENVIRONMENT.call_once(|| unsafe { std::env::set_var(NO_STEEL_HOME.0, NO_STEEL_HOME.1) });
    Interpreter::new()
}

fn evaluate(expression: &str, json: bool) -> Result<MapAnswer, String> {
    let evaluation = Evaluation { expression: expression.into(), json, max_bytes: 2000 };
    interpreter().evaluate(world_of(FILES, ""), &evaluation)
}

/// Each row is an expression and its result. They are evaluated as one list, since an interpreter is slow to make in
/// a debug build.
#[track_caller]
fn check(rows: &[(&str, &str)]) {
    let pairs: Vec<_> = rows.iter().map(|(expression, result)| format!("(list {expression} '{result})")).collect();
    let evaluation = Evaluation { expression: format!("(list {})", pairs.join("\n")), json: true, max_bytes: 1 << 20 };
    let answer = interpreter().evaluate(world_of(FILES, ""), &evaluation).unwrap();
    let results: serde_json::Value = serde_json::from_str(&answer.text).unwrap();
    for (place, (expression, _)) in rows.iter().enumerate() {
        assert_eq!(results[place][0], results[place][1], "{expression}");
    }
}

#[test]
fn a_bare_name_is_searched_for() {
    for name in ["EntityAct", "src/buy.ts", "no \"such\" name"] {
        assert_eq!(evaluate(name, false), evaluate(&format!("(graph-search {name:?})"), false));
    }
    assert!(evaluate("gift", false).unwrap().text.contains("src/gift.ts"));
}

#[test]
fn the_map_answers_questions() {
    check(&[
        ("(@ project :modules :path)", r#"("src/act.ts" "src/buy.ts" "src/gift.ts")"#),
        (r#"(@ (filter (lambda (c) (extends? c "EntityAct")) (@ project :classes)) :name)"#, r#"("Buy" "Gift")"#),
        ("(@ (filter (lambda (m) (> (length (@ m :classes)) 2)) (@ project :modules)) :name)", r#"("src/act.ts")"#),
        (r#"(@ (find-class "EntityAct") :dependents :name)"#, r#"("Buy" "src/buy.ts")"#),
        ("(@ project :relationships :imports :to)", r#"("src/act.ts" "src/buy.ts")"#),
        ("(@ project :relationships :implements :from)", r#"("Buy")"#),
        ("(length (@ project :relationships :contains))", "7"),
        (r#"(@ (graph-search "entityact" 'class) :line)"#, "(2)"),
        (r#"(@ (graph-search "r" 'function) :name)"#, r#"("run" "wrap")"#),
        (r#"(list (implements? "Gift" "Timed") (extends? "Gift" "Timed") (extends? "Buy" "Act"))"#, "(#t #f #f)"),
        (r#"(map (lambda (x) (imports? "gift" x)) '("buy" "Buy" "react" "act" "re"))"#, "(#t #t #t #f #f)"),
        (r#"(@ (dependencies-of "Gift") :name)"#, r#"("Buy" "src/buy.ts")"#),
        (r#"(@ (dependents-of (find-module "src.act")) :path)"#, r#"("src/buy.ts")"#),
        (r#"(list (find-class "None") (find-module "ct"))"#, "(#f #f)"),
        ("(length (flatten (map (lambda (module) (@ module :classes)) (@ project :modules))))", "5"),
        ("(@ (delete-duplicates (@ project :classes :module)) :lines)", "(4 2 3)"),
        (r#"(list (equal? (find-class "Buy") (find-class "Buy")) (eq? (find-class "Buy") project))"#, "(#t #f)"),
        (r#"(@ (find-module "buy") :history :title)"#, r#"("Fix totals" "Add buying")"#),
        ("(@ project :patterns :text)", r#"("Acts are immutable")"#),
        ("(@ project :learnings :text)", r#"("Prices are cents")"#),
        ("(list (@ (awareness-status) :state) (@ (awareness-status) :age-seconds))", r#"("fresh" 5)"#),
    ]);
}

#[test]
fn the_usual_scheme_works() {
    check(&[
        ("(let* ((a 1) (b (+ a 1))) (cond ((> a b) 'no) ((and a (or #f b)) 'yes) (else 'never)))", "yes"),
        ("(let loop ((n 5) (sum 0)) (if (= n 0) sum (loop (- n 1) (+ sum n))))", "15"),
        ("(letrec ((down (lambda (n) (if (zero? n) '() (cons n (down (- n 1))))))) (down 2))", "(2 1)"),
        ("(let ((n 0)) (for-each (lambda (x) (set! n (+ n x))) '(1 2)) n)", "3"),
        ("`(1 ,(+ 1 1) ,@(list 3 4))", "(1 2 3 4)"),
        ("(map + '(1 2) '(10 20))", "(11 22)"),
        ("(list (find even? '(1 2 4)) (any odd? '(2)) (every odd? '(1)) (count odd? '(1 3)))", "(2 #f #t 2)"),
        ("(list (fold + 0 '(1 2)) (foldr cons '() '(1 2)) (reduce max 0 '(1 3 2)) (apply + '(1 2)))", "(3 (1 2) 3 3)"),
        ("(list (take '(1 2) 5) (take 1 '(1 2)) (drop '(1 2) 1) (append-map list '(1 2)))", "((1 2) (1) (2) (1 2))"),
        (r#"(list (sort '(2 3 1) >) (sort '("b" "a") string<?) (sort-by - '(1 2)))"#, r#"((3 2 1) ("a" "b") (2 1))"#),
        ("(group-by even? '(1 2 3))", "((#f 1 3) (#t 2))"),
        (r#"(list (assoc "b" '(("a" 1) ("b" 2))) (member 2 '(1 2)))"#, r#"(("b" 2) (2))"#),
        (r#"(list (string-prefix? "a" "ab") (string-split "a/b" "/"))"#, r#"(#t ("a" "b"))"#),
    ]);
}

#[test]
fn records_are_brief_in_lists_and_whole_alone() {
    let text = |expression| evaluate(expression, false).unwrap().text;
    assert_eq!(
        text(r#"(define found (graph-search "Gift" 'class)) found"#),
        r#"((:name "Gift" :kind "class" :path "src/gift.ts" :line 2 :extends ("Buy")))"#
    );
    assert!(text(r#"(find-class "EntityAct")"#).contains(r#"((:name "run" :line 2))"#));
    assert!(text("project").contains(":modules #<3 items>"));
    let edges = evaluate("(take (@ project :relationships :imports) 1)", true).unwrap().text;
    assert_eq!(edges, r#"[{"from":"src/buy.ts","to":"src/act.ts"}]"#);
}

#[test]
fn a_long_list_is_cut_in_text_and_refused_in_json() {
    let answer = evaluate("(range 0 100000)", false).unwrap();
    assert!(answer.text.len() < 2500 && answer.text.ends_with("...)") && answer.cut.unwrap().contains("more left out"));
    assert!(evaluate("(range 0 100000)", true).unwrap_err().contains("longer than the limit"));
}

#[test]
fn a_mistake_or_a_reach_outside_gets_a_clear_error() {
    let deep = format!("{}1", "'".repeat(100));
    for (expression, expected) in [
        ("; nothing", "is empty"),
        ("(@ project", "lacks 1 closing )"),
        ("1)", "a ) too many"),
        ("\"open", "cannot read"),
        (&deep, "nested more than 64"),
        ("(fold (lambda (x deep) (list deep)) 1 (range 0 99))", "result is nested more than 64"),
        ("(string-join (map number->string (range 0 999)))", "longer than the limit"),
        ("(@ project :files)", "no :files, only :name :root"),
        (r#"(@ (find-class "None") :methods)"#, "nothing was found"),
        (r#"(graph-search "a" 'thing)"#, "KIND is one of"),
        ("(find-class)", "(find-class NAME [MODULE]): wrong number"),
        (r#"(require "notes.scm")"#, "require is not available"),
        (r#"(|require| "notes.scm")"#, "is not available"),
        ("(require-builtin steel/process)", "is not available"),
        ("(%list-modules!)", "is not available"),
        (r#"(open-input-file "notes.txt")"#, "open-input-file is not defined"),
        (r#"(command "true" '())"#, "command is not defined"),
        (r#"(env-var "HOME")"#, "env-var is not defined"),
        ("(eval '(+ 1 2))", "eval is not defined"),
    ] {
        let error = evaluate(expression, false).unwrap_err();
        assert!(error.contains(expected), "{expression}: {error}");
    }
}

#[test]
fn the_description_names_the_terrain_and_its_examples_work() {
    let summary = Summary::new(&world_of(FILES, ""));
    let text = describe(&summary);
    for expected in [
        "Purpose: \"Sells things.\"",
        "Most imported: src/act.ts (1), src/buy.ts (1)",
        "Most worked on: src/buy.ts (2)",
        "Pinned patterns: \"Acts are immutable\"\n",
        "Last day's changes: \"Fix totals\" 000000000002\n",
        "2 imports, 2 extends, 1 implements",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    for example in &summary.examples {
        assert!(text.contains(example) && evaluate(example, false).unwrap().text.contains("src/buy.ts"), "{example}");
    }
}

#[test]
fn the_description_stays_within_its_limit() {
    let long = "長い名前".repeat(20);
    let source = |n: usize| format!("from {long}{} import *\nclass C{long}{n}(C{long}{}): pass", n + 1, n + 1);
    let files: Vec<_> = (1..9).map(|n| (format!("{long}{n}.py"), source(n))).collect();
    let files: Vec<_> = files.iter().map(|(path, source)| (path.as_str(), source.as_str())).collect();
    let text = describe(&Summary::new(&world_of(&files, &long)));
    assert!(text.len() <= description::MAX_BYTES && text.contains("Most imported"), "{text}");
}

#[test]
fn an_export_holds_the_code_and_the_log() {
    let text = export(&world_of(FILES, ""));
    for expected in [r#"(:name "run" :line 2 :end-line 2)"#, r#"(:from "src/buy.ts" :to "src/act.ts")"#, "Fix totals"] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}
