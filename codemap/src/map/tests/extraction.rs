use super::read;
use crate::map::{Function, Module};

fn outline(module: &Module) -> String {
    let names = |functions: &[Function]| {
        functions.iter().map(|function| format!(" {}:{}", function.name, function.line)).collect::<String>()
    };
    let mut lines = vec![format!("purpose {}", module.purpose)];
    lines.extend(module.imports.iter().map(|import| format!("import {} [{}]", import.from, import.names.join(", "))));
    for class in module.classes.iter().chain(&module.impls) {
        let extended = class.extends.iter().map(|base| format!(" < {base}"));
        let bases: String = extended.chain(class.implements.iter().map(|base| format!(" : {base}"))).collect();
        let (kind, name, methods) = (&class.kind, &class.name, names(&class.methods));
        lines.push(format!("{kind} {name}:{}-{}{bases} {{{methods} }} {}", class.line, class.end, class.purpose));
    }
    lines.push(format!("functions{}", names(&module.functions)));
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Also checks that line endings and a byte-order mark make no difference.
#[track_caller]
fn check(path: &str, source: &str, expected: &str) {
    let module = read(path, source);
    assert_eq!(module.problem, "");
    assert_eq!(outline(&module), expected.trim_start());
    assert_eq!(read(path, &format!("\u{feff}{}", source.replace('\n', "\r\n"))), module);
}

#[test]
fn rust() {
    let source = "//! Keeps orders,
//! in memory. More follows.
use crate::{db::{self, Pool as P}, util::*};
mod cache;
/// An order.
#[derive(Debug)]
pub struct Order<T>(T);
pub trait Store: Send + db::Open<u8> { type Key; fn get(&self); }
impl<T> Store for Order<T> {
    type Key = u8;
    fn get(&self) { fn inner() {} struct Local; }
}
enum State { Open }
async fn run() { use std::fmt::Write; }
mod tests { use super::Order; use super::super::other; }
";
    let expected = "
purpose Keeps orders, in memory.
import crate [db]
import crate::db [Pool as P]
import crate::util [*]
import self [cache]
import std::fmt [Write]
import self [Order]
import super [other]
struct Order:7-7 { } An order.
trait Store:8-8 < Send < db.Open { get:8 }
enum State:13-13 { }
impl Order:9-12 : Store { get:11 }
functions run:14
";
    check("src/orders.rs", source, expected);
}

#[test]
fn typescript() {
    let source = "// Copyright 2020 Example
/** @file Acts on entities. */
import Base, { type Id, Log as L } from './base';
import * as util from '../util.js';
export * from './more';
export interface Act extends Named<Id>, util.Timed { run(): void }
/** Does one thing. */
export abstract class EntityAct<T> extends Base<T> implements Act {
  abstract run(): void;
  stop = () => { const o = { hidden() {} }; };
}
export const make = async () => import('./lazy');
export default function main() { function inner() {} }
type Key = { size(): number };
enum Colour { Red }
";
    let expected = "
purpose Acts on entities.
import ./base [default as Base, Id, Log as L]
import ../util.js [* as util]
import ./more [*]
import ./lazy []
interface Act:6-6 < Named < util.Timed { run:6 }
class EntityAct:8-11 < Base : Act { run:9 stop:10 } Does one thing.
type Key:14-14 { }
enum Colour:15-15 { }
functions make:12 main:13
";
    check("act.ts", source, expected);
    check("act.tsx", source, expected);
}

#[test]
fn javascript() {
    let source = "#!/usr/bin/env node
'use strict';
// Serves pages
// with the password hunter2.
const fs = require('fs'), { Router, Page: P } = require('./router');
class App extends fs.Stream { static start() { return <b/>; } }
const Box = class { open() {} };
exports.listen = function () {};
function* ids() {}
";
    let expected = "
purpose Serves pages with the password [secret].
import fs [* as fs]
import ./router [Router, Page as P]
class App:6-6 < fs.Stream { start:6 }
class Box:7-7 { open:7 }
functions listen:8 ids:9
";
    check("server.js", source, expected);
}

#[test]
fn python() {
    let source = "# -*- coding: utf-8 -*-
'''Models, e.g. users.

Details.'''
import os.path, json as j
from ..core import Base as B, mixins
from . import *
@register
class User(B, mixins.Timed[int], metaclass=Meta):
    \"\"\"A person.\"\"\"
    class Meta: pass
    @property
    async def name(self):
        from late import thing
        def inner(): pass
def load(): pass
";
    let expected = "
purpose Models, e.g. users.
import os.path [* as os.path]
import json [* as j]
import ..core [Base as B, mixins]
import . [*]
import late [thing]
class User:9-15 < B < mixins.Timed { name:13 } A person.
class Meta:11-11 { }
functions load:16
";
    check("app/models.py", source, expected);
}

#[test]
fn go() {
    let source = "//go:build linux

// Package store keeps things.
package store
import ( \"io\"; l \"example.com/app/log\" )
// Cache is fast.
type Cache[T any] struct { *Base; l.Logger; size int }
type Getter interface { io.Closer; Get() }
type Key string
func (c *Cache[T]) Get() { type local int }
func New() {}
";
    let expected = "
purpose Package store keeps things.
import io []
import example.com/app/log [* as l]
struct Cache:7-7 < Base < l.Logger { } Cache is fast.
interface Getter:8-8 < io.Closer { Get:8 }
type Key:9-9 { }
impl Cache:10-10 { Get:10 }
functions New:11
";
    check("store/cache.go", source, expected);
}

#[test]
fn java() {
    let source = "/* Licensed under some terms. */
package shop;
import shop.db.Row; import java.util.*; import static shop.Util.log;
/** A <b>cart</b> of {@link goods}. Holds lines. */
@Entity
public class Cart extends Row<Cart> implements Priced, java.io.Serializable {
  Runnable task = new Runnable() { public void run() {} };
  Cart() {}
  @Override
  public int price() { return 0; }
  record Line(int count) {}
  interface Priced extends Named { int price(); }
}
";
    let expected = "
purpose A cart of goods.
import shop.db [Row]
import java.util [*]
import shop.Util [log]
class Cart:6-13 < Row : Priced : java.io.Serializable { Cart:8 price:10 } A cart of goods.
record Line:11-11 { }
interface Priced:12-12 < Named { price:12 }
functions
";
    check("shop/Cart.java", source, expected);
}

#[test]
fn a_file_that_cannot_be_read_says_why_and_keeps_what_it_can() {
    let broken = read("a.py", "def fine(): pass\nclass (:\n");
    assert_eq!((broken.problem.as_str(), broken.functions.len()), ("syntax that could not be read", 1));
    assert_eq!(read("a.js", &"var a=1;".repeat(5000)).problem, "minified");
    assert_eq!(read("a.ts", "G@\0\0").problem, "not text");
    assert_eq!(read("a.rs", &format!("use {}b{};", "a::{\n".repeat(3000), "}\n".repeat(3000))).imports, []);
}

#[test]
fn the_readme_gives_its_first_prose() {
    let readme = "# Shop\n\n[![ci](a)](b)\n<img src=x>\n\n**Shop** sells [all things](http://x)\nonline.\n\nMore.";
    assert_eq!(read("README.md", readme).manifest.unwrap().description, "Shop sells all things online.");
}
