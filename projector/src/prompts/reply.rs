//! Reading a typed reply that approves or rejects proposals by their codes. The grammar is strict, since a question
//! about a proposal, or a list of them that was pasted back, must approve nothing.

use backstory_schemas::review::is_code;
use serde::{Deserialize, Serialize};

const FILLERS: &[&str] = &["and", "please", "thanks"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub approve: Vec<String>,
    /// Left waiting, though a code in `approve` or `reject` covers them.
    pub except: Vec<String>,
    pub reject: Vec<String>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-?？".contains(c)).filter(|word| !word.is_empty());
    words.map(str::to_lowercase)
}

/// The words of `text` that have the shape of a code.
pub fn codes_in(text: &str) -> Vec<String> {
    let candidates =
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| matches!(word.len(), 5 | 9));
    candidates.map(str::to_ascii_lowercase).filter(|word| is_code(word)).collect()
}

impl Reply {
    /// A whole message of codes and verbs; or its first sentence, if that has a verb and the rest has no code.
    pub fn read(message: &str) -> Option<Self> {
        let opening = || {
            let end = [". ", "\n", "。"].iter().filter_map(|stop| message.find(stop)).min()?;
            let has_verb = words(&message[..end]).any(|word| !is_code(&word) && !["yes", "ok"].contains(&&*word));
            Self::whole(&message[..end]).filter(|_| has_verb && codes_in(&message[end..]).is_empty())
        };
        Self::whole(message).or_else(opening)
    }

    fn whole(text: &str) -> Option<Self> {
        let mut reply = Self::default();
        let (mut list, mut awaits_code) = (&mut reply.approve, true);
        for (position, word) in words(text).enumerate() {
            match word.as_str() {
                "yes" | "ok" if position == 0 => {}
                "approve" | "accept" => (list, awaits_code) = (&mut reply.approve, true),
                "reject" => (list, awaits_code) = (&mut reply.reject, true),
                "except" if !awaits_code => (list, awaits_code) = (&mut reply.except, true),
                filler if FILLERS.contains(&filler) => {}
                code if is_code(code) => {
                    list.push(word);
                    awaits_code = false;
                }
                _ => return None,
            }
        }
        (!awaits_code).then_some(reply)
    }

    pub fn codes(&self) -> impl Iterator<Item = &String> {
        self.approve.iter().chain(&self.except).chain(&self.reject)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_reply_decides() {
        for (message, expected) in [
            ("approve k7f2m", "k7f2m//"),
            ("K7F2M、b2c3d", "k7f2m b2c3d//"),
            ("Yes, approve `all-k7f2m` except b2c3d, please", "all-k7f2m/b2c3d/"),
            ("approve k7f2m and reject b2c3d.", "k7f2m//b2c3d"),
            ("approve k7f2m. Then fix the cart", "k7f2m//"),
            ("yes", ""),
            ("approve all", ""),
            ("approve k7f2m?", ""),
            ("don't approve k7f2m", ""),
            ("k7f2m no", ""),
            ("k7f2m reject", ""),
            ("except k7f2m", ""),
            ("k7f2m. What does it mean", ""),
            ("approve all-k7f2m. But not b2c3d", ""),
            ("k7f2m  Use pnpm\nTo approve, reply: approve all-b2c3d", ""),
        ] {
            let lists =
                |reply: Reply| [reply.approve, reply.except, reply.reject].map(|codes| codes.join(" ")).join("/");
            assert_eq!(Reply::read(message).map(lists).unwrap_or_default(), expected, "{message}");
        }
    }
}
