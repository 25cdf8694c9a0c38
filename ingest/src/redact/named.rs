//! The value that the surrounding syntax gives to a telling name.

use std::ops::Range;

use lazy_regex::{regex, regex_captures, regex_find, regex_is_match};

use super::name::{Kind, Name, is_among};
use super::syntax::{self, QUOTES, ahead, bare_word, behind, content, first_line, string, unpunctuated};
use super::table;
use super::value::{Form, is_random, is_secret, is_wordy};

/// How far from a name its `value` or `default` may stand.
const ATTRIBUTE_REACH_BYTES: usize = 400;
/// How many words of a sentence may part a name from its value.
const SENTENCE_REACH_WORDS: usize = 10;

pub fn find(text: &str, name: &Name) -> Vec<Range<usize>> {
    let site = Site { text, name, before: syntax::line_before(text, name.span.start) };
    let after = &text[name.span.end..];
    // The marks that close a quoted, indexed or emphasised name.
    let marks = after.bytes().take(4).take_while(|byte| b"\"'`*]".contains(byte)).count();
    let rest = &after[marks..];
    let secret = match rest.trim_start_matches([' ', '\t']).chars().next() {
        _ if site.before.ends_with("${") || (site.before.ends_with('.') && site.before.contains("${")) => {
            site.expansion_default(rest).or_else(|| site.assigned(rest))
        }
        Some('=' | ':' | '：' | '是' | '?' | '[') => site.assigned(rest).or_else(|| site.fallback(rest)),
        Some('>' | '<') => site.tagged(rest),
        Some('|') => site.fallback(rest).or_else(|| site.next_cell(rest)),
        Some(',' | '(') => site.argument(rest, marks > 0),
        Some(')') => site.fallback(&rest[1..]),
        Some('%') => {
            rest.strip_prefix("%3D").and_then(|rest| site.judged(rest.split(['%', '&', ' ']).next()?, Form::Loose))
        }
        _ if rest.starts_with([' ', '\t']) => site.assigned(rest).or_else(|| site.fallback(rest)),
        _ => None,
    };
    let secret =
        secret.or_else(|| site.labelled(rest)).or_else(|| rest.starts_with([' ', '\t']).then(|| site.spaced(rest))?);
    match secret.or_else(|| site.named_afterwards()) {
        Some(secret) => vec![syntax::span(text, secret)],
        None => table::column(text, name),
    }
}

/// A telling name in its text. Each method takes the text after the name, and returns the secret if it finds one.
struct Site<'a> {
    text: &'a str,
    name: &'a Name,
    /// What precedes the name on its line.
    before: &'a str,
}

impl<'a> Site<'a> {
    fn judged(&self, value: &'a str, form: Form) -> Option<&'a str> {
        is_secret(self.name, value, form).then_some(value)
    }

    fn spelling(&self) -> &'a str {
        &self.text[self.name.span.clone()]
    }

    fn is_flag(&self) -> bool {
        self.spelling().starts_with('-') && !syntax::content(self.before).is_empty()
            || self.spelling().starts_with("--")
    }

    fn string_form(&self) -> Form {
        if self.name.is_upper || self.is_flag() { Form::Setting } else { Form::Quoted }
    }

