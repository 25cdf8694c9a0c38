//! Reading the text index: postings, and what is known of each block.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use backstory_schemas::{Id, Time};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tantivy::columnar::ColumnValues;
use tantivy::index::SegmentId;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::{DocAddress, Searcher, SegmentReader, TantivyDocument, Term};

use super::block::{Block, Doc};
use super::role::Role;
use super::schema::{Column, TERMS, TEXT};
use super::spelling::OneSlip;
use super::turns::Turns;
use crate::frame::Address;
use crate::projection::damaged;

/// A block that holds a term, and how often it does.
#[derive(Clone, Copy)]
pub struct Posting {
    pub doc: Doc,
    pub count: u32,
    pub block: Block,
}

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub blocks: u32,
    pub bytes: u64,
}

/// By role.
pub type Totals = [Total; Role::ALL.len()];

/// What one segment has of one owner.
#[derive(Default)]
struct Share {
    totals: Totals,
    stretches: Vec<Range<u32>>,
}

/// The columns that are read for every posting, unpacked when a segment is first searched.
#[derive(Default)]
struct Unpacked {
    blocks: Vec<Block>,
    shares: FxHashMap<u64, Share>,
    /// By the hash of their text.
    originals: FxHashMap<u64, u32>,
    copies: Vec<(u64, u32)>,
}

struct Segment {
    id: SegmentId,
    first: Doc,
    columns: Vec<Arc<dyn ColumnValues>>,
    unpacked: Arc<OnceLock<Unpacked>>,
}

pub struct View {
    searcher: Searcher,
    segments: Vec<Segment>,
    /// The copies of each block that has some.
    copies: OnceLock<FxHashMap<Doc, Vec<Doc>>>,
    /// Of the sessions that searches have looked into.
    turns: Mutex<FxHashMap<u64, Arc<Turns>>>,
}

impl Segment {
    fn value(&self, column: Column, doc: u32) -> u64 {
        self.columns[column as usize].get_val(doc)
    }

    fn unpacked(&self) -> &Unpacked {
        self.unpacked.get_or_init(|| {
            let [owners, classes, lengths] = [Column::Owner, Column::Class, Column::Length].map(|column| {
                let column = &self.columns[column as usize];
                let mut values = vec![0; column.num_vals() as usize];
                column.get_range(0, &mut values);
                values
            });
            let blocks = (0..owners.len()).map(|doc| Block::with_class(classes[doc], owners[doc], lengths[doc]));
            let mut unpacked = Unpacked { blocks: blocks.collect(), ..Unpacked::default() };
            let mut start = 0;
            for stretch in unpacked.blocks.chunk_by(|a, b| a.owner == b.owner) {
                let (share, end) = (unpacked.shares.entry(stretch[0].owner).or_default(), start + stretch.len() as u32);
                for (doc, block) in (start..end).zip(stretch) {
                    let total = &mut share.totals[block.role as usize];
                    (total.blocks, total.bytes) = (total.blocks + 1, total.bytes + u64::from(block.length));
                    if block.is_copy {
                        unpacked.copies.push((self.value(Column::Content, doc), doc));
                    } else if block.may_be_copied() {
                        unpacked.originals.insert(self.value(Column::Content, doc), doc);
                    }
                }
                share.stretches.push(start..end);
                start = end;
            }
            unpacked
        })
    }
}

impl View {
    pub(super) fn new(searcher: Searcher, earlier: Option<&Self>) -> Result<Self> {
        let (mut segments, mut first) = (Vec::new(), 0);
        for reader in searcher.segment_readers() {
            let column = |name: &str| Ok(reader.fast_fields().u64(name)?.first_or_default_col(0));
            let same = earlier.and_then(|view| view.segments.iter().find(|segment| segment.id == reader.segment_id()));
            let columns = Column::NAMES.into_iter().map(column).collect::<Result<_>>()?;
            let unpacked = same.map(|segment| segment.unpacked.clone()).unwrap_or_default();
            segments.push(Segment { id: reader.segment_id(), first, columns, unpacked });
            first += reader.max_doc();
        }
        Ok(Self { searcher, segments, copies: OnceLock::new(), turns: Mutex::default() })
    }

