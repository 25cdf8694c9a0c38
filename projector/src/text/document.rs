//! What the index is given of an event.

use std::borrow::Cow;

use backstory_ingest::log::session_hash;
use backstory_schemas::event::{Body, Event};
use backstory_schemas::record::{Action, Origin, SharedItem};
use backstory_schemas::search::Kind;
use backstory_schemas::task::Decision;
use backstory_schemas::{Id, hash};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tantivy::TantivyDocument;

use super::block::Block;
use super::role::Role;
use super::schema::{Column, TERMS, TEXT};
use crate::frame::Address;
use crate::sessions::shared_owner;
use crate::words::Lexicon;

/// BM25 gains little from further repeats. Code and listings are mostly repeats, so there a word counts once.
const COUNTED_REPEATS: u32 = 3;
/// What a document takes besides its terms and its text, about.
const FIELDS_BYTES: usize = 80;

/// The searchable part of an event.
pub struct Indexed<'a> {
    pub id: Id,
    owner: u64,
    kind: Kind,
    pub text: Cow<'a, str>,
}

pub fn indexed<'a>(origin: &Origin, event: &'a Event) -> Option<Indexed<'a>> {
    let Body::Action(action) = &event.body else {
        let (kind, text) = event.body.block()?;
        return Some(Indexed { id: event.id, owner: session_hash(&origin.session), kind, text: text.into() });
    };
    let Action::Shared(shared) = &**action else { return None };
    let text = match &shared.item {
        SharedItem::Task { task, .. } => {
            let said =
                [&task.title, &task.prompt, &task.outcome].into_iter().chain(&task.follow_ups).chain(&task.files);
            let noted = task
                .trace
                .iter()
                .map(|finding| finding.text.clone())
                .chain(task.decisions.iter().map(Decision::sentence));
            said.cloned().chain(noted).collect::<Vec<_>>().join("\n").into()
        }
        SharedItem::Learning { lesson } => lesson.text.as_str().into(),
        SharedItem::Tool { .. } => return None,
    };
    Some(Indexed { id: shared.id, owner: session_hash(&shared_owner(&shared.repository)), kind: Kind::Shared, text })
}

pub struct Document {
    pub fields: TantivyDocument,
    pub bytes: usize,
    /// A colleague's item takes the place of its earlier version.
    pub replaces: Option<Id>,
}

/// The hashes of long outputs whose terms the index has been given.
pub type Originals = Mutex<FxHashSet<u64>>;

pub fn document(origin: &Origin, address: Address, event: &Event, originals: &Originals) -> Option<Document> {
    let Indexed { id, owner, kind, text } = indexed(origin, event)?;
    let (role, delegated) = (Role::of(&event.body), event.delegated);
    let mut block = Block { owner, length: text.len() as u32, kind, role, delegated, is_copy: false };
    let content = if block.may_be_copied() { hash([&*text]) } else { 0 };
    block.is_copy = block.may_be_copied() && !originals.lock().insert(content);
    let repeats = if role.is_prose() { COUNTED_REPEATS } else { 1 };
    let terms = if block.is_copy { String::new() } else { Lexicon::spell(&text, repeats) };
    let stored = role.is_stored().then_some(&*text);
    let bytes = terms.len() + stored.map_or(0, str::len) + FIELDS_BYTES;
    let mut fields = TantivyDocument::with_capacity(bytes);
    fields.add_text(TERMS, &terms);
    stored.into_iter().for_each(|text| fields.add_text(TEXT, text));
    for (column, value) in [
        (Column::Id, id.bits()),
        (Column::Address, address.0),
        (Column::Owner, owner),
        (Column::Class, block.class()),
        (Column::Time, event.time.0.max(0) as u64),
        (Column::Length, block.length.into()),
        (Column::Content, content),
    ] {
        fields.add_u64(column.field(), value);
    }
    Some(Document { fields, bytes, replaces: (kind == Kind::Shared).then_some(id) })
}
