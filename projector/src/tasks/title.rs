//! What a task is called. Titles are quoted, never composed, from the first source that says what the job was.

use backstory_schemas::event::{NoteKind, Via};
use backstory_schemas::task::Task;
use backstory_schemas::text::{file_name, head, line};

use super::plan::Plan;
use super::request;
use crate::cues::Cue;
use crate::story::ledger::Commit;
use crate::story::prose::{all_sentences, plain, prose_lines};
use crate::story::quotes::without_preamble;
use crate::story::{Step, Turn};
use crate::words::{self, Term};

const MAX_CHARACTERS: usize = 90;

pub struct Sources<'t, 'a> {
    pub turns: &'t [Turn<'a>],
    /// The task's steps, and for a session's first task those before its prompt too.
    pub steps: &'a [Step],
    pub opens_session: bool,
    pub commits: &'t [&'t Commit],
    /// With its files and its outcome.
    pub task: &'t Task,
}

pub fn of(sources: &Sources) -> String {
    let topic = sources.topic();
    let request = sources.request(&topic);
    let title = sources
        .clients_title(&topic)
        .or_else(|| sources.steps.iter().filter_map(Plan::of).next_back()?.heading())
        .or_else(|| sources.commit_subject(request.as_deref()))
        .or(request)
        .or_else(|| sources.last_resort());
    line(&title.unwrap_or_else(|| request::as_line(sources.turns[0].prompt, MAX_CHARACTERS)), MAX_CHARACTERS)
}

impl Sources<'_, '_> {
    /// The sorted terms of what the agent reported and of the files that it changed.
    fn topic(&self) -> Vec<Term> {
        let replies = self.steps.iter().filter_map(Step::reply).take(12).map(|reply| head(reply, 1500));
        let text: Vec<&str> = replies.chain(self.task.files.iter().take(20).map(|path| file_name(path))).collect();
        words::term_set(&text.join("\n"))
    }

    /// The client names a whole session, mostly by how it began.
    fn clients_title(&self, topic: &[Term]) -> Option<String> {
        let mut titles = self.steps.iter().filter_map(|step| step.note(NoteKind::Title));
        let title =
            titles.rfind(|title| self.opens_session || words::coverage(&words::term_set(title), topic) >= 0.75)?;
        // Some clients keep a placeholder, or a slug, until they have a title.
        (title.contains(' ') && !lazy_regex::regex_is_match!(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T", title))
            .then(|| title.into())
    }

    /// One of several commits tells only a part of the job, and so does one that has nothing to do with the request.
    fn commit_subject(&self, request: Option<&str>) -> Option<String> {
        let mut subjects = self.commits.iter().filter_map(|commit| commit.message.lines().next());
        let Some(request) = request.map(words::term_set) else { return subjects.next().map(Into::into) };
        let is_about_request = |subject: &&str| words::coverage(&request, &words::term_set(subject)) >= 0.2;
        subjects.next().filter(|subject| self.commits.len() == 1 && is_about_request(subject)).map(Into::into)
    }

    /// The first sentence of the user's that names the job: one whose words the work went on to use.
    fn request(&self, topic: &[Term]) -> Option<String> {
        let names_job = |sentence: &String| {
            let terms = words::term_set(sentence);
            let taken_up = terms.iter().filter(|term| topic.binary_search(term).is_ok()).count();
            let points_elsewhere = Cue::PicksItem.matches(sentence) || Cue::Agrees.matches(sentence);
            !points_elsewhere
                && if topic.len() < 8 { terms.len() >= 2 } else { taken_up >= 2 && taken_up * 3 >= terms.len() }
        };
        let sentences = self.turns.iter().take(2).flat_map(|turn| {
            let words = turn.own_words();
            // A command's name says how to work, and its arguments what on.
            let words =
                if turn.via == Via::Command { words.split_once(' ').map_or("", |(_, rest)| rest) } else { &words };
            all_sentences(words).take(4).collect::<Vec<_>>()
        });
        sentences
            .map(|sentence| Cue::Courtesy.regex().replace(&sentence, "").trim_end_matches(':').to_owned())
            .find(names_job)
    }

    /// The request says nothing by itself, as with a bare command, a paste or a pointer to an earlier reply. What the
    /// agent reported is put after it.
    fn last_resort(&self) -> Option<String> {
        let first = &self.turns[0];
        let own = first.own_words();
        let asked = match first.via {
            Via::Command => line(first.prompt, 40),
            _ if own.is_empty() => return None,
            _ => line(&Cue::Courtesy.regex().replace(&own, ""), 45),
        };
        let reply = self.turns.iter().find_map(|turn| turn.closing_reply()?.reply()).unwrap_or_default();
        let heading = prose_lines(reply).find(|line| line.starts_with('#')).map(plain);
        let files: Vec<&str> = self.task.files.iter().take(3).map(|path| file_name(path)).collect();
        let mut sentences = all_sentences(reply).map(|sentence| without_preamble(&sentence).to_owned());
        let subject = heading
            .filter(|heading| words::term_set(heading).len() >= 3)
            .or_else(|| (!files.is_empty()).then(|| files.join(", ")))
            .or_else(|| sentences.find(|sentence| words::term_set(sentence).len() >= 3))?;
        Some(format!("{} — {subject}", asked.trim_end_matches([':', '.'])))
    }
}
