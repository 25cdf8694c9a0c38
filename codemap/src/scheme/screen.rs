//! Refuses an expression before it is compiled, since the compiler itself can read files: `require` is syntax.

use steel::parser::lexer::TokenStream;
use steel::parser::tokens::TokenType;

const MAX_BYTES: usize = 16 * 1024;
pub const MAX_NESTING: usize = 64;

/// Names that the compiler or the bare engine gives a meaning to. Those with `#` or `%` in them are refused too.
const RESERVED: &[&str] = &[
    "require",
    "require-builtin",
    "provide",
    "include",
    "define-syntax",
    "syntax-rules",
    "syntax-case",
    "defmacro",
    "begin-for-syntax",
    "load-from-module!",
    "std::env::args",
];

/// Returns the keywords in `expression`, such as `:name`.
pub fn screen(expression: &str) -> Result<Vec<&str>, String> {
    if expression.len() > MAX_BYTES {
        return Err(format!("the expression is longer than {} KB", MAX_BYTES / 1024));
    }
    let (mut keywords, mut open, mut quotes, mut is_empty) = (Vec::new(), Vec::new(), 0, true);
    for token in TokenStream::new(expression, true, None) {
        let token = token.map_err(|error| format!("cannot read the expression: {}", error.ty))?;
        is_empty = false;
        // Each quote mark stands for a pair of parentheses.
        let quoted = std::mem::take(&mut quotes);
        let is_allowed = match &token.ty {
            TokenType::OpenParen(..) => {
                open.push(open.last().unwrap_or(&0) + quoted + 1);
                true
            }
            TokenType::CloseParen(_) => open.pop().map(|_| true).ok_or("the expression has a ) too many")?,
            TokenType::QuoteTick | TokenType::QuasiQuote | TokenType::Unquote | TokenType::UnquoteSplice => {
                quotes = quoted + 1;
                true
            }
            TokenType::Identifier(name) => {
                keywords.extend(token.source.starts_with(':').then_some(token.source));
                !name.resolve().contains(['#', '%']) && !RESERVED.contains(&name.resolve())
            }
            TokenType::If | TokenType::Define | TokenType::Let | TokenType::Begin | TokenType::Lambda => true,
            TokenType::Quote | TokenType::Set | TokenType::Dot | TokenType::Keyword(_) | TokenType::Comment => true,
            TokenType::CharacterLiteral(_) | TokenType::BooleanLiteral(_) => true,
            TokenType::Number(_) | TokenType::StringLiteral(_) => true,
            _ => false,
        };
        if !is_allowed {
            return Err(format!("{} is not available: an expression can only read the map", token.source));
        }
        if open.last().unwrap_or(&0) + quotes > MAX_NESTING {
            return Err(format!("the expression is nested more than {MAX_NESTING} deep"));
        }
    }
    match open.len() {
        _ if is_empty => Err("the expression is empty: try (@ project :modules)".into()),
        0 => Ok(keywords),
        missing => Err(format!("the expression lacks {missing} closing ) at its end")),
    }
}
