mod extraction;
mod live;
mod resolution;

use super::{Module, read_module};

fn mask(text: &str) -> String {
    text.replace("hunter2", "[secret]")
}

fn read(path: &str, source: &str) -> Module {
    read_module(path, source, &mask)
}
