//! The JSON Schemas under `schemas/json` are those of the types. `UPDATE_SCHEMAS=1 cargo test` writes them anew.

use backstory_schemas::{config, learning, moment, protocol, recap, record, search, status, task, tool, usage};
use schemars::schema_for;

#[test]
fn the_published_schemas_are_current() {
    let schemas = [
        ("action", schema_for!(record::Action)),
        ("answer", schema_for!(moment::Answer)),
        ("config", schema_for!(config::Config)),
        ("hit", schema_for!(search::Hit)),
        ("learning", schema_for!(learning::Learning)),
        ("moment", schema_for!(moment::Moment)),
        ("recap", schema_for!(recap::Recap)),
        ("record", schema_for!(record::Record)),
        ("request", schema_for!(protocol::Envelope<protocol::Request>)),
        ("send", schema_for!(status::Send)),
        ("session", schema_for!(search::SessionSummary)),
        ("show", schema_for!(search::Shown)),
        ("status", schema_for!(status::Status)),
        ("task", schema_for!(task::Task)),
        ("tool", schema_for!(tool::ToolReport)),
        ("usage", schema_for!(usage::UsageReport)),
        ("why", schema_for!(task::Provenance)),
    ];
    for (name, schema) in schemas {
        let path = format!("{}/schemas/json/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &current).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == current,
            "{name} is outdated: run `UPDATE_SCHEMAS=1 cargo test schemas`"
        );
    }
}