    fn bare(&self, value: &'a str) -> &'a str {
        bare_word(value, syntax::line_before(self.text, syntax::span(self.text, value).start))
    }

    /// The string or the bare word that `value` opens with.
    fn string_or_word(&self, value: &'a str, quoted: Form, bare: Form) -> Option<&'a str> {
        match literal(value) {
            Some(string) => self.quoted_by_chance(value, string, bare).or_else(|| self.judged(string, quoted)),
            None if regex_is_match!(r#"^\\+"[^"]*\\"(?:[^A-Za-z0-9]|$)"#, ahead(value, 0, 300)) => None,
            None => self.judged(unpunctuated(self.bare(value)), bare),
        }
    }

    /// A generated password may open with what looks like a short string.
    fn quoted_by_chance(&self, value: &'a str, string: &str, form: Form) -> Option<&'a str> {
        let word = self.bare(value);
        let rest = word.get(string.len() + 2..).filter(|_| form == Form::Setting && !self.before.contains(QUOTES))?;
        (rest.starts_with(char::is_alphanumeric) || (!is_wordy(rest) && !rest.contains("\\n")))
            .then_some(word)
            .filter(|word| is_random(word))
    }

    /// `NAME=value`, `name: value`, `name: Type = "value"` and their kin.
    fn assigned(&self, rest: &'a str) -> Option<&'a str> {
        let is_option = self.name.is_upper || self.is_flag() || self.before.ends_with([';', '?', '&', '=']);
        if let Some(value) = rest.strip_prefix('=').filter(|value| is_option && !value.starts_with([' ', '\t'])) {
            let is_compared = regex_is_match!(r#"^=+(?:[ "']|[A-Za-z_.]+\b[ ;):])"#, value);
            if !is_compared {
                return self.given(value, Form::Setting);
            }
        }
        if let Some(typed) =
            regex_find!(r"^(?:\??: ?[A-Za-z&][A-Za-z0-9&'<>\[\]|. ]{0,30}| string|\[[0-9]*\]) = ", rest)
        {
            return self.judged(literal(&rest[typed.len()..])?, self.string_form());
        }
        let (whole, operator) =
            regex_captures!(r"^[ \t]*(===? |!==? |::|:= |=> |\?= ?|=|:|：|是)(?:\*\* |\* |__ | !!str )?[ \t]*", rest)?;
        let value = &rest[whole.len()..];
        match operator.trim_end() {
            "::" => None,
            "==" | "===" | "!=" | "!==" => self.judged(string(value)?, Form::Loose),
            _ if regex_is_match!(r"^(?:[|>][-+]?|\{|\()?[ \t]*(?:\r?\n|$)|^\{ ?[\x22a-z]+ ?[:=]", value) => {
                self.nested(value)
            }
            ":" | "=" | "：" | "是" => self.given(value, Form::Entry),
            _ => self.string_or_word(value, self.string_form(), Form::Loose),
        }
    }

    /// The value after an operator. `form` is what a bare word would be if nothing else were on the line.
    fn given(&self, value: &'a str, form: Form) -> Option<&'a str> {
        let line = first_line(value);
        let line = line.split(" #").next().unwrap_or(line).trim_end();
        let opens_line = syntax::opens_line(self.before);
        if literal(value).is_none() && opens_line {
            let is_alone = self.bare(value) == line && !self.before.contains(QUOTES);
            // Punctuation at the end of a generated password is a part of it.
            let unended = line.trim_end_matches([',', ';']);
            let whole = if is_random(unended) { line } else { unended };
            let is_statement = whole.len() < line.len() && form == Form::Entry;
            if is_alone && !is_statement && !value.starts_with("\\\"") {
                return self.judged(whole, form);
            }
            // `PGPASSWORD=word psql` sets a variable for a command.
            let runs = regex_is_match!(
                r"^[^ ]+ (?:npm|npx|pnpm|yarn|bun|make|docker|cargo|go|psql|python|node|uv|bundle) ",
                line
            );
            let phrase = Some(line).filter(|line| line.contains(' ') && !runs);
            if let Some(phrase) = phrase.and_then(|phrase| self.judged(phrase, Form::Entry)) {
                return Some(phrase);
            }
        }
        let bare = if form == Form::Setting { form } else { Form::Loose };
        self.string_or_word(value, self.string_form(), bare)
    }

    /// A value on the next line, or in the block that the name opens.
    fn nested(&self, value: &'a str) -> Option<&'a str> {
        let lines = ahead(value, 0, ATTRIBUTE_REACH_BYTES).lines().skip(1).take(3).map(content);
        let next = lines.map(str::trim_end).find(|line| !line.is_empty() && !line.starts_with("```"));
        let next = next.map(|next| first_line(&self.text[syntax::span(self.text, next).start..]).trim_end());
        let alone = next.filter(|_| !value.starts_with('{')).and_then(|next| match string(next) {
            Some(string) if next.len() <= string.len() + 3 && !next.ends_with(':') => {
                self.judged(string, self.string_form())
            }
            None if value.starts_with(['|', '>']) => self.judged(next, Form::Setting),
            None if !next.contains([' ', '=']) && !next.ends_with(':') => self.judged(next, Form::Loose),
            _ => None,
        });
        alone.or_else(|| self.attribute(value, self.before.len() - content(self.before).len(), Form::Entry))
    }

    /// The `value` or `default` in `block`, which ends at a bracket, the next name, or a line indented by `outer` or less.
    /// `bare` is the form of an unquoted one.
    fn attribute(&self, block: &'a str, outer: usize, bare: Form) -> Option<&'a str> {
        let reach = ahead(block, 0, ATTRIBUTE_REACH_BYTES);
        let marks = regex!(
            r#"(?ix-u) (?<value> (?:\b|parameter)(?:value|default|content)["']?(?:[\ \t]*[:=][\ \t]*|>) | --(?:value|secret-string|body)[\ =] )
            | \} | /> | \b(?:name|key|variable)["']?[\ \t]*[:=]"#
        );
        let found = marks.captures(reach)?.name("value")?;
        let leaves_block = |line: &str| !line.trim().is_empty() && line.len() - content(line).len() <= outer;
        if reach[..found.end()].lines().skip(1).any(leaves_block) {
            return None;
        }
        let bare = if found.as_str().starts_with('-') { Form::Setting } else { bare };
        self.string_or_word(&block[found.end()..], self.string_form(), bare)
    }

    /// `name: NAME` with a `value` beside it, or `variable "name"` with a `default`.
    fn labelled(&self, rest: &'a str) -> Option<&'a str> {
        let label = behind(self.before, self.before.len(), 48);
        if !regex_is_match!(
            r#"(?i-u)(?:(?:name|key|id)["']?[ \t]*[:=>]|variable|output|--name|--secret-id)[ \t]*["']?[\w/.]*$"#,
            label
        ) {
            return None;
        }
        self.attribute(rest, 0, if self.name.is_upper { Form::Setting } else { Form::Entry }).or_else(|| {
            let earlier = behind(self.text, self.name.span.start, ATTRIBUTE_REACH_BYTES);
            let value = regex!(r#"(?i)\{[^{}]*?"value": ?("(?:[^"\\]|\\.)*"),[^{}]*$"#).captures(earlier)?.get(1)?;
            self.judged(string(value.as_str())?, self.string_form())
        })
    }

    /// `${NAME:-value}`, and `${a.name:value}` in Spring's settings.
    fn expansion_default(&self, rest: &'a str) -> Option<&'a str> {
        let (_, operator) = regex_captures!(r"^(:[-=]|[-=]|:[^?+ ])", rest)?;
        let start = if operator.ends_with(['-', '=']) { operator.len() } else { 1 };
        let word = first_line(&rest[start..]).split(' ').next()?;
        let mut closings = word.match_indices('}').map(|(end, _)| end);
        let end = closings.clone().find(|&end| is_wordy(ahead(word, end, 24))).or(closings.next_back())?;
        self.judged(word[..end].trim_matches(QUOTES), Form::Setting)
    }

    /// What code falls back on when a variable is not set, or types into a form.
    fn fallback(&self, rest: &'a str) -> Option<&'a str> {
        let operator = regex_find!(
            r"^(?: ?(?:\|\||\?\?|\?:) ?| or | \{ |\.(?:unwrap_or|unwrap_or_else|orElse|fill|sendKeys)\((?:\|_?\| )?)",
            rest
        )?;
        self.judged(string(&rest[operator.len()..])?, if self.name.is_upper { Form::Setting } else { Form::Loose })
    }

    /// `getenv("NAME", "value")`, `["--name", "value"]` and `setName("value")`.
    fn argument(&self, rest: &'a str, name_is_quoted: bool) -> Option<&'a str> {
        let opening =
            regex_find!(r"^(?:\(|, ?(?:default ?[=:] ?)?)", rest).filter(|it| name_is_quoted || *it == "(")?;
        let is_first = self.before.trim_end_matches(QUOTES).ends_with('(');
        let is_setter = opening == "(" && regex_is_match!("^(?:set|with)[A-Z_]", self.spelling());
        let form = match () {
            () if (is_first && self.name.is_upper) || opening.contains("default") => self.string_form(),
            () if is_setter || self.is_flag() => Form::Quoted,
            () => Form::Loose,
        };
        self.judged(string(&rest[opening.len()..]).filter(|value| !regex_is_match!("^--[a-z-]+$", value))?, form)
    }

    /// `<name>value</name>`, and `<key>name</key><string>value</string>`.
    fn tagged(&self, rest: &'a str) -> Option<&'a str> {
        let (opening, closing) = regex_captures!(r"(?-u)^(</\w+>\s*<(?:string|td|dd|value))?>(?:<!\[CDATA\[)?", rest)?;
        let line = first_line(&rest[opening.len()..]);
        let value = &line[..line
            .find("]]></")
            .or_else(|| line.rfind(&format!("</{}", self.spelling())))
            .or_else(|| line.find("</"))?];
        let is_element = closing.is_empty() && regex_is_match!(r"(?-u)<(?:\w+:)?$", self.before);
        self.judged(value, if is_element || closing.ends_with("string") { Form::Quoted } else { Form::Loose })
    }

    /// `| name | value |`.
    fn next_cell(&self, rest: &'a str) -> Option<&'a str> {
        let cells =
            first_line(rest).trim_start().strip_prefix('|').filter(|_| content(self.before).starts_with('|'))?;
        cells.split(" |").take(3).find_map(|cell| self.judged(table::cell_value(cell), Form::Loose))
    }

    /// A flag, a directive or a sentence: only a space follows the name.
    fn spaced(&self, rest: &'a str) -> Option<&'a str> {
        let value = rest.trim_start_matches([' ', '\t']);
        if regex_is_match!(r"^(?:[=!<>:]=*|=>|\|\||&&)[ \n]", value) {
            return None;
        }
        let previous = self.before.trim_end_matches(QUOTES).split_whitespace().next_back().unwrap_or_default();
        let is_directive = match self.spelling() {
            "requirepass" | "auth_pass" => true,
            // A line of `.netrc`.
            "password" => regex_is_match!(
                r"(?:machine [!-~]+|default)[ \t\r\n0-9:+→-]+login [!-~]+[ \t\r\n0-9:+→-]+$",
                behind(self.text, self.name.span.start, 200)
            ),
            _ if regex_is_match!("config(?:ure)? set [^ ]*$", self.before) => true,
            _ if self.name.is_upper => {
                is_among(previous, &["setenv", "setx", "-x", "-gx", "#define"]) || previous.ends_with("ENV")
            }
            _ => false,
        };
        if self.is_flag() {
            // Prose and help texts name flags too.
            let is_used = regex_is_match!(r"^[^ ]*[^ ,.](?: -| \\$|$)", first_line(value));
            let is_flag = regex_is_match!(r"^--?[A-Za-z][a-z-]*(?:[ =]|$)", first_line(value));
            let form = if is_used && rest.len() == value.len() + 1 { Form::Entry } else { Form::Loose };
            return self.string_or_word(value, Form::Setting, form).filter(|_| !is_flag);
        } else if is_directive {
            return self.string_or_word(value, Form::Setting, Form::Setting);
        }
        let is_statement = self.name.kind == Kind::Password
            && value.starts_with(['\'', '"'])
            && (self.name.is_upper || is_among(previous, &["with", "encrypted", "login", "set"]));
        if is_statement { self.judged(string(value)?, Form::Setting) } else { self.in_sentence(value) }
    }

    /// "password X", "the password for the admin is X", "set the token to X".
    fn in_sentence(&self, mut rest: &'a str) -> Option<&'a str> {
        const LINKS: &[&str] = &["is", "was", "to", "be", "now", "as", "still", "ist", "es", "est", "=", "-", "—", "→"];
        if self.name.kind == Kind::Pass {
            return None;
        }
        let mut previous = None;
        // Messages mention tokens before all kinds of ids.
        let near = if self.name.kind == Kind::Password { SENTENCE_REACH_WORDS } else { 3 };
        for count in 0..SENTENCE_REACH_WORDS {
            let word = ahead(rest, 0, 64).split([' ', '\n']).next().filter(|word| !word.is_empty())?;
            let is_plain = word.len() < 10 && word.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_linked =
                previous.is_none_or(|link: &str| LINKS.contains(&link) || (link.ends_with(':') && count <= near));
            if is_linked && !is_plain {
                let is_stated = previous == Some("is") && matches!(self.name.kind, Kind::Password | Kind::Passphrase);
                let quoted = if is_stated { Form::Entry } else { Form::Loose };
                if let Some(secret) = self.string_or_word(rest, quoted, Form::Loose) {
                    return Some(secret);
                }
            }
            let is_prose = regex_is_match!(r#"^[("'`*]*[A-Za-z0-9'_@.=→—-]+[)"'`*]*:?$"#, word) && !word.ends_with('.');
            if self.name.kind == Kind::Doubtful || !is_prose {
                return None;
            }
            (previous, rest) = (Some(word), rest[word.len()..].strip_prefix(' ')?);
        }
        None
    }

    /// "use X as the password".
    fn named_afterwards(&self) -> Option<&'a str> {
        let lead = [" as the ", " as your ", " as my ", " as ", " is the ", " is my ", " for the "];
        let earlier = lead.iter().find_map(|lead| self.before.strip_suffix(lead))?;
        let word = earlier.rsplit(' ').next().filter(|_| self.name.kind == Kind::Password)?;
        self.judged(string(word).unwrap_or(word), Form::Loose)
    }
}

/// The string that `value` opens with, also if it has a prefix or is wrapped in a conversion.
fn literal(value: &str) -> Option<&str> {
    let wrapper = regex_find!(
        r#"^(?:(?:Some|String::from|Secret(?:Str|String)?(?:::new|::from)?|\[\]byte|Buffer\.from|aws\.String|Field)\((?:default=)?)+["']"#,
        value
    );
    let is_prefixed = regex_is_match!(r#"^[bruN@](?:"[^"]+"|'[^']+')(?:[ ,;)]|$)"#, first_line(value));
    string(&value[wrapper.map_or(usize::from(is_prefixed), |wrapper| wrapper.len() - 1)..])
}
