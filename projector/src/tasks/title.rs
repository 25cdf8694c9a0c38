//! What a task is called. A title is quoted from the first source that says what the job was.

use backstory_ingest::speaker;
use backstory_schemas::event::{NoteKind, Via};
use backstory_schemas::task::Task;
use backstory_schemas::text::{file_name, head, line};
use lazy_regex::{regex, regex_is_match};

use super::plan::Plan;
use crate::cues::Cue;
use crate::story::ledger::Commit;
use crate::story::prose::{all_sentences, plain, prose_lines};
use crate::story::quotes::without_preamble;
use crate::story::standing::Standing;
use crate::story::{Run, Step, Turn};
use crate::words::{self, Term};

const MAX_CHARACTERS: usize = 120;
/// A request names its job if the work went on to use this many of its words, everyday ones aside.
const TAKEN_UP: usize = 3;

pub struct Sources<'t, 'a> {
    pub turns: &'t [Turn<'a>],
    pub standing: &'t Standing<'t, 'a>,
    /// The task's steps, and for a session's first task those before its prompt too.
    pub steps: &'a [Step],
    pub opens_session: bool,
    pub commits: &'t [&'t Commit],
    /// With its files and its outcome.
    pub task: &'t Task,
}

pub fn of(sources: &Sources) -> String {
    let topic = sources.topic();
    let request = sources.request();
    let names_job = sources.names_job(&request, &topic);
    let plans = || sources.steps.iter().filter_map(Plan::of);
    // The client cannot tell what a bare command is for.
    let clients_title =
        sources.clients_title(&topic).filter(|_| sources.turns[0].via != Via::Command || sources.commits.is_empty());
    let title = clients_title
        .or_else(|| plans().find(|plan| plan.approved).or_else(|| plans().next_back())?.heading())
        .or_else(|| sources.delivered_as(names_job.then_some(&request)))
        .unwrap_or_else(|| if names_job { request } else { sources.explained(&request) });
    line(&title, MAX_CHARACTERS)
}

impl<'t, 'a> Sources<'t, 'a> {
    /// The turn that asks for the job.
    fn asking(&self) -> &'t Turn<'a> {
        let is_real = |turn: &&Turn| !turn.is_prelude() && words::term_set(head(turn.prompt, 200)).len() >= 2;
        let first = &self.turns[0];
        if first.is_prelude() || first.prompt.len() < 3 {
            self.turns.iter().take(3).find(is_real).unwrap_or(first)
        } else {
            first
        }
    }

    /// The sorted terms of what the agent reported and of the files that it changed.
    fn topic(&self) -> Vec<Term> {
        let replies = self.steps.iter().filter_map(Step::reply).take(16).map(|reply| head(reply, 1500));
        let text: Vec<&str> = replies.chain(self.task.files.iter().take(20).map(|path| file_name(path))).collect();
        words::term_set(&text.join("\n"))
    }

