//! Names that tell of a secret, such as `DB_PASSWORD`, `apiKey` or "access token".

use std::ops::Range;

/// A telling name holds one of these words.
pub const ANCHORS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pass",
    "pwd",
    "_pw",
    "_pwd",
    "psk",
    "passwort",
    "contraseña",
    "mot de passe",
    "пароль",
    "Пароль",
    "密码",
    "パスワード",
    "mnemonic",
    "secret",
    "token",
    "key",
    "credential",
    "credentials",
    "creds",
    "auth",
];

const MAX_NAME_BYTES: usize = 80;

/// Before `key`, these make it a credential rather than the key of a map.
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "admin",
    "aes",
    "api",
    "app",
    "application",
    "auth",
    "client",
    "deploy",
    "encryption",
    "hmac",
    "license",
    "master",
    "preshared",
    "private",
    "role",
    "secret",
    "service",
    "shared",
    "signing",
    "subscription",
];
/// Before the telling word, these make it a name for something else.
const OTHER_THINGS: &[&str] = &[
    "anon",
    "cancellation",
    "continuation",
    "foreign",
    "has",
    "idempotency",
    "is",
    "max",
    "min",
    "next",
    "no",
    "page",
    "primary",
    "pub",
    "public",
    "publishable",
];
/// Before the telling word, these make it the name of an action or a message more often than of a secret.
const DOINGS: &[&str] =
    &["ask", "bad", "change", "forgot", "hide", "invalid", "missing", "require", "reset", "show", "use", "wrong"];
/// After the telling word, these say which secret it is.
const WHICH: &[&str] = &[
    "admin",
    "again",
    "b",
    "base",
    "confirm",
    "confirmation",
    "data",
    "db",
    "dev",
    "hex",
    "key",
    "live",
    "local",
    "new",
    "old",
    "plain",
    "prod",
    "production",
    "raw",
    "root",
    "staging",
    "str",
    "string",
    "test",
    "v",
    "value",
];
/// After the telling word, these say that the value is about the secret.
const ABOUT: &[&str] = &[
    "address",
    "arn",
    "dir",
    "endpoint",
    "env",
    "field",
    "file",
    "fingerprint",
    "header",
    "id",
    "ids",
    "name",
    "path",
    "pattern",
    "prefix",
    "ref",
    "regex",
    "type",
    "uri",
    "url",
    "var",
    "version",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Several words that a person chose.
    Passphrase,
    /// People choose these, so they can look like anything.
    Password,
    /// A bare `pass` or `pwd`: a password only where a value is given to it, and looks like one.
    Pass,
    Secret,
    /// Lexers and language models have tokens too.
    Token,
    /// More often something else, as `CACHE_KEY` and `PASSWORD_HASHER` are.
    Doubtful,
}

#[derive(Clone, Debug)]
pub struct Name {
    pub span: Range<usize>,
    pub kind: Kind,
    /// Written in capitals, as environment variables are.
    pub is_upper: bool,
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

pub fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// The words of a name in any style, without its digits and separators.
pub fn words(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let bytes = name.as_bytes();
        let capitals = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        let small = bytes[capitals..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        // In `DBPassword`, the last capital opens the next word.
        let length = if capitals > 1 && small > 0 { capitals - 1 } else { capitals + small };
        let word;
        (word, name) = name.split_at(length);
        (length > 0).then_some(word)
    })
}

impl Name {
    /// The name that holds `anchor`, one of [`ANCHORS`], if it tells of a secret.
    pub fn around(text: &str, anchor: Range<usize>) -> Option<Self> {
        let bytes = text.as_bytes();
        // Most anchors open a longer word, such as `tokens` or `author`.
        let goes_on = |next: &u8| {
            next.is_ascii_lowercase() || (next.is_ascii_uppercase() && bytes[anchor.end - 1].is_ascii_uppercase())
        };
        if bytes.get(anchor.end).is_some_and(goes_on) {
            return None;
        }
        let after = bytes[anchor.end..].iter().take(MAX_NAME_BYTES).take_while(|&&byte| in_name(byte));
        let before = bytes[..anchor.start].iter().rev().take(MAX_NAME_BYTES).take_while(|&&byte| in_name(byte));
        let (mut start, end) = (anchor.start - before.count(), anchor.end + after.count());
        if start < anchor.start && bytes[..start].ends_with(b"\\") && b"nrt".contains(&bytes[start]) {
            start += 1;
        }
        let is_upper = !bytes[start..end].iter().any(u8::is_ascii_lowercase);
        let word = text[anchor.clone()].trim_start_matches('_');
        let previous = words(&text[start..anchor.start]).last();
        if previous.is_some_and(|previous| is_among(previous, OTHER_THINGS)) {
            return None;
        }
        let mut kind = kind_of(word, previous, &text[..start], is_upper)?;
        if previous.is_some_and(|previous| is_among(previous, DOINGS)) && !word.eq_ignore_ascii_case("pass") {
            kind = Kind::Doubtful;
        }
        for later in words(&text[anchor.end..end]) {
            if is_among(later, ABOUT) {
                return None;
            } else if !is_among(later, WHICH) || (later.eq_ignore_ascii_case("key") && kind != Kind::Secret) {
                kind = Kind::Doubtful;
            }
        }
        Some(Self { span: start..end, kind, is_upper })
    }
}

/// `previous` is the word before `word` within the name, and `before` the text before the name.
fn kind_of(word: &str, previous: Option<&str>, before: &str, is_upper: bool) -> Option<Kind> {
    let is = |names: &[&str]| is_among(word, names);
    if is(&["passwd"]) && before.ends_with('/') {
        return None;
    } else if is(&["key"]) {
        // As in "API key" and `api.key`.
        let apart = || before.strip_suffix([' ', '.'])?.rsplit(|c: char| !c.is_ascii_alphabetic()).take(1).next();
        return match previous.or_else(apart) {
            Some(qualifier) if is_among(qualifier, SECRET_KEYS) => Some(Kind::Secret),
            _ => ((is_upper && previous.is_some()) || before.ends_with(['?', '&'])).then_some(Kind::Doubtful),
        };
    }
    if is(&["pass", "pwd", "pw"]) {
        // Tests pass, compilers make passes, and `PWD` is a directory.
        const OWNERS: &[&str] = &[
            "admin", "auth", "database", "db", "email", "ftp", "key", "mail", "mysql", "pg", "proxy", "redis",
            "require", "root", "smtp", "ssh", "store", "user",
        ];
        return match previous {
            Some(owner) if is_among(owner, OWNERS) => Some(Kind::Password),
            Some(owner)
                if is_among(owner, &["by", "old", "com", "sur", "encom", "first", "second", "render", "all"]) =>
            {
                None
            }
            Some(_) if is_upper => Some(Kind::Password),
            None if before.ends_with(';') && is(&["pwd"]) => Some(Kind::Password),
            None if !is_upper => Some(Kind::Pass),
            _ => Some(Kind::Doubtful),
        };
    }
    Some(match () {
        () if is(&["token"]) => Kind::Token,
        () if is(&["secret"]) => Kind::Secret,
        () if is(&["credential", "credentials", "creds", "auth"]) => Kind::Doubtful,
        () if is(&["passphrase", "mnemonic"]) => Kind::Passphrase,
        () => Kind::Password,
    })
}
