//! Splits a command line into simple commands, and notes how they are joined.

use backstory_schemas::text::file_name;

/// Words that run the command after them.
const WRAPPERS: &[&str] = &[
    "!", "{", "}", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "sudo", "then", "time",
    "timeout", "until", "while", "xargs",
];
/// Those of the wrappers that belong to the block around a command, and not to how it is called.
const KEYWORDS: &[&str] = &["!", "{", "do", "elif", "else", "if", "then", "until", "while"];
const BLOCK_OPENERS: &[&str] = &["{", "case", "for", "if", "select", "until", "while"];
const BLOCK_CLOSERS: &[&str] = &["}", "done", "esac", "fi"];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// Without quotes, leading assignments, wrappers such as `sudo`, and redirections. Never empty.
    pub words: Vec<String>,
    /// With quotes, assignments and wrappers.
    pub typed: Vec<String>,
    /// The here-document that it is given, directly or through `$(cat <<EOF …)`.
    pub document: String,
}

/// How a stage follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Join {
    /// `;` or a new line.
    Then,
    /// `&`: nothing waits for the stages before it.
    Meanwhile,
    And,
    Or,
    Pipe,
}

/// What stands between two operators at the top level of a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub join: Join,
    /// The command whose exit status is the stage's. None for a group, a part of a loop or an assignment.
    pub command: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub commands: Vec<Command>,
    pub(super) stages: Vec<Stage>,
}

impl Line {
    pub fn parse(line: &str) -> Self {
        let mut commands = Vec::new();
        let stages = Lexer { rest: line, found: &mut commands, depth: 0 }.list(None);
        Self { commands, stages }
    }
}

/// A list of commands, while it is being read.
#[derive(Default)]
struct List {
    stages: Vec<Stage>,
    /// The operator before `current`.
    join: Option<Join>,
    current: Command,
    /// The stages inside the latest `( … )` or `sh -c`.
    group: Vec<Stage>,
    open_blocks: usize,
    /// The end words of the here-documents that `current` opened.
    opened_documents: Vec<String>,
    /// The here-documents that start on the next line: each end word, with the command that reads it.
    awaited_documents: Vec<(String, Option<usize>)>,
}

struct Lexer<'a, 'f> {
    rest: &'a str,
    found: &'f mut Vec<Command>,
    depth: usize,
}

