//! The kinds of secret. One pass finds the anchors of all rules, and each rule then looks only where its anchor is.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use backstory_schemas::MARKER;
use regex::bytes::{Regex, RegexBuilder};

use super::{Find, assignment};
use crate::phrases::Phrases;

pub const OWN_OUTPUT: &str = "own";

pub struct Rule {
    pub kind: &'static str,
    /// Matched in any letter case.
    anchors: &'static [&'static str],
    how: How,
}

enum How {
    /// A pattern that starts at the anchor, which must start a word. The secret is the first group, or all of it.
    Pattern(&'static str),
    Code(fn(&str, usize) -> Option<Range<usize>>),
}

const fn token(kind: &'static str, anchors: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { kind, anchors, how: How::Pattern(pattern) }
}

pub const RULES: &[Rule] = &[
    token("api-key", &["sk-"], r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    token("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"gh[pousr]_[A-Za-z0-9]{20,}"),
    token("github-token", &["github_pat_"], r"github_pat_\w{30,}"),
    token("gitlab-token", &["glpat-", "glrt-", "gldt-", "glptt-"], r"gl\w+-[\w.-]{20,}"),
    token("aws-key", &["akia", "asia"], r"A[KS]IA[A-Z0-9]{16}\b"),
    token("google-key", &["aiza"], r"AIza[\w-]{30,}"),
    token("google-token", &["ya29.", "gocspx-"], r"(?:ya29\.|GOCSPX-)[\w.-]{20,}"),
    token("slack-token", &["xox", "xapp-"], r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    token("webhook", &["hooks.slack.com/"], r"hooks\.slack\.com/\w+/([\w/-]{20,})"),
    token("webhook", &["discord.com/api/webhooks/"], r"discord\.com/api/webhooks/\d+/([\w-]{30,})"),
    token("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], r"\w+_[A-Za-z0-9]{16,}"),
    token("npm-token", &["npm_"], r"npm_[A-Za-z0-9]{30,}"),
    token("pypi-token", &["pypi-"], r"pypi-Ag[\w-]{30,}"),
    token("sendgrid-key", &["sg."], r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    token("age-key", &["age-secret-key-"], r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    token(
        "provider-token",
        &["hf_", "gsk_", "xai-", "r8_", "pplx-", "dop_v1_", "shpat_", "shpss_", "lin_api_", "ntn_", "sbp_", "dapi"],
        r"[a-z0-9_]+?[_i-][A-Za-z0-9]{30,}",
    ),
    token(
        "provider-token",
        &["dckr_pat_", "glsa_", "hvs.", "sntrys_", "tskey-", "nvapi-", "atatt3", "dp.pt.", "figd_", "pmak-"],
        r"[\w.=+/-]{32,}",
    ),
    token("jwt", &["eyj"], r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    token(
        "authorization",
        &["authorization"],
        r#"(?i)authorization\\?["']?\s*[:=,]\s*\\?["']?(?:(?:bearer|basic|token|digest|apikey) +([\w.~+/=-]{8,})|([\w+/=-]{24,}))"#,
    ),
    token("authorization", &["bearer "], r"(?i)bearer +([\w.~+/=-]{20,})"),
    token("cookie", &["cookie: "], r#"(?i)cookie: +[\w.-]+=([^\s"'`;]{12,}(?:; *[\w.-]+=[^\s"'`;]*)*)"#),
    token("password", &["curl "], r#"curl [^\n]{0,300}?(?:-u|--user) *["']?[\w.@-]+:([^\s"'$]{3,})"#),
    token("password", &["mysql ", "mysqldump "], r#"mysql\w* (?:[^\n|;&]{0,200} )?-p["']?([^\s"'$]{4,})"#),
    token(
        "password",
        &["docker login", "podman login", "sshpass "],
        r#"[a-z]+ (?:[^\n|;&]{0,200} )??-p ?["']?([^\s"'$]{4,})"#,
    ),
    token("password", &["redis-cli "], r#"redis-cli (?:[^\n|;&]{0,200} )??-a ["']?([^\s"'$]{4,})"#),
    token("password", &["identified by "], r"(?i)identified by '([^'\n]{4,200})'"),
    token("secret", &["gh secret set "], r#"gh secret set [^\n|;&]{0,200}?(?:--body|-b)[ =]["']?([^\s"'$]{4,})"#),
    token("secret", &["sig=", "x-amz-signature="], r"(?i)[a-z-]+=([\w%+/=]{32,})"),
    // A PEM private key in base64, as kubeconfig files have it.
    token(
        "private-key",
        &["ls0tls1crudjtib"],
        r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklW|FQyBQUkl|PUEVOU1NI)[A-Za-z0-9+/=]{20,}",
    ),
    Rule { kind: "password", anchors: &["://"], how: How::Code(url_password) },
    Rule { kind: "private-key", anchors: &["-----begin "], how: How::Code(private_key) },
    Rule { kind: "secret", anchors: assignment::ANCHORS, how: How::Code(assignment::value) },
    Rule { kind: "private", anchors: &["<private>"], how: How::Code(|text, at| Some(super::private(text, at))) },
    Rule { kind: OWN_OUTPUT, anchors: &[MARKER], how: How::Code(super::own_output) },
];

struct Scanner {
    anchors: Phrases,
    rule_of_anchor: Vec<usize>,
    /// Compiled when an anchor first occurs, since most never do.
    patterns: Vec<OnceLock<Regex>>,
}

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let numbered = RULES.iter().enumerate().flat_map(|(index, rule)| rule.anchors.iter().map(move |a| (index, *a)));
    let (rule_of_anchor, anchors): (Vec<usize>, Vec<&str>) = numbered.unzip();
    Scanner {
        anchors: Phrases::new(&anchors),
        rule_of_anchor,
        patterns: RULES.iter().map(|_| OnceLock::new()).collect(),
    }
});

/// Unicode classes would make the patterns a hundred times slower to compile.
pub fn anchored(pattern: &str) -> Regex {
    RegexBuilder::new(&format!("^(?:{pattern})")).unicode(false).build().expect("a built-in pattern is valid")
}

pub fn find(text: &str) -> Vec<Find> {
    let (mut finds, bytes, scanner) = (Vec::<Find>::new(), text.as_bytes(), &*SCANNER);
    for anchor in scanner.anchors.find_iter(text) {
        let (index, at) = (scanner.rule_of_anchor[anchor.pattern()], anchor.start());
        if finds.last().is_some_and(|(range, _)| range.contains(&at)) {
            continue;
        }
        let secret = match RULES[index].how {
            How::Code(find) => find(text, at),
            How::Pattern(_) if !starts_word(&bytes[..at]) => None,
            How::Pattern(pattern) => {
                let found = scanner.patterns[index].get_or_init(|| anchored(pattern)).captures(&bytes[at..]);
                let secret = found.and_then(|found| found.iter().flatten().last());
                secret.map(|secret| at + secret.start()..at + secret.end())
            }
        };
        let secret = secret.filter(|range| !text[range.start..].starts_with(super::MASK));
        finds.extend(secret.map(|range| (range, RULES[index].kind)));
    }
    finds
}

/// Output is often itself escaped or coloured, so `\n`, `%20` and the end of a colour code are gaps too.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'%', _, _] | [.., b'0'..=b'9' | b'[', b'm'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn url_password(text: &str, at: usize) -> Option<Range<usize>> {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| anchored(r#"://(?:[^\s/:@"'`]{0,200}:([^\s/"'`]{1,500})|(\w{32,200}))@[\w\[$<{]"#));
    let password = LOGIN.captures(&text.as_bytes()[at..])?.iter().flatten().last()?;
    let range = at + password.start()..at + password.end();
    (!assignment::is_placeholder(&text[range.clone()])).then_some(range)
}

/// The lines of key material, also when they are numbered, escaped, or cut off before the end line.
fn private_key(text: &str, at: usize) -> Option<Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let (material, gap) = (r"[A-Za-z0-9+/=]", r"[^-]{0,40}?");
        let headers = r"(?:[^-]{0,30}?(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)*";
        let body = format!(r"(?:{gap}{material}{{20,}})+(?:{gap}-----END [A-Z ]+-----)?");
        anchored(&format!(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----{headers}{body}"))
    });
    KEY.find(&text.as_bytes()[at..]).map(|key| at..at + key.end())
}
