//! The fields of the index.

use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions};

pub const TERMS: Field = Field::from_field_id(0);
/// The text itself, of the blocks whose role [is stored](super::Role::is_stored).
pub const TEXT: Field = Field::from_field_id(1);
pub const TOKENIZER: &str = "terms";

/// The numbers that every block has.
#[derive(Clone, Copy)]
pub enum Column {
    Id,
    Address,
    Owner,
    Class,
    Time,
    Length,
    /// A hash of the text, if the block may be copied.
    Content,
}

impl Column {
    pub const NAMES: [&str; 7] = ["id", "address", "owner", "class", "time", "length", "content"];

    pub fn field(self) -> Field {
        Field::from_field_id(2 + self as u32)
    }
}

pub fn schema() -> Schema {
    let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_fieldnorms(false);
    let mut schema = Schema::builder();
    schema.add_text_field(
        "terms",
        TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::WithFreqs)),
    );
    schema.add_text_field("text", STORED);
    let [id, others @ ..] = Column::NAMES;
    schema.add_u64_field(id, FAST | INDEXED);
    others.iter().for_each(|column| _ = schema.add_u64_field(column, FAST));
    schema.build()
}
