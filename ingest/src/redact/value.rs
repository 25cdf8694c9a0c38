//! Whether a value is a secret. Most of what stands beside a telling name is code, a placeholder or prose, so the name,
//! the syntax and the value are judged together.

use lazy_regex::regex_is_match;

use super::MASK;
use super::name::{Kind, Name, is_among, words};

/// How surely the syntax makes something a value rather than code or prose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// It can be nothing else, as after `DB_PASSWORD=` or `--password`.
    Setting,
    /// A string in code or data.
    Quoted,
    /// A bare word that is all that its line gives to the name, as in YAML.
    Entry,
    /// Only the value itself can tell, as in a sentence.
    Loose,
}

const MAX_PASSWORD_BYTES: usize = 160;

/// For each letter, those that follow it in 97% of the pairs in English and in identifiers.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "abeijlorsuy",
    "acehiklorstuy",
    "abdeilorsuy",
    "abcdefgijlmnopqrstvwxy",
    "aefilorstuy",
    "aeghilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "eos",
    "einpst",
    "adefilostuvy",
    "abeilmopsu",
    "acdefgiklnopstuvy",
    "abcdfgiklmnoprstuvw",
    "adehiloprstu",
    "u",
    "acdefgiklmnorstuvy",
    "acehiklmopstuwy",
    "acdefhilmoprstuwy",
    "abcdefgilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "enpst",
    "ae",
];

/// Whether two letters or digits follow each other as they do in words and numbers.
fn is_natural(first: u8, second: u8) -> bool {
    if first.is_ascii_digit() || second.is_ascii_digit() {
        return first.is_ascii_digit() && second.is_ascii_digit();
    }
    let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')].as_bytes();
    !(first.is_ascii_lowercase() && second.is_ascii_uppercase()) && followers.contains(&second.to_ascii_lowercase())
}

/// Of the adjacent characters that `counts` admits, how many pairs there are and how many of them no word would have.
fn odd_pairs(text: &str, counts: fn(&u8) -> bool) -> (usize, usize) {
    let pairs = text.as_bytes().windows(2).filter(|pair| pair.iter().all(counts));
    pairs.fold((0, 0), |(all, odd), pair| {
        let natural = pair.iter().all(u8::is_ascii_alphanumeric) && is_natural(pair[0], pair[1]);
        (all + 1, odd + usize::from(!natural))
    })
}

/// Whether its letters and digits make words and numbers, whatever stands between them.
pub fn is_wordy(text: &str) -> bool {
    let (all, odd) = odd_pairs(text, u8::is_ascii_alphanumeric);
    odd * 5 <= all * 2
}

/// Whether it has more kinds of symbol than code, templates or addresses do.
pub fn is_noisy(text: &str) -> bool {
    "!@#%^&*~;?|+=`".chars().filter(|&symbol| text.contains(symbol)).count() >= 3
}

/// Whether it looks generated.
pub fn is_random(value: &str) -> bool {
    let digits = value.strip_prefix("0x").unwrap_or(value).bytes().filter(|&byte| byte != b'-');
    let is_hex = value.len() >= 16 && digits.clone().all(|byte| byte.is_ascii_hexdigit());
    let (all, odd) = odd_pairs(value, |byte| byte.is_ascii_graphic() && !b"_-./".contains(byte));
    let letters = value.bytes().filter(u8::is_ascii_alphabetic).count();
    if letters < 2 || value.contains(' ') {
        return false;
    }
    // A name has odd pairs where its words meet, but its words are long.
    let enough = match letters / words(value).count() {
        0..=2 if all >= 14 => 0.3,
        4.. if regex_is_match!("^[A-Za-z_.-]+$", value) => 0.6,
        _ => 0.45,
    };
    is_hex || (all >= 7 && odd as f64 >= all as f64 * enough)
}

