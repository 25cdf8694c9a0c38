//! The kinds of secret, each with the words by which it is first noticed.

use std::ops::Range;

use backstory_schemas::MARKER_END;

use super::{command, kubernetes, login, name, pem, tags};

pub const OWN_OUTPUT: &str = "own";
pub const PRIVATE: &str = "private";

pub struct Rule {
    pub kind: &'static str,
    /// Matched in any letter case.
    pub anchors: &'static [&'static str],
    pub how: How,
    /// Whether it goes by what surrounds the secret. It then looks through escapes too, and the secret would pass
    /// unrecognised elsewhere.
    pub by_context: bool,
}

/// How a rule finds its secrets, given the text and where its anchor is.
pub enum How {
    /// A pattern that starts at the anchor, which must start a word. The secret is the last group, or all of it.
    Pattern(&'static str),
    /// The anchor is part of a name, whose value is the secret.
    Name,
    One(fn(&str, Range<usize>) -> Option<Range<usize>>),
    Many(fn(&str, Range<usize>) -> Vec<Range<usize>>),
    /// Looks at the whole text, once.
    Whole(fn(&str) -> Vec<Range<usize>>),
}

/// A secret that has a form of its own.
const fn token(kind: &'static str, anchors: &'static [&'static str], pattern: &'static str) -> Rule {
    by_form(kind, anchors, How::Pattern(pattern))
}

/// A secret that follows a fixed phrase.
const fn beside(kind: &'static str, anchors: &'static [&'static str], pattern: &'static str) -> Rule {
    by_context(kind, anchors, How::Pattern(pattern))
}

const fn by_form(kind: &'static str, anchors: &'static [&'static str], how: How) -> Rule {
    Rule { kind, anchors, how, by_context: false }
}

const fn by_context(kind: &'static str, anchors: &'static [&'static str], how: How) -> Rule {
    Rule { kind, anchors, how, by_context: true }
}

pub const RULES: &[Rule] = &[
    token("api-key", &["sk-"], r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    token("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"gh[pousr]_[A-Za-z0-9]{20,}"),
    token("github-token", &["github_pat_"], r"github_pat_\w{30,}"),
    token(
        "gitlab-token",
        &["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "gloas-", "glsoat-", "glagent-"],
        r"gl\w+-[\w.-]{20,}",
    ),
    token("aws-key", &["akia", "asia"], r"A[KS]IA[A-Z0-9]{16}\b"),
    token("google-key", &["aiza"], r"AIza[\w-]{30,}"),
    token("google-token", &["ya29.", "gocspx-"], r"(?:ya29\.|GOCSPX-)[\w.-]{20,}"),
    token("slack-token", &["xox", "xapp-"], r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    token("webhook", &["hooks.slack.com/"], r"hooks\.slack\.com/\w+/([\w/-]{20,})"),
    token("webhook", &["discord.com/api/webhooks/"], r"discord\.com/api/webhooks/\d+/([\w-]{30,})"),
    token(
        "stripe-key",
        &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "sk_prod_", "whsec_"],
        r"\w+_[A-Za-z0-9]{16,}",
    ),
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
    token(
        "provider-token",
        &[
            "doo_v1_",
            "dor_v1_",
            "shpca_",
            "shppa_",
            "sntryu_",
            "glc_eyj",
            "hvb.",
            "ops_eyj",
            "pscale_",
            "rubygems_",
            "xkeysib-",
            "sq0atp-",
            "sq0csp-",
            "hrku-",
            "dt0c01.",
            "sha256~",
            "fm2_",
            "fo1_",
            "sb_secret_",
            "tvly-",
        ],
        r"[\w.]+?[_.~-][\w.=+/-]{0,12}[A-Za-z0-9+/]{16}[\w=+/-]{8,}|glc_eyJ[\w=+/]{30,}",
    ),
    token(
        "provider-token",
        &["akcp", "absk", "ltai"],
        r"AKCp[A-Za-z0-9]{60,}|ABSK[A-Za-z0-9+/=]{100,}|LTAI[A-Za-z0-9]{20}\b",
    ),
    token("webhook", &["webhook.office.com/"], r"webhook\.office\.com/\w+/([\w@/-]{60,})"),
    token("provider-token", &["api.telegram.org/bot"], r"api\.telegram\.org/bot([0-9]+:[\w-]{30,})"),
    token("jwt", &["eyj"], r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    beside(
        "authorization",
        &["authorization"],
        r#"(?i)authorization\\?["']?\s*[:=,]\s*\\?["']?(?:(?:bearer|basic|token|digest|apikey) +([\w.~+/=-]{8,})|([\w+/=-]{24,}))"#,
    ),
    beside("authorization", &["bearer "], r"(?i)bearer +([\w.~+/=-]{20,})"),
    beside("cookie", &["cookie: "], r#"(?i)cookie: +[\w.-]+=([^\s"'`;]{12,}(?:; *[\w.-]+=[^\s"'`;]*)*)"#),
    beside(
        "password",
        &["identified by ", "identified with "],
        r#"(?i)identified (?:with \w+ )?by (?:'((?:[^'\n]|''){4,200})'|"([^"\n]{4,200})")"#,
    ),
    beside(
        "password",
        &["auth=(", "httpbasicauth(", "httpdigestauth(", "setbasicauth("],
        r#"[\w=]+\((?:"[^"\n]*"|'[^'\n]*'), ?(?:"([^"\n]{4,})"|'([^'\n]{4,})')\)"#,
    ),
    beside("secret", &["sig=", "x-amz-signature=", "x-goog-signature="], r"(?i)[a-z-]+=([\w%+/=]{32,})"),
    // A PEM private key in base64, as kubeconfig files have it.
    token(
        "private-key",
        &["ls0tls1crudjtib"],
        r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklW|FQyBQUkl|PUEVOU1NI)[A-Za-z0-9+/=]{20,}",
    ),
    by_form("private-key", &["-----begin "], How::One(pem::from_beginning)),
    by_form("private-key", &["-----end "], How::One(pem::before_end)),
    by_context("password", &["://"], How::One(login::in_url)),
    by_context("password", &[":5432:"], How::One(login::in_pgpass)),
    by_context("password", command::ANCHORS, How::One(command::password)),
    by_context("password", &["--password-stdin", "sudo -S", "chpasswd"], How::One(command::piped)),
    by_context("secret", kubernetes::ANCHORS, How::Many(kubernetes::values)),
    by_context("secret", name::ANCHORS, How::Name),
    by_form(PRIVATE, &["</private>"], How::Whole(|text| tags::private(text).0)),
    by_form(OWN_OUTPUT, &[MARKER_END], How::Whole(tags::own_output)),
];
