//! The installed programs, driven as users and agents drive them, each test in a home of its own.

mod support;

mod agents;
mod archive;
mod backups;
mod clients;
mod code_map;
mod curation;
mod erasure;
mod layout;
mod llm;
mod mcp;
mod pipeline;
mod recall;
mod recap;
mod replacing;
mod review;
mod schemas;
mod search;
mod secrets;
mod service;
mod setup;
mod tasks;
mod team;
mod tools;
mod traps;
mod web;
mod why;
