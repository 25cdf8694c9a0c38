use std::sync::Arc;

use super::read;
use crate::map::Graph;

/// Each line of `files` is a path and its source, with `¶` for a line break. `expected` has a line for each module
/// that imports, each base within the project, and each class that other modules use.
#[track_caller]
fn check(files: &str, expected: &str) {
    let files = files.trim().lines().map(|line| line.trim().split_once(' ').unwrap_or((line.trim(), "")));
    let mut modules: Vec<_> = files.map(|(path, source)| Arc::new(read(path, &source.replace('¶', "\n")))).collect();
    modules.sort_by(|a, b| a.path.cmp(&b.path));
    let graph = Graph::new(&modules);
    let path = |id: usize| graph.modules()[id].path.as_str();
    let paths = |ids: &[usize]| ids.iter().map(|&id| path(id)).collect::<Vec<_>>().join(" ");
    let importers = (0..graph.modules().len()).filter(|&id| !graph.imports(id).is_empty());
    let mut lines: Vec<_> = importers.map(|id| format!("{} -> {}", path(id), paths(graph.imports(id)))).collect();
    for class in graph.classes() {
        let name = &graph.class(class).name;
        let bases = graph.bases(class).iter().filter_map(|base| Some((&base.name, base.class?)));
        lines.extend(bases.map(|(base, id)| format!("{name} < {base} in {}", path(id.0))));
        lines.extend((!graph.users(class).is_empty()).then(|| format!("{name} used by {}", paths(graph.users(class)))));
    }
    assert_eq!(lines, expected.trim().lines().map(str::trim).collect::<Vec<_>>());
}

#[test]
fn rust() {
    check(
        r#"core/Cargo.toml package.name = "shop-core"¶package.description = """¶[lib]¶name = 'other'"""
        core/src/lib.rs mod db; pub use db::pool::Pool; pub trait Open {}
        core/src/db/mod.rs pub mod pool; impl crate::Open for pool::Pool {}
        core/src/db/pool.rs use std::fmt; pub struct Pool; mod tests { use super::*; }
        src/main.rs mod cli; use shop_core::Pool;
        src/cli.rs use super::run;
        tests/all.rs mod common; use common::setup;
        tests/common/mod.rs pub fn setup() {}"#,
        "core/src/db/mod.rs -> core/src/db/pool.rs
        core/src/lib.rs -> core/src/db/mod.rs core/src/db/pool.rs
        src/cli.rs -> src/main.rs
        src/main.rs -> core/src/lib.rs src/cli.rs
        tests/all.rs -> tests/common/mod.rs
        Pool < Open in core/src/lib.rs
        Pool used by core/src/db/mod.rs core/src/lib.rs src/main.rs
        Open used by core/src/db/mod.rs",
    );
}

#[test]
fn typescript_and_javascript() {
    check(
        r#"base.json {}
        tsconfig.base.json { /* c */ "compilerOptions": { "paths": { "@/*": ["app/*"], }, }, }
        app/tsconfig.json { "extends": "../tsconfig.base.json" } // c
        app/a.ts import { Act as A } from '@shop/lib'; import 'react'; class Buy extends A {}
        app/b.ts import Page from '@/page'; import './a.js'; class Home extends Page {}
        app/page/index.tsx export default class extends Object {}; export class BasePage {}
        lib/package.json { "name": "@shop/lib", "main": "./dist/entry.js" }
        lib/src/entry.ts export * from './loop'; export * from './act';
        lib/src/loop.ts export * from './entry';
        lib/src/act.ts export class Act {}
        old.js const lib = require('./lib/src/act'); require('../outside'); class Old extends lib.Act {}"#,
        "app/a.ts -> lib/src/entry.ts
        app/b.ts -> app/a.ts app/page/index.tsx
        lib/src/entry.ts -> lib/src/act.ts lib/src/loop.ts
        lib/src/loop.ts -> lib/src/entry.ts
        old.js -> lib/src/act.ts
        Buy < Act in lib/src/act.ts
        Home < BasePage in app/page/index.tsx
        BasePage used by app/b.ts
        Act used by app/a.ts old.js
        Old < Act in lib/src/act.ts",
    );
}

#[test]
fn python() {
    check(
        "src/shop/__init__.py from .base import Model
        src/shop/base.py import json¶class Model: pass
        src/shop/json.py from shop import Model¶class Model(Model): pass
        src/shop/web/__init__.py
        src/shop/web/views.py from .. import base¶class View(base.Model): pass
        tests/helper.py
        tests/test_web.py import helper, shop.web.views¶shop.web.views.View()",
        "src/shop/__init__.py -> src/shop/base.py
        src/shop/json.py -> src/shop/__init__.py
        src/shop/web/views.py -> src/shop/base.py
        tests/test_web.py -> src/shop/web/views.py tests/helper.py
        Model used by src/shop/__init__.py src/shop/web/views.py
        Model < Model in src/shop/base.py
        View < Model in src/shop/base.py
        View used by tests/test_web.py",
    );
}

#[test]
fn go() {
    check(
        r#"go.mod module example.com/shop
        main.go package main¶import ("fmt"; "example.com/shop/db"; _ "example.com/shop/driver")¶type App struct { db.Pool }¶var n = db.Max
        db/limits.go package db¶const Max = 1
        db/pool.go package db¶type Pool struct{}
        db/unused.go package db¶func (p *Pool) Close() {}
        driver/init.go package driver"#,
        "main.go -> db/limits.go db/pool.go driver/init.go
        Pool used by db/unused.go main.go
        App < Pool in db/pool.go",
    );
}

#[test]
fn java() {
    check(
        "main/Cart.java package shop;¶import shop.db.*;¶import static shop.util.Log.warn;¶class Cart extends Row implements Priced {}
        main/Priced.java package shop; interface Priced {}
        main/db/Row.java package shop.db; import java.util.List; public class Row {}
        main/db/Unused.java package shop.db; class Unused {}
        main/util/Log.java package shop.util; public class Log {}",
        "main/Cart.java -> main/db/Row.java main/util/Log.java
        Cart < Row in main/db/Row.java
        Cart < Priced in main/Priced.java
        Priced used by main/Cart.java
        Row used by main/Cart.java",
    );
}