impl<'a> Lexer<'a, '_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn list(&mut self, closer: Option<char>) -> Vec<Stage> {
        let mut list = List::default();
        while let Some(c) = self.rest.chars().next() {
            match c {
                '#' => drop(self.take_until('\n')),
                '<' | '>' => list.opened_documents.extend(self.redirection(closer)),
                '&' if self.rest.starts_with("&>") => drop(self.next()),
                '\\' if self.eat("\\\n") => {}
                _ if Some(c) == closer => {
                    self.next();
                    break;
                }
                ';' | '&' | '|' | '(' | ')' | '\n' => {
                    self.next();
                    self.finish(&mut list);
                    self.operator(c, &mut list);
                }
                _ if c.is_whitespace() => drop(self.next()),
                _ => self.argument(closer, &mut list.current),
            }
        }
        self.finish(&mut list);
        match list.join {
            Some(join @ Join::Meanwhile) => list.stages.push(Stage { join, command: None }),
            // A line that is one group exits as that group does.
            _ if list.stages.len() == 1 && !list.group.is_empty() => return list.group,
            _ => {}
        }
        list.stages
    }

    fn operator(&mut self, first: char, list: &mut List) {
        match first {
            '&' if self.eat("&") => list.join = Some(Join::And),
            '&' => list.join = Some(Join::Meanwhile),
            '|' if self.eat("|") => list.join = Some(Join::Or),
            '|' => {
                self.eat("&");
                list.join = Some(Join::Pipe);
            }
            '(' => {
                list.group = self.nested(')');
                list.stages.push(Stage { join: list.join.take().unwrap_or(Join::Then), command: None });
            }
            '\n' => {
                for (end, reader) in list.awaited_documents.drain(..) {
                    let document = self.document(&end);
                    if let Some(reader) = reader {
                        self.found[reader].document = document.into();
                    }
                }
            }
            _ => {}
        }
    }

    fn nested(&mut self, closer: char) -> Vec<Stage> {
        if self.depth == MAX_DEPTH {
            return Vec::new();
        }
        self.depth += 1;
        let stages = self.list(Some(closer));
        self.depth -= 1;
        stages
    }

    /// Returns the word that ends a here-document, if this opens one.
    fn redirection(&mut self, closer: Option<char>) -> Option<String> {
        let document = !self.eat("<<<") && self.eat("<<");
        self.rest = self.rest.trim_start_matches(['<', '>', '&', '-']).trim_start_matches(' ');
        Some(self.word(closer)).filter(|_| document)
    }

    fn document(&mut self, end: &str) -> &'a str {
        let start = self.rest;
        loop {
            let length = start.len() - self.rest.len();
            let ended = self.rest.is_empty() || self.take_until('\n').trim() == end;
            self.next();
            if ended {
                return &start[..length];
            }
        }
    }

    fn argument(&mut self, closer: Option<char>, command: &mut Command) {
        let (start, known) = (self.rest, self.found.len());
        let word = self.word(closer);
        let is_descriptor = self.rest.starts_with(['<', '>']) && word.parse::<u8>().is_ok();
        if !is_descriptor {
            command.words.push(word);
            command.typed.push(start[..start.len() - self.rest.len()].into());
        }
        if let [substituted] = &mut self.found[known..]
            && substituted.words == ["cat"]
        {
            command.document = std::mem::take(&mut substituted.document);
        }
    }

    fn word(&mut self, closer: Option<char>) -> String {
        let (mut word, mut quoted) = (String::new(), false);
        while let Some(c) = self.rest.chars().next() {
            if !quoted && (c.is_whitespace() || ";&|()<>".contains(c) || Some(c) == closer) {
                break;
            }
            self.next();
            match c {
                '"' => quoted = !quoted,
                '\'' if !quoted => {
                    word.push_str(self.take_until('\''));
                    self.next();
                }
                '\\' => word.extend(self.next().filter(|&escaped| escaped != '\n')),
                '$' if self.eat("(") => drop(self.nested(')')),
                '`' => drop(self.nested('`')),
                _ => word.push(c),
            }
        }
        word
    }

    /// Ends the current command, if one has begun, and makes it a stage.
    fn finish(&mut self, list: &mut List) {
        let command = std::mem::take(&mut list.current);
        let mut index = None;
        if !command.words.is_empty() {
            let mut typed = command.typed.iter().map(String::as_str);
            let keyword = typed.find(|word| !["do", "then", "else"].contains(word)).unwrap_or_default();
            list.open_blocks += usize::from(BLOCK_OPENERS.contains(&keyword));
            let owns_status = list.open_blocks == 0 && keyword != "!";
            list.open_blocks = list.open_blocks.saturating_sub(BLOCK_CLOSERS.contains(&keyword).into());
            index = self.record(command, list);
            let join = list.join.take().unwrap_or(Join::Then);
            list.stages.push(Stage { join, command: index.filter(|_| owns_status) });
        }
        list.awaited_documents.extend(list.opened_documents.drain(..).map(|end| (end, index)));
    }

    /// Returns where the command now is among those found, unless it runs no program or only a script for `sh -c`.
    fn record(&mut self, mut command: Command, list: &mut List) -> Option<usize> {
        let assigns = |word: &str| word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '-', ' ']));
        let (words, mut wrapped) = (&mut command.words, false);
        let start = words.iter().position(|word| {
            let option = wrapped && word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            let wraps = WRAPPERS.contains(&word.as_str());
            wrapped |= wraps;
            !(wraps || option || assigns(word) || word.is_empty())
        })?;
        // `command -v npm` only asks where npm is.
        if words[..start].ends_with(&["command".into(), "-v".into()]) {
            return None;
        }
        words.drain(..start);
        let keywords = command.typed.iter().take(start).take_while(|word| KEYWORDS.contains(&word.as_str())).count();
        command.typed.drain(..keywords);
        let script = words.iter().position(|word| word.starts_with('-') && word.ends_with('c'));
        match script.and_then(|flag| words.get(flag + 1)) {
            Some(script) if SHELLS.contains(&file_name(&words[0])) && self.depth < MAX_DEPTH => {
                list.group = Lexer { rest: script, found: self.found, depth: self.depth + 1 }.list(None);
                None
            }
            _ => {
                self.found.push(command);
                Some(self.found.len() - 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::shell::{commands, parse};

    #[test]
    fn running_is_told_from_mentioning() {
        for (line, expected) in [
            ("cd web && CI=1 npm  install 2>&1 | tail -5", "cd web; npm install; tail -5"),
            ("echo 'npm install; ls' # npm ci", "echo npm install; ls"),
            ("sudo -E timeout 30 make test > out.log", "make test"),
            ("bash -lc \"cargo test || exit 1\"", "cargo test; exit 1"),
            ("x=$(git rev-parse HEAD); (ls `pwd`)", "git rev-parse HEAD; pwd; ls "),
            ("cat <<'EOF' > notes\nnpm install\nEOF\nls", "cat; ls"),
            ("git commit -m \"$(cat <<'EOF'\nDon't (npm)\nEOF\n)\" && git push", "cat; git commit -m ; git push"),
            ("for f in a; do rm \\\n $f; done", "for f in a; rm $f; done"),
            ("command -v npm", ""),
            ("echo \"unclosed $(", "echo unclosed "),
        ] {
            let found: Vec<String> = commands(line).iter().map(|words| words.join(" ")).collect();
            assert_eq!(found.join("; "), expected, "{line}");
        }
    }

    #[test]
    fn a_command_keeps_its_typed_form_and_its_here_document() {
        assert_eq!(parse("CI=1 timeout 5 grep -r 'a b' . 2>/dev/null")[0].text(), "CI=1 timeout 5 grep -r 'a b' .");
        assert_eq!(parse("for f in a; do CI=1 make $f; done")[1].text(), "CI=1 make $f");
        for line in ["git commit -F - <<EOF && ls\nFix it\nEOF", "git commit -m \"$(cat <<'EOF'\nFix it\nEOF\n)\""] {
            let commit = parse(line).into_iter().find(|command| command.program() == "git").unwrap();
            assert_eq!(commit.document, "Fix it\n", "{line}");
        }
    }
}
