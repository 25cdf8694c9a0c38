pub mod codemap;
