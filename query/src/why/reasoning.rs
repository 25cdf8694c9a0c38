//! What was asked before an edit, and what was said about the code in question.

use backstory_ingest::speaker;
use backstory_projector::story::prose::all_sentences;
use backstory_projector::words::{self, Term};
use backstory_schemas::Time;
use backstory_schemas::event::{Body, Event, Via};
use backstory_schemas::task::Task;
use backstory_schemas::text::{clip, tail};

/// Of what was said before the edit, this many blocks are read, and this much of each.
const MAX_BLOCKS: usize = 24;
const BLOCK_BYTES: usize = 6000;
/// A passage is about the code if they share this many terms that are not everyday words.
const SHARED_TERMS: usize = 2;
const MAX_CHARACTERS: usize = 600;
/// A shorter prompt only agrees or urges on.
const REQUEST_BYTES: usize = 20;

#[derive(Default)]
pub struct Said {
    pub request: Option<String>,
    pub reasoning: Option<String>,
}

/// The terms by which a passage is known to be about line `number` of `source`. A brace is told by its neighbours.
pub fn subject_of_line(source: &str, number: usize) -> Vec<Term> {
    let around = |reach: usize| {
        let lines = source.lines().take(number + reach).skip(number.saturating_sub(reach + 1));
        subject(&lines.collect::<Vec<_>>().join("\n"))
    };
    (0..=2).map(around).find(|terms| terms.len() >= SHARED_TERMS).unwrap_or_default()
}

fn subject(code: &str) -> Vec<Term> {
    let mut terms = words::term_set(code);
    terms.retain(|term| !words::is_everyday(*term));
    terms
}

/// `earlier` starts with the edit and goes back in time. Without a `line`, the subject is all that the edit wrote.
pub fn before_edit(mut earlier: impl Iterator<Item = Event>, line: Option<&[Term]>, task: &Task) -> Said {
    let whole_edit = match earlier.next().map(|edit| edit.body) {
        Some(Body::ToolCall(call)) if line.is_none() => subject(&call.text),
        _ => Vec::new(),
    };
    let (mut said, mut blocks, mut withdrawn_since) = (Said::default(), Vec::new(), Time(i64::MAX));
    for event in earlier.take_while(|event| event.time >= task.started) {
        match event.body {
            _ if event.time >= withdrawn_since => {}
            Body::Withdrawn { since } => withdrawn_since = since,
            Body::Thinking { text } | Body::Reply { text } if blocks.len() < MAX_BLOCKS && !text.is_empty() => {
                blocks.push(text)
            }
            Body::Prompt { text, via } if !event.delegated && via != Via::Answer && text.len() >= REQUEST_BYTES => {
                said.request = Some(clip(speaker::readable(&text).trim(), MAX_CHARACTERS));
                break;
            }
            _ => {}
        }
    }
    blocks.extend(task.decisions.iter().map(|decision| decision.sentence()));
    said.reasoning = passage_about(line.unwrap_or(&whole_edit), &blocks);
    said
}

/// The sentence that shares most with `subject`, with the one after it. Of equals, the one in the earliest of `blocks`.
fn passage_about(subject: &[Term], blocks: &[String]) -> Option<String> {
    let mut best: Option<(usize, String)> = None;
    for block in blocks {
        let sentences: Vec<String> = all_sentences(tail(block, BLOCK_BYTES)).collect();
        for (index, sentence) in sentences.iter().enumerate().rev() {
            let shared = words::term_set(sentence).iter().filter(|term| subject.binary_search(term).is_ok()).count();
            if shared >= SHARED_TERMS && best.as_ref().is_none_or(|(most, _)| shared > *most) {
                best = Some((shared, sentences[index..sentences.len().min(index + 2)].join(" ")));
            }
        }
    }
    best.map(|(_, passage)| clip(&passage, MAX_CHARACTERS))
}
