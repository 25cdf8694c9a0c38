//! The full-text index, in tantivy. It holds each block's terms and its place in the log, and the text of prose, which
//! search reads to rank passages. Phrases are checked in the text, which spares the index its positions.

mod block;
mod document;
mod role;
mod schema;
mod spelling;
mod turns;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use backstory_ingest::files;
use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use tantivy::indexer::LogMergePolicy;
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tantivy::{Index, IndexReader, IndexSettings, IndexWriter, ReloadPolicy, Term};

pub use self::block::{Block, Doc};
pub use self::document::indexed;
use self::document::{Document, Originals, document};
pub use self::role::{Role, line_number};
use self::schema::{Column, TOKENIZER, schema};
pub use self::turns::{Turn, Turns};
pub use self::view::{Posting, Total, Totals, View};
use crate::batch::Batch;
use crate::projection::{Projection, Store};

/// A segment of this many blocks is not merged again: that would take memory and time, and search would gain little.
const SETTLED_SEGMENT: usize = 15_000;
const MEMORY_PER_THREAD: usize = 32 << 20;
/// Tantivy queues documents by count and not by size, so a commit is what bounds the queue.
const MAX_UNCOMMITTED_BYTES: usize = 48 << 20;
/// Past this many, the outputs seen so far are forgotten, and each is indexed once more when it comes again.
const MAX_ORIGINALS: usize = 200_000;

struct Open {
    index: Index,
    reader: IndexReader,
    stamp: String,
    /// Made when there is something to write.
    writer: Option<IndexWriter>,
    uncommitted_bytes: usize,
    /// The cursor that the last commit holds.
    committed: u64,
    originals: Originals,
}

pub struct Text {
    folder: PathBuf,
    open: Mutex<Option<Open>>,
    view: RwLock<Option<Arc<View>>>,
    cursor: AtomicU64,
}

impl Text {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), open: None.into(), view: None.into(), cursor: 0.into() }
    }

    /// The index as of its last commit.
    pub fn view(&self) -> Result<Arc<View>> {
        self.view.read().clone().context("the text index is not open: run `backstory doctor`")
    }

    fn adopt(&self, index: Index, stamp: &str, cursor: u64) -> Result<Open> {
        index.tokenizers().register(TOKENIZER, Spaces::default());
        let reader: IndexReader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        *self.view.write() = Some(View::new(reader.searcher(), None)?.into());
        self.cursor.store(cursor, Ordering::Release);
        let (stamp, originals) = (stamp.into(), Originals::default());
        Ok(Open { index, reader, stamp, writer: None, uncommitted_bytes: 0, committed: cursor, originals })
    }

    fn commit(&self, open: &mut Open) -> Result<()> {
        let (payload, cursor) = (format!("{} {}", self.cursor(), open.stamp), self.cursor());
        let mut commit = open.writer()?.prepare_commit()?;
        commit.set_payload(&payload);
        commit.commit()?;
        (open.uncommitted_bytes, open.committed) = (0, cursor);
        self.refresh(open)
    }

    fn refresh(&self, open: &Open) -> Result<()> {
        open.reader.reload()?;
        let view = View::new(open.reader.searcher(), self.view().ok().as_deref())?;
        *self.view.write() = Some(view.into());
        Ok(())
    }
}

impl Open {
    fn writer(&mut self) -> Result<&mut IndexWriter> {
        if self.writer.is_none() {
            // Finding the terms is most of the work, and is done before tantivy sees a document.
            let threads = (rayon::current_num_threads() / 3).clamp(1, 2);
            let writer = self.index.writer_with_num_threads(threads, threads * MEMORY_PER_THREAD)?;
            // By default a one-line segment counts as the peer of one with 10,000 documents, and both are rewritten.
            let mut policy = LogMergePolicy::default();
            policy.set_min_layer_size(64);
            policy.set_max_docs_before_merge(SETTLED_SEGMENT);
            writer.set_merge_policy(Box::new(policy));
            self.writer = Some(writer);
        }
        self.writer.as_mut().context("the index has no writer")
    }
}

