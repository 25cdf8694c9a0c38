//! Passwords given to commands under flags that do not say what they are, such as `mysql -p`.

use std::ops::Range;

use lazy_regex::{regex_captures, regex_is_match};

use super::syntax::{self, ahead, bare_word, content, string};
use super::value::is_placeholder;

/// How much of a command is read.
const REACH_BYTES: usize = 4 << 10;

pub const ANCHORS: &[&str] = &[
    "curl ",
    "mysql ",
    "mysqldump ",
    "mysqladmin ",
    "mariadb ",
    "mongo ",
    "mongosh ",
    "mongodump ",
    "mongorestore ",
    "docker login",
    "podman login",
    "registry login",
    "az login",
    "oc login",
    "sshpass ",
    "redis-cli ",
    "sqlcmd ",
    "ldapsearch ",
    "ldapadd ",
    "ldapmodify ",
    "htpasswd ",
    "unzip ",
    "mosquitto_pub ",
    "mosquitto_sub ",
    "gh secret set ",
];

/// How a program takes its password.
enum Takes {
    /// After one of these flags, in the same word or the next.
    After(&'static [&'static str]),
    /// In the same word as this flag.
    Attached(&'static str),
    /// As `user:password` after one of these flags.
    Login(&'static [&'static str]),
    /// As its last word, if it has a flag with this letter.
    Last(char),
}

fn how_taken(program: &str) -> Option<Takes> {
    Some(match program {
        "curl" => Takes::Login(&["-u", "-U", "-su", "-sSu", "--user", "--proxy-user"]),
        "mysql" | "mysqldump" | "mysqladmin" | "mariadb" => Takes::Attached("-p"),
        "mongo" | "mongosh" | "mongodump" | "mongorestore" | "sshpass" => Takes::After(&["-p"]),
        "redis-cli" => Takes::After(&["-a"]),
        "sqlcmd" | "unzip" | "mosquitto_pub" | "mosquitto_sub" => Takes::After(&["-P"]),
        "ldapsearch" | "ldapadd" | "ldapmodify" => Takes::After(&["-w"]),
        "htpasswd" => Takes::Last('b'),
        "gh secret set" => Takes::After(&["-b", "--body"]),
        _ if program.ends_with(" login") => Takes::After(&["-p"]),
        _ => return None,
    })
}

/// The password of the command whose name is at `anchor`.
pub fn password(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let takes = how_taken(text[anchor.clone()].trim_end())?;
    let before = syntax::line_before(text, anchor.start);
    let mut words = Words { rest: ahead(text, anchor.end, REACH_BYTES), before };
    let mut after = |flags: &[&str]| {
        let attached = words.find_map(|word| {
            let rest = flags.iter().filter_map(|flag| Some((flag, word.strip_prefix(flag)?)));
            rest.filter(|(flag, rest)| flag.len() == 2 || rest.is_empty() || rest.starts_with('='))
                .map(|(flag, rest)| if flag.len() > 2 { rest.trim_start_matches('=') } else { rest })
                .next()
        })?;
        if attached.is_empty() { words.next() } else { Some(attached) }
    };
    let password = match takes {
        Takes::After(flags) => unquoted(after(flags)?),
        Takes::Login(flags) => {
            let word = after(flags)?;
            string(word).map_or_else(
                || word.split_once(':').map(|(_, it)| unquoted(it)),
                |login| Some(login.split_once(':')?.1),
            )?
        }
        Takes::Attached(flag) => unquoted(words.find_map(|word| word.strip_prefix(flag))?),
        Takes::Last(letter) => {
            let words: Vec<&str> = words.collect();
            let is_batch = words.iter().any(|word| word.starts_with('-') && word.contains(letter));
            unquoted(words.last().filter(|_| is_batch && words.len() > 2)?)
        }
    };
    // In `docker run --name mysql -p3306:3306`, the program's name is a container's.
    let is_other = regex_is_match!(r"^(?:[0-9.]+:)+[0-9]+(?:/[a-z]+)?$|^--?[a-z-]+$", password)
        || before.trim_end_matches([' ', '=']).ends_with("--name");
    (password.len() >= 3 && !is_other && !is_placeholder(password)).then(|| syntax::span(text, password))
}

/// What `echo` hands to the command at `anchor`, which reads a password from its input.
pub fn piped(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let before = syntax::line_before(text, anchor.start);
    let (_, echoed) = regex_captures!(r"(?:echo|printf)(?: -n| '%s')? ('[^']+'|\x22.+\x22|[^ ]+) ?\|[^|]*$", before)?;
    let echoed = unquoted(echoed);
    let password = if text[anchor].starts_with("chpasswd") { echoed.split_once(':')?.1 } else { echoed };
    (password.len() >= 3 && !is_placeholder(password)).then(|| syntax::span(text, password))
}

fn unquoted(word: &str) -> &str {
    string(word).unwrap_or(word)
}

/// The words of one command, across continued lines that may be numbered or stand in a diff.
struct Words<'a> {
    rest: &'a str,
    /// What precedes the command on its line.
    before: &'a str,
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut rest = self.rest.trim_start_matches([' ', '\t']);
        while let Some(line) = rest.strip_prefix("\\\n").or_else(|| rest.strip_prefix("\\\r\n")) {
            let line = syntax::without_number(line);
            // A diff's mark stands before the indentation, or before the flag's own dash.
            let is_marked = line.starts_with('+') || regex_is_match!(r"^-(?:[ \t]|-[A-Za-z] )", line);
            rest = line[usize::from(is_marked)..].trim_start_matches([' ', '\t']);
        }
        if rest.starts_with(['|', ';', '&', '>', '#']) || content(syntax::first_line(rest)).is_empty() {
            return None;
        }
        // A quote can open after a flag or a user's name: `-p'a b'`, `admin:"a b"`.
        let lead =
            regex_captures!(r#"^((?:--?[A-Za-z-]+=?|[A-Za-z0-9_.@-]+:)?)["']"#, rest).map(|(_, lead)| lead.len());
        let quoted = lead.and_then(|lead| Some(lead + string(&rest[lead..])?.len() + 2));
        let word = quoted.and_then(|length| rest.get(..length)).unwrap_or_else(|| bare_word(rest, self.before));
        let is_last = word.ends_with(';') || !rest[word.len()..].starts_with([' ', '\t']);
        self.rest = if is_last { "" } else { &rest[word.len()..] };
        Some(word.trim_end_matches(';')).filter(|word| !word.is_empty())
    }
}