    fn each_segment(&self) -> impl Iterator<Item = (&Segment, &SegmentReader)> {
        self.segments.iter().zip(self.searcher.segment_readers())
    }

    fn locate(&self, doc: Doc) -> DocAddress {
        let number = self.segments.partition_point(|segment| segment.first <= doc) - 1;
        DocAddress::new(number as u32, doc - self.segments[number].first)
    }

    fn value(&self, column: Column, doc: Doc) -> u64 {
        let place = self.locate(doc);
        self.segments[place.segment_ord as usize].value(column, place.doc_id)
    }

    fn is_deleted(&self, doc: Doc) -> bool {
        let place = self.locate(doc);
        self.searcher.segment_reader(place.segment_ord).is_deleted(place.doc_id)
    }

    pub fn block(&self, doc: Doc) -> Block {
        let place = self.locate(doc);
        self.segments[place.segment_ord as usize].unpacked().blocks[place.doc_id as usize]
    }

    pub fn id(&self, doc: Doc) -> Id {
        Id::from_bits(self.value(Column::Id, doc))
    }

    pub fn address(&self, doc: Doc) -> Address {
        Address(self.value(Column::Address, doc))
    }

    pub fn time(&self, doc: Doc) -> Time {
        Time(self.value(Column::Time, doc) as i64)
    }

    /// The block's text, if the index holds it. Otherwise it is at the block's address in the log.
    pub fn text(&self, doc: Doc) -> Result<Option<String>> {
        if !self.block(doc).role.is_stored() {
            return Ok(None);
        }
        let stored: TantivyDocument = self.searcher.doc(self.locate(doc)).map_err(damaged)?;
        Ok(stored.get_first(TEXT).and_then(|text| text.as_str()).map(Into::into))
    }

    /// Calls `visit` with the totals of the owners that are `wanted`. An owner can come more than once.
    pub fn each_total(&self, wanted: impl Fn(u64) -> bool, mut visit: impl FnMut(u64, &Totals)) {
        let all = self.segments.iter().flat_map(|segment| &segment.unpacked().shares);
        all.filter(|(owner, _)| wanted(**owner)).for_each(|(owner, share)| visit(*owner, &share.totals));
    }

    /// Every block of `owner`, in the order of their numbers.
    pub fn blocks_of(&self, owner: u64) -> impl Iterator<Item = (Doc, Block)> {
        self.each_segment().flat_map(move |(segment, reader)| {
            let Unpacked { blocks, shares, .. } = segment.unpacked();
            let docs = shares.get(&owner).into_iter().flat_map(|share| &share.stretches).flat_map(Range::clone);
            docs.filter(|doc| !reader.is_deleted(*doc)).map(|doc| (segment.first + doc, blocks[doc as usize]))
        })
    }

    pub fn turns(&self, owner: u64) -> Arc<Turns> {
        let read = || {
            let mut blocks: Vec<_> = self.blocks_of(owner).map(|(doc, block)| (self.time(doc), doc, block)).collect();
            blocks.sort_by_key(|(time, ..)| *time);
            Turns::of(blocks.into_iter()).into()
        };
        self.turns.lock().entry(owner).or_insert_with(read).clone()
    }

    fn copies(&self) -> &FxHashMap<Doc, Vec<Doc>> {
        self.copies.get_or_init(|| {
            let mut copies = FxHashMap::<Doc, Vec<Doc>>::default();
            for segment in &self.segments {
                for (content, copy) in &segment.unpacked().copies {
                    let in_segment = |other: &Segment| Some(other.first + other.unpacked().originals.get(content)?);
                    if let Some(original) = self.segments.iter().find_map(in_segment) {
                        copies.entry(original).or_default().push(segment.first + copy);
                    }
                }
            }
            copies
        })
    }