impl Store for Text {
    fn open(&self, stamp: &str) -> Result<bool> {
        let mut open = self.open.lock();
        *open = None;
        let index = Index::open_in_dir(&self.folder)?;
        let payload = index.load_metas()?.payload.unwrap_or_default();
        let Some((cursor, _)) = payload.split_once(' ').filter(|(_, stored)| *stored == stamp) else {
            return Ok(false);
        };
        *open = Some(self.adopt(index, stamp, cursor.parse()?)?);
        Ok(true)
    }

    fn close(&self) {
        self.open.lock().take().and_then(|open| open.writer).map(IndexWriter::wait_merging_threads);
    }

    fn create(&self, stamp: &str) -> Result<()> {
        let mut open = self.open.lock();
        files::create_private_dir(&self.folder)?;
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let index = Index::builder().schema(schema()).settings(settings).create_in_dir(&self.folder)?;
        *open = Some(self.adopt(index, stamp, 0)?);
        Ok(())
    }

    fn cursor(&self) -> u64 {
        self.cursor.load(Ordering::Acquire)
    }

    fn is_whole(&self) -> bool {
        let check = || {
            let index = Index::open_in_dir(&self.folder)?;
            index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().map(|_: IndexReader| ())?;
            index.validate_checksum()
        };
        check().is_ok_and(|damaged| damaged.is_empty())
    }

    fn flush(&self) -> Result<()> {
        // Frames without text are cheap to read again after a restart, so they alone cause no commit.
        self.open.lock().as_mut().filter(|open| open.uncommitted_bytes > 0).map_or(Ok(()), |open| self.commit(open))
    }

    fn release(&self) {
        if let Some(open) = self.open.lock().as_mut() {
            let settled = if open.committed < self.cursor() { self.commit(open) } else { Ok(()) };
            if settled.is_ok() {
                open.writer.take().map(IndexWriter::wait_merging_threads);
                open.originals = Originals::default();
                // Reading anew unmaps what merges have replaced and what searches have touched.
                drop(self.refresh(open));
            }
        }
    }
}

impl Projection for Text {
    fn store(&self) -> &dyn Store {
        self
    }

    fn version(&self) -> u32 {
        2
    }

    /// A search reads no block whose frame the log withholds.
    fn hiding(&self) -> &'static str {
        ""
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let mut open = self.open.lock();
        let open = open.as_mut().context("the text index is not open")?;
        // If this batch fails, none of its outputs may count as indexed.
        let originals = std::mem::take(&mut open.originals);
        let documents = batch.frames.par_iter().flat_map_iter(|frame| {
            frame.events.iter().filter_map(|(address, event)| document(&frame.origin, *address, event, &originals))
        });
        for Document { fields, bytes, replaces } in documents.collect::<Vec<_>>() {
            if let Some(id) = replaces {
                open.writer()?.delete_term(Term::from_field_u64(Column::Id.field(), id.bits()));
            }
            open.writer()?.add_document(fields)?;
            open.uncommitted_bytes += bytes;
        }
        if originals.lock().len() <= MAX_ORIGINALS {
            open.originals = originals;
        }
        self.cursor.store(batch.end, Ordering::Release);
        if open.uncommitted_bytes > MAX_UNCOMMITTED_BYTES { self.commit(open) } else { Ok(()) }
    }
}

/// Splits what `Lexicon::spell` joined.
#[derive(Clone, Default)]
struct Spaces(Token);

struct Spaced<'a>(&'a str, &'a mut Token);

impl Tokenizer for Spaces {
    type TokenStream<'a> = Spaced<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Spaced<'a> {
        self.0.position = 0;
        Spaced(text, &mut self.0)
    }
}

impl TokenStream for Spaced<'_> {
    fn advance(&mut self) -> bool {
        let Some(end) = self.0.bytes().position(|byte| byte == b' ') else { return false };
        self.1.text.clear();
        self.1.text.push_str(&self.0[..end]);
        self.0 = &self.0[end + 1..];
        true
    }

    fn token(&self) -> &Token {
        self.1
    }

    fn token_mut(&mut self) -> &mut Token {
        self.1
    }
}
