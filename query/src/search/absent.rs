//! The words of a query that stand nowhere, and what may have been meant.

use anyhow::Result;
use backstory_projector::words;
use backstory_schemas::search::AbsentWord;

use super::Searching;

const MOST_NAMED: usize = 5;
/// Any shorter word is one slip from some other.
const MIN_CORRECTED_CHARS: usize = 5;

impl Searching<'_> {
    pub(super) fn absent_words(&mut self) -> Result<Vec<AbsentWord>> {
        let query = self.query;
        let nowhere = query.words.iter().zip(&self.matches.words).filter(|(_, found)| found.holders.is_empty());
        // Numbers differ from one run to the next, and a pair of characters is not a word.
        let is_telling = |typed: &&String| {
            typed.len() > 2
                && !typed.starts_with(|c: char| c.is_ascii_digit() || words::is_unspaced(c))
                && !words::is_everyday(words::term(&words::forms(typed)[0]))
        };
        let typed: Vec<&String> = nowhere.map(|(word, _)| &word.typed).filter(is_telling).take(MOST_NAMED).collect();
        typed.into_iter().map(|word| Ok(AbsentWord { word: word.clone(), closest: self.closest(word)? })).collect()
    }

    /// The most used word in the scope that is one slip from `typed`, as a block spells it.
    fn closest(&mut self, typed: &str) -> Result<Option<String>> {
        if !(MIN_CORRECTED_CHARS..40).contains(&typed.chars().count()) {
            return Ok(None);
        }
        // The index has a short word only as its stem.
        let (folded, stem) = (words::fold(typed), &words::forms(typed)[0]);
        let mut close = self.view.close_terms(&folded)?;
        if close.is_empty() && *stem != folded && stem.len() >= MIN_CORRECTED_CHARS {
            close = self.view.close_terms(stem)?;
        }
        let mut best = (String::new(), Vec::new());
        for term in close {
            let holders = self.view.postings(&term, |owner| self.scope.has_owner(owner))?;
            if holders.len() > best.1.len() {
                best = (term, holders);
            }
        }
        let (term, holders) = best;
        let shortest = holders.iter().min_by_key(|it| (!it.block.role.is_prose(), it.block.length));
        let Some(text) = shortest.map(|holder| self.texts.text(holder.doc)).transpose()?.flatten() else {
            return Ok(None);
        };
        let mut spellings = Vec::new();
        words::each_word(&text, |place| spellings.push(&text[place]));
        let is_it = |word: &&str| words::fold(word) == term || words::forms(word).first() == Some(&term);
        Ok(spellings.into_iter().find(is_it).map(Into::into))
    }
}