/// Whether it mixes letters with digits or symbols, as people do in passwords and not in words.
fn is_chosen(value: &str) -> bool {
    let is_term = regex_is_match!(
        r"(?i-u)^(?:argon2|base(?:32|58|64)|pbkdf2|sha-?[0-9]|md5|aes-?[0-9]|utf-?[0-9]|oauth2|ed25519|[ehr]s256|bip-?39|u?int[0-9]|float[0-9]|v?[0-9]+\.[0-9]|\(?[0-9.]+[-+]?[a-z]+$|[a-z]+(?:8|16|32|64)$|[a-z0-9_.+-]+@[a-z0-9-]+\.[a-z.]+$)",
        value
    );
    let inner = value.trim_end_matches('!').trim_matches('*');
    let has_mark = inner.bytes().any(|byte| byte.is_ascii_digit() || b"!@#$%^&*".contains(&byte));
    value.len() >= 6 && value.bytes().any(|byte| byte.is_ascii_alphabetic()) && has_mark && !is_term
}

/// Whether it is unlikely to stand anywhere but as this secret, so that it can be masked wherever it does.
pub fn is_distinctive(value: &str) -> bool {
    let is_stock = regex_is_match!(
        r"(?i-u)test|example|dummy|fake|mock|sample|1234|abcdef|^(?:password|secret|admin)[0-9!]*$",
        value
    );
    let is_phrase = value.len() >= 20 && value.split(' ').count() >= 4;
    let is_compound_name = value.contains(['-', '_', '.', '/']) && regex_is_match!(r"^[A-Za-z0-9_./-]+$", value);
    let stands_out = is_phrase || (is_chosen(value) && !is_compound_name && !value.contains(' '));
    value.len() >= 8 && !value.contains(MASK) && (is_random(value) || (stands_out && !is_stock))
}

/// Whether it is, or opens, an expression such as `os.environ["KEY"]`, `Option<String>` or `&config.token`.
fn is_code(value: &str) -> bool {
    let opens_call = regex_is_match!(r"(?-u)^[A-Za-z_][\w.-]{2,}\([\w.]*$", value)
        && value.contains(['_', '-', '.'])
        && value
            .split_once('(')
            .is_some_and(|(callee, first)| !is_random(callee) || regex_is_match!("^[a-z_]{3,}$", first));
    let is_expression =
        regex_is_match!(r"(?-u)^[&*!(\[{<@:$]*[A-Za-z_]\w*[!?]?(?:[(\[{<\])]|(?:\.|::|->)[A-Za-z_#<(]|$)", value)
            && !regex_is_match!(r"(?-u)[\^~%`]|\w[@#$]|[)\]}]\w|\w[*?]\w|\w[=<][0-9]+[A-Za-z]", value)
            && (value.contains(['(', '[', '{', '<', '.', ':', '>', '&', '*']) || regex_is_match!("^@[a-z_]+$", value))
            && is_wordy(value)
            && !is_noisy(value);
    opens_call || is_expression
}

fn is_regular_expression(value: &str) -> bool {
    let symbols = value.bytes().filter(u8::is_ascii_punctuation).count();
    regex_is_match!(r"\[\^|\(\?[:!=]|\(\.[*+]|\\[dswW][*+?\]]", value)
        && symbols * 5 > value.len() * 2
        && !is_noisy(value)
        && !value.contains(char::is_numeric)
}

fn is_location(value: &str) -> bool {
    let is_path =
        regex_is_match!(r"(?-u)^(?:[~.]{0,2}/|[A-Z]:\\)[\w./\\@-]*$|^[\w./-]+\.[a-z]{2,4}(?::[0-9:]+)?$", value);
    (is_path && is_wordy(value)) || regex_is_match!(r"^[a-z][a-z0-9+]+://|^arn:aws|https?://", value)
}

/// Whether it speaks of a secret, as the name of a variable or a label does.
fn mentions_secret(value: &str) -> bool {
    const TELLING: &[&str] =
        &["password", "passwords", "passwd", "passphrase", "pass", "pwd", "secret", "secrets", "token", "key", "auth"];
    words(value).any(|word| is_among(word, TELLING))
}