    /// The blocks that hold `term` and whose owner is `wanted`, in the order of their numbers.
    pub fn postings(&self, term: &str, wanted: impl Fn(u64) -> bool) -> Result<Vec<Posting>> {
        let (term, copies) = (Term::from_field_text(TERMS, term), self.copies());
        let (mut found, mut copied) = (Vec::new(), Vec::new());
        // A session's blocks are mostly consecutive, so `wanted` is asked once for each stretch.
        let (mut owner, mut is_wanted) = (0, wanted(0));
        for (segment, reader) in self.each_segment() {
            let index = reader.inverted_index(TERMS).map_err(damaged)?;
            let Some(mut postings) = index.read_block_postings(&term, IndexRecordOption::WithFreqs).map_err(damaged)?
            else {
                continue;
            };
            let blocks = &segment.unpacked().blocks;
            found.reserve(postings.doc_freq() as usize);
            while !postings.docs().is_empty() {
                for (at, &number) in postings.docs().iter().enumerate() {
                    let (doc, block, count) = (segment.first + number, blocks[number as usize], postings.freq(at));
                    if block.owner != owner {
                        (owner, is_wanted) = (block.owner, wanted(block.owner));
                    }
                    if is_wanted && !reader.is_deleted(number) {
                        found.push(Posting { doc, count, block });
                    }
                    if let Some(copies) = block.may_be_copied().then(|| copies.get(&doc)).flatten() {
                        copied.extend(copies.iter().map(|&doc| Posting { doc, count, block: self.block(doc) }));
                    }
                }
                postings.advance();
            }
        }
        copied.retain(|copy| wanted(copy.block.owner) && !self.is_deleted(copy.doc));
        copied.sort_unstable_by_key(|copy| copy.doc);
        found.append(&mut copied);
        // This sort merges the two runs in one pass.
        found.sort_by_key(|posting| posting.doc);
        Ok(found)
    }

    pub fn find(&self, id: Id) -> Result<Option<Doc>> {
        let term = Term::from_field_u64(Column::Id.field(), id.bits());
        for (segment, reader) in self.each_segment() {
            let postings = reader
                .inverted_index(term.field())
                .map_err(damaged)?
                .read_block_postings(&term, IndexRecordOption::Basic)
                .map_err(damaged)?;
            let Some(mut postings) = postings else { continue };
            while !postings.docs().is_empty() {
                if let Some(doc) = postings.docs().iter().find(|doc| !reader.is_deleted(**doc)) {
                    return Ok(Some(segment.first + doc));
                }
                postings.advance();
            }
        }
        Ok(None)
    }

    /// The first `limit` terms that start with `prefix`.
    pub fn completions(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let mut found = BTreeSet::new();
        for (_, reader) in self.each_segment() {
            let (index, mut taken) = (reader.inverted_index(TERMS).map_err(damaged)?, 0);
            let mut terms = index.terms().range().ge(prefix).into_stream()?;
            while taken < limit && terms.advance() && terms.key().starts_with(prefix.as_bytes()) {
                found.insert(String::from_utf8_lossy(terms.key()).into_owned());
                taken += 1;
            }
        }
        Ok(found.into_iter().take(limit).collect())
    }

    /// The terms that are one slip of the hand from `word`, and start as it does.
    pub fn close_terms(&self, word: &str) -> Result<BTreeSet<String>> {
        let (slip, mut found) = (OneSlip::from(word), BTreeSet::new());
        let Some(&initial) = word.as_bytes().first() else { return Ok(found) };
        for (_, reader) in self.each_segment() {
            let index = reader.inverted_index(TERMS).map_err(damaged)?;
            let mut terms = index.terms().search(&slip).ge([initial]).lt([initial + 1]).into_stream()?;
            while terms.advance() {
                found.insert(String::from_utf8_lossy(terms.key()).into_owned());
            }
        }
        Ok(found)
    }
}