    /// The client names a whole session, mostly by how it began.
    fn clients_title(&self, topic: &[Term]) -> Option<String> {
        let mut titles = self.steps.iter().filter_map(|step| step.note(NoteKind::Title));
        let title =
            titles.rfind(|title| self.opens_session || words::coverage(&words::term_set(title), topic) >= 0.75)?;
        // Some clients keep a slug, or the time, until they have a title.
        (title.contains(' ') && !regex_is_match!(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T", title)).then(|| title.into())
    }

    /// The title of its pull request, or the subject of its main commit. Against a `request` that names the job, it must
    /// be about that: tests, documentation and fixes on the side get commits of their own.
    fn delivered_as(&self, request: Option<&String>) -> Option<String> {
        let asked = request.map(|request| words::term_set(request));
        let is_about_request = |title: &&str| {
            let terms = words::term_set(title);
            asked
                .as_ref()
                .is_none_or(|asked| words::coverage(asked, &terms).max(words::coverage(&terms, asked)) >= 0.25)
        };
        // A commit without lines of its own holds what was there before the task.
        let own = self
            .commits
            .iter()
            .filter(|commit| self.task.files.is_empty() || self.standing.lines_committed(commit.step) > 0);
        let subjects =
            own.filter_map(|commit| Some((commit.message.lines().next()?, self.standing.lines_committed(commit.step))));
        let all_lines = self.standing.lines_left(0..self.standing.span(self.turns.len() - 1).end);
        let is_main = |&(subject, lines): &(&str, usize)| match request {
            _ if !Cue::SideWork.matches(subject) => true,
            Some(request) => Cue::SideWork.matches(request),
            None => lines * 2 >= all_lines,
        };
        let main = subjects.rev().filter(is_main).max_by_key(|(_, lines)| *lines);
        let pull_requests: Vec<&str> = self.steps.iter().filter_map(Step::run).filter_map(pull_request_title).collect();
        let is_one_of_many = pull_requests.len() > 1
            || (pull_requests.is_empty()
                && self.commits.len() > 2
                && main.is_some_and(|(_, lines)| lines * 2 < all_lines));
        let title = pull_requests
            .first()
            .copied()
            .into_iter()
            .chain(main.map(|(subject, _)| subject))
            .find(is_about_request)?;
        match (is_one_of_many, request) {
            (false, _) => Some(title.into()),
            (true, Some(_)) => None,
            (true, None) => Some(format!("{} — {}, and more", line(&self.request(), 45), line(title, 60))),
        }
    }

    /// What the user typed in the first prompt. One that opens with fragments opens with a paste that nothing marks, such
    /// as a piece of a page, and then at most its last line is theirs.
    fn own_words(&self) -> String {
        let own = self.asking().own_words();
        let is_fragment =
            |line: &&str| line.len() < 60 && line.split_whitespace().count() < 4 && !line.ends_with([':', '.', '?']);
        if own.lines().count() < 4 || !own.lines().take(2).any(|line| is_fragment(&line)) {
            return own;
        }
        let last = self.asking().prompt.lines().next_back().filter(|last| own.ends_with(last.trim()));
        last.filter(|last| !is_fragment(last) && last.len() <= 2 * MAX_CHARACTERS).unwrap_or_default().into()
    }

    /// The opening of the first prompt without its courtesies: the user's own sentences from the one that asks, and what was
    /// pasted if they say little.
    fn request(&self) -> String {
        let (first, mut request) = (self.asking(), String::new());
        let own: Vec<String> = all_sentences(&self.own_words()).take(8).collect();
        let asks = |sentence: &String| Cue::Asks.matches(sentence) && words::term_set(sentence).len() >= TAKEN_UP;
        for sentence in &own[own.iter().position(asks).unwrap_or(0)..] {
            let sentence = Cue::Courtesy.regex().replace(sentence, "");
            if request.len() >= MAX_CHARACTERS / 2 && request.len() + sentence.len() > MAX_CHARACTERS {
                break;
            }
            request.extend([&sentence, " "]);
        }
        if request.is_empty() || (request.len() < MAX_CHARACTERS && request.ends_with(": ")) {
            let whole = line(&speaker::readable(head(first.prompt, 1000)).replace("```", ""), 2 * MAX_CHARACTERS);
            request = Cue::Courtesy.regex().replace(&whole, "").into();
        }
        // Of a path or an address, the end tells most.
        let shortened = regex!(r"(?:@|https?://|(?-u:\B)/)(?:[^\s/]+/){2,}([^\s/]+/[^\s/]+)")
            .replace_all(request.trim_end(), "…/$1");
        shortened.trim_end_matches(['.', ':']).into()
    }

    fn names_job(&self, request: &str, topic: &[Term]) -> bool {
        let own = self.own_words();
        let points_elsewhere = own.is_empty() || Cue::PicksItem.matches(&own) || Cue::Agrees.matches(&own);
        let mut terms = words::term_set(head(request, MAX_CHARACTERS));
        if self.asking().via == Via::Command && terms.len() < 2 * TAKEN_UP {
            return false;
        }
        let asked = terms.len();
        terms.retain(|term| topic.binary_search(term).is_ok());
        let particular = terms.iter().filter(|term| !words::is_everyday(**term)).count();
        let is_plain =
            asked >= TAKEN_UP && terms.len() * 3 >= asked * 2 && particular > 0 && !Cue::RefersBack.matches(request);
        !points_elsewhere && (particular >= TAKEN_UP || is_plain)
    }

    /// A request that says little by itself, such as a bare command or a pointer to an earlier reply, with what the agent
    /// reported after it.
    fn explained(&self, request: &str) -> String {
        if self.turns.iter().all(Turn::is_prelude) {
            return request.into();
        }
        let first_reply = self
            .turns
            .iter()
            .filter(|turn| !turn.is_prelude())
            .find_map(|turn| turn.closing_reply()?.reply())
            .unwrap_or_default();
        let is_telling =
            |text: &String| words::term_set(text).iter().filter(|term| !words::is_everyday(**term)).count() >= TAKEN_UP;
        let heading = prose_lines(first_reply).take(3).find(|line| line.starts_with('#')).map(plain).filter(is_telling);
        let said =
            [&*self.task.outcome, first_reply].into_iter().chain(self.steps.iter().filter_map(Step::reply).take(3));
        let mut sentences =
            said.flat_map(|reply| all_sentences(reply).take(3)).map(|sentence| without_preamble(&sentence).to_owned());
        // Files are no fallback: a title is shared, and which of them are the project's is not known here.
        let subject = heading.or_else(|| {
            sentences
                .find(|sentence| is_telling(sentence) && !Cue::Filler.matches(sentence) && !sentence.ends_with('?'))
        });
        match subject.filter(|_| request.len() < MAX_CHARACTERS * 2 / 3 || self.own_words().is_empty()) {
            // A paste says less than the report on it.
            Some(subject) if self.own_words().is_empty() => subject.trim_end_matches(['.', ':']).into(),
            Some(subject) => {
                format!("{} — {}", line(request, MAX_CHARACTERS / 2), subject.trim_end_matches(['.', ':']))
            }
            None => request.into(),
        }
    }
}

fn pull_request_title(run: &Run) -> Option<&str> {
    let (command, _) = run.commands().find(|(command, _)| command.words.get(2).is_some_and(|word| word == "create"))?;
    let [_, title] = command.words.array_windows().find(|[option, _]| option == "--title" || option == "-t")?;
    (run.pull_request.is_some() && title.contains(' ')).then_some(title)
}
