//! Reading the text index: postings, and what is known of each block.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use backstory_schemas::search::Kind;
use backstory_schemas::{Id, Time};
use rustc_hash::FxHashMap;
use tantivy::columnar::ColumnValues;
use tantivy::index::SegmentId;
use tantivy::schema::IndexRecordOption;
use tantivy::{Searcher, SegmentReader, Term};

use super::{COLUMNS, ID, TERMS};
use crate::frame::Address;
use crate::projection::damaged;

/// Numbers a block within one [`View`].
pub type Doc = u32;

/// What ranking needs of every block that matches.
#[derive(Clone, Copy)]
pub struct Block {
    /// The hash of its session.
    pub owner: u64,
    /// In bytes.
    pub length: u32,
    pub kind: Kind,
}

/// By kind: how many blocks, and how many bytes.
pub type Totals = [(u32, u64); Kind::ALL.len()];

/// The columns that are read for every posting, unpacked when a segment is first searched.
struct Unpacked {
    blocks: Vec<Block>,
    totals: FxHashMap<u64, Totals>,
}

struct Segment {
    id: SegmentId,
    first: Doc,
    ids: Arc<dyn ColumnValues>,
    /// In the order of [`COLUMNS`].
    columns: Vec<Arc<dyn ColumnValues>>,
    unpacked: Arc<OnceLock<Unpacked>>,
}

pub struct View {
    searcher: Searcher,
    segments: Vec<Segment>,
}

impl Segment {
    fn unpacked(&self) -> &Unpacked {
        self.unpacked.get_or_init(|| {
            let [owners, kinds, lengths] = [1, 2, 4].map(|column| {
                let mut values = vec![0; self.ids.num_vals() as usize];
                self.columns[column].get_range(0, &mut values);
                values
            });
            let block = |doc: usize| Block {
                owner: owners[doc],
                length: lengths[doc] as u32,
                kind: Kind::ALL[kinds[doc] as usize],
            };
            let blocks: Vec<Block> = (0..owners.len()).map(block).collect();
            let mut totals = FxHashMap::<u64, Totals>::default();
            for block in &blocks {
                let (count, bytes) = &mut totals.entry(block.owner).or_default()[block.kind as usize];
                (*count, *bytes) = (*count + 1, *bytes + u64::from(block.length));
            }
            Unpacked { blocks, totals }
        })
    }
}

impl View {
    pub(super) fn new(searcher: Searcher, earlier: Option<&Self>) -> Result<Self> {
        let (mut segments, mut first) = (Vec::new(), 0);
        for reader in searcher.segment_readers() {
            let column = |name: &str| Ok(reader.fast_fields().u64(name)?.first_or_default_col(0));
            let same = earlier.and_then(|view| view.segments.iter().find(|segment| segment.id == reader.segment_id()));
            let (ids, columns) = (column("id")?, COLUMNS.into_iter().map(column).collect::<Result<_>>()?);
            let unpacked = same.map(|segment| segment.unpacked.clone()).unwrap_or_default();
            segments.push(Segment { id: reader.segment_id(), first, ids, columns, unpacked });
            first += reader.max_doc();
        }
        Ok(Self { searcher, segments })
    }

    fn each_segment(&self) -> impl Iterator<Item = (&Segment, &SegmentReader)> {
        self.segments.iter().zip(self.searcher.segment_readers())
    }

    fn locate(&self, doc: Doc) -> (&Segment, u32) {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first <= doc) - 1];
        (segment, doc - segment.first)
    }

    pub fn block(&self, doc: Doc) -> Block {
        let (segment, doc) = self.locate(doc);
        segment.unpacked().blocks[doc as usize]
    }

    pub fn id(&self, doc: Doc) -> Id {
        let (segment, doc) = self.locate(doc);
        Id::from_bits(segment.ids.get_val(doc))
    }

    pub fn address(&self, doc: Doc) -> Address {
        let (segment, doc) = self.locate(doc);
        Address(segment.columns[0].get_val(doc))
    }

    pub fn time(&self, doc: Doc) -> Time {
        let (segment, doc) = self.locate(doc);
        Time(segment.columns[3].get_val(doc) as i64)
    }

    /// Calls `visit` with the totals of the owners that are `wanted`. An owner can come more than once.
    pub fn each_total(&self, wanted: impl Fn(u64) -> bool, mut visit: impl FnMut(u64, &Totals)) {
        let all = self.segments.iter().flat_map(|segment| &segment.unpacked().totals);
        all.filter(|(owner, _)| wanted(**owner)).for_each(|(owner, totals)| visit(*owner, totals));
    }

    /// How many blocks hold `term`, at most.
    pub fn holders(&self, term: &str) -> Result<usize> {
        Ok(self.searcher.doc_freq(&Term::from_field_text(TERMS, term)).map_err(damaged)? as usize)
    }

    /// Calls `visit`, in the order of their numbers, for the blocks that hold `term`, with how often they do.
    pub fn each_posting(&self, term: &str, visit: impl FnMut(Doc, Block, u32)) -> Result<()> {
        self.postings(&Term::from_field_text(TERMS, term), visit)
    }

    fn postings(&self, term: &Term, mut visit: impl FnMut(Doc, Block, u32)) -> Result<()> {
        for (segment, reader) in self.each_segment() {
            let index = reader.inverted_index(term.field()).map_err(damaged)?;
            let Some(mut postings) = index.read_block_postings(term, IndexRecordOption::WithFreqs).map_err(damaged)?
            else {
                continue;
            };
            let blocks = &segment.unpacked().blocks;
            while !postings.docs().is_empty() {
                for (at, &doc) in postings.docs().iter().enumerate().filter(|(_, doc)| !reader.is_deleted(**doc)) {
                    visit(segment.first + doc, blocks[doc as usize], postings.freq(at));
                }
                postings.advance();
            }
        }
        Ok(())
    }

    pub fn find(&self, id: Id) -> Result<Option<Doc>> {
        let mut found = None;
        self.postings(&Term::from_field_u64(ID, id.bits()), |doc, _, _| found = Some(doc))?;
        Ok(found)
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
}