/// What stands in for a secret in code and documentation.
pub fn is_placeholder(value: &str) -> bool {
    const WORDS: &[&str] = &[
        "any",
        "argument",
        "bool",
        "boolean",
        "bytes",
        "confirm",
        "contraseña",
        "encrypted",
        "hash",
        "hashed",
        "passwort",
        "disabled",
        "empty",
        "enabled",
        "false",
        "flag",
        "flags",
        "hidden",
        "inherit",
        "masked",
        "n/a",
        "nil",
        "none",
        "null",
        "number",
        "object",
        "option",
        "optional",
        "options",
        "parameter",
        "pass",
        "passphrase",
        "password",
        "redacted",
        "required",
        "secret",
        "str",
        "string",
        "text",
        "todo",
        "token",
        "true",
        "undefined",
        "unknown",
        "unset",
        "value",
        "varchar",
    ];
    // The shapes of variables and templates. A generated password can have one by chance, but not with words in it.
    let is_template = regex_is_match!(
        r"(?x-u) \$[{(][\w{\ ](?u:[^<>^~])*[})] | ^\\?\$[{(][\w./\ -]+(?::[-=?+][\w./\ -]*)?$ | \{\{ | <%= | ^\{\w+![rs]\}?$ | \#\{\w | ^\\?\$[{(]?$
        | ^\\?\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_]+|[0-9]{1,2}|env:\w+)(?:[/:.$\ \[-][\w/:.$\ \[\]{}'-]*)?$
        | ^%[\w(][\w)]*%?$ | ^[<\[{(][\w\ .,:/|'*-]*[>\]})]?$ | ^[\w-]*[<{][\w\ .-]+[>}][\w-]*$",
        value
    );
    let is_example = regex_is_match!(
        r"(?i-u)^your|^x{3}|x{4}$|_x{3}$|\*{3}|\.\.\.|[_-](?:key|here)$|placeholder|^replace[_-]",
        value
    );
    let reads = (is_template || is_example) && is_wordy(value) && (value.contains(' ') || !is_noisy(value));
    value.contains(MASK)
        || !value.chars().any(char::is_alphanumeric)
        || value.contains(['…', '•'])
        || regex_is_match!(r"^\\?\$\{[A-Z][A-Z_]{3,}[:#%/}]", value)
        || is_among(value, WORDS)
        || is_example
            && (reads
                || regex_is_match!(r"(?-u)^\w+\.\.\.\w+$", value)
                || regex_is_match!(r"(?i-u)x{5}|_x{3}$|\*{5}|^\w*\*{3}$|\.\.\.$", value))
        || is_template
            && (reads || regex_is_match!(r"(?-u)^\\?\$(?:\{[\w.]+\}|[A-Z_]+|\w{1,5})$|^[<{][a-z_ -]+[>}]$", value))
}

/// Whether several words are a passphrase rather than a label or a message.
fn is_passphrase(name: &Name, value: &str, form: Form) -> bool {
    const PROSE: &[&str] = &[
        "a", "an", "and", "are", "at", "be", "cannot", "de", "enter", "for", "from", "if", "in", "invalid", "is",
        "must", "no", "not", "of", "or", "please", "required", "same", "see", "should", "the", "to", "too", "use",
        "with", "your",
    ];
    let is_prose = value.split(' ').any(|word| is_among(word, PROSE));
    let is_label = mentions_secret(value) && value.starts_with(|c: char| !c.is_ascii_lowercase());
    match (name.kind, form) {
        (Kind::Pass | Kind::Token | Kind::Doubtful, _) => false,
        (Kind::Passphrase, Form::Setting) => true,
        (Kind::Passphrase, Form::Quoted) | (Kind::Password, Form::Setting) => {
            !(is_label || is_prose && mentions_secret(value))
        }
        (Kind::Secret, Form::Entry | Form::Loose) => false,
        (Kind::Secret, Form::Quoted) if name.span.len() > "secret".len() && value.split(' ').count() < 4 => false,
        _ => {
            let is_plain = value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b' ');
            let enough = if matches!(form, Form::Entry | Form::Loose) { 4 } else { 2 };
            let stands_out = is_plain || (enough == 2 && value.split(' ').any(is_chosen));
            stands_out && value.split(' ').count() >= enough && !is_prose && !mentions_secret(value)
        }
    }
}

pub fn is_secret(name: &Name, value: &str, form: Form) -> bool {
    // An earlier release may have masked only the beginning.
    if let Some((_, rest)) = value.strip_prefix(MASK).and_then(|masked| masked.split_once(']')) {
        let is_rest = rest.starts_with(['"', '\'', '`', '\\']) && !is_wordy(rest) && !rest.contains(MASK);
        return form == Form::Setting && is_rest && is_random(rest);
    }
    if value.len() < 4 || is_placeholder(value) || is_location(value) || is_regular_expression(value) {
        return false;
    } else if value.contains(' ') {
        return is_passphrase(name, value, form);
    }
    let is_reference = match form {
        // Minified code has no spaces at which a word would end.
        _ if value.len() > MAX_PASSWORD_BYTES && value.contains(['(', ';']) => true,
        Form::Setting => {
            is_code(value) && (mentions_secret(value) || regex_is_match!(r#"(?i-u)env|config|\([)"']"#, value))
        }
        Form::Quoted => false,
        Form::Entry | Form::Loose => is_code(value),
    };
    let is_identifier = regex_is_match!(r"^[A-Za-z_.:-]+$", value) && is_wordy(value);
    let is_variable = (regex_is_match!("^[A-Z]+(?:_[A-Z]+[0-9]?[A-Z]*)+$", value) && is_wordy(value))
        || (form == Form::Loose && regex_is_match!("^[a-z_]*(?:password|secret|token)[0-9]$", value));
    let is_label =
        is_identifier && mentions_secret(value) && (form != Form::Setting || regex_is_match!("^[a-z]+[A-Z]", value));
    let is_next_field = form == Form::Loose
        && regex_is_match!(r"(?-u)^[a-z_]{4,}=[\w./:-]*$", value)
        && is_wordy(value.split('=').next().unwrap_or_default());
    if is_reference || is_variable || is_label || is_next_field {
        return false;
    }
    let (length, is_number) = (value.len(), value.parse::<f64>().is_ok());
    let has_digits = value.bytes().filter(u8::is_ascii_digit).count() >= 2 && !is_number;
    match (name.kind, form) {
        (Kind::Doubtful, _) => length >= 16 && is_random(value) && (form != Form::Loose || !is_wordy(value)),
        (Kind::Pass, _) => length >= 8 && (is_chosen(value) || is_random(value)) && !value.contains('/'),
        (Kind::Password | Kind::Passphrase, Form::Setting) => true,
        (Kind::Password | Kind::Passphrase, Form::Quoted) => length >= 6,
        (Kind::Password | Kind::Passphrase, Form::Entry) => {
            // A capital opens the name of a type.
            let is_word =
                !value.starts_with(char::is_uppercase) && value.chars().all(|c| c.is_alphanumeric() || c == '-');
            length >= 6 && (is_word || is_chosen(value) || is_random(value))
        }
        (Kind::Password | Kind::Passphrase, Form::Loose) => is_chosen(value) || (length >= 10 && is_random(value)),
        (Kind::Secret | Kind::Token, Form::Setting) => length >= if is_number { 12 } else { 6 },
        (Kind::Secret, Form::Quoted) if length >= 8 && value.chars().all(char::is_alphanumeric) => true,
        (Kind::Secret | Kind::Token, Form::Quoted | Form::Entry) => {
            length >= 10
                && (has_digits
                    || is_random(value)
                    || (is_chosen(value) && regex_is_match!("^[A-Za-z0-9]*[!@#$%^&*][A-Za-z0-9!@#$%^&*]*$", value)))
        }
        (Kind::Secret | Kind::Token, Form::Loose) => length >= 12 && is_random(value),
    }
}
