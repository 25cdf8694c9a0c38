//! Finding the simple commands in a shell command line, without running it.

use backstory_schemas::text::file_name;

/// Words that run the command after them.
const WRAPPERS: &[&str] = &[
    "!", "{", "}", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "sudo", "then", "time",
    "timeout", "until", "while", "xargs",
];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const MAX_DEPTH: usize = 8;

/// The words of each simple command in `line`, without quotes, leading assignments, wrappers such as `sudo`, and
/// redirections. Substitutions and `sh -c` are looked into; quoted text, comments and here-documents are not commands.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    Lexer { rest: line, found: &mut found, depth: 0 }.list(None);
    found
}

struct Lexer<'a, 'f> {
    rest: &'a str,
    found: &'f mut Vec<Vec<String>>,
    depth: usize,
}

impl Lexer<'_, '_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, end: char) -> &str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn list(&mut self, closer: Option<char>) {
        let (mut words, mut documents) = (Vec::new(), Vec::new());
        while let Some(c) = self.rest.chars().next() {
            match c {
                '#' => drop(self.take_until('\n')),
                '<' | '>' => documents.extend(self.redirection(closer)),
                '&' if self.rest.starts_with("&>") => drop(self.next()),
                '\\' if self.eat("\\\n") => {}
                _ if Some(c) == closer || ";&|()\n".contains(c) => {
                    self.next();
                    self.finish(std::mem::take(&mut words));
                    match c {
                        _ if Some(c) == closer => return,
                        '(' => self.nested(')'),
                        '\n' => documents.drain(..).for_each(|end: String| self.skip_document(&end)),
                        _ => {}
                    }
                }
                _ if c.is_whitespace() => drop(self.next()),
                _ => {
                    let word = self.word(closer);
                    if !(self.rest.starts_with(['<', '>']) && word.parse::<u8>().is_ok()) {
                        words.push(word);
                    }
                }
            }
        }
        self.finish(words);
    }

    fn nested(&mut self, closer: char) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.list(Some(closer));
            self.depth -= 1;
        }
    }

    /// Returns the word that ends a here-document, if this opens one.
    fn redirection(&mut self, closer: Option<char>) -> Option<String> {
        let document = !self.eat("<<<") && self.eat("<<");
        self.rest = self.rest.trim_start_matches(['<', '>', '&', '-']).trim_start_matches(' ');
        Some(self.word(closer)).filter(|_| document)
    }

    fn skip_document(&mut self, end: &str) {
        while !self.rest.is_empty() {
            let ended = self.take_until('\n').trim() == end;
            self.next();
            if ended {
                break;
            }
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
                '$' if self.eat("(") => self.nested(')'),
                '`' => self.nested('`'),
                _ => word.push(c),
            }
        }
        word
    }

    fn finish(&mut self, mut words: Vec<String>) {
        let assigns = |word: &str| word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '-', ' ']));
        let mut wrapped = false;
        let start = words.iter().position(|word| {
            let option = wrapped && word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            let wraps = WRAPPERS.contains(&word.as_str());
            wrapped |= wraps;
            !(wraps || option || assigns(word) || word.is_empty())
        });
        let Some(start) = start else { return };
        // `command -v npm` only asks where npm is.
        if words[..start].ends_with(&["command".into(), "-v".into()]) {
            return;
        }
        words.drain(..start);
        let script = words.iter().position(|word| word.starts_with('-') && word.ends_with('c'));
        match script.and_then(|flag| words.get(flag + 1)) {
            Some(script) if SHELLS.contains(&file_name(&words[0])) && self.depth < MAX_DEPTH => {
                Lexer { rest: script, found: self.found, depth: self.depth + 1 }.list(None);
            }
            _ => self.found.push(words),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
