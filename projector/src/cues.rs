//! Every English phrase that tasks and learnings rest on, as one table. Facts come from structure; a cue only picks
//! which words to quote, or is one sign among several. Each row has samples that match and samples that do not, and
//! one test walks them all.

use lazy_regex::regex;
use regex::Regex;

macro_rules! cues {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal, yes $yes:tt, no $no:tt;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cue { $($(#[$doc])* $name),* }

        impl Cue {
            pub fn regex(self) -> &'static Regex {
                match self { $(Self::$name => regex!($pattern)),* }
            }
        }

        #[cfg(test)]
        const SAMPLES: &[(Cue, &[&str], &[&str])] = &[$((Cue::$name, &$yes, &$no)),*];
    };
}

impl Cue {
    pub fn matches(self, text: &str) -> bool {
        self.regex().is_match(text)
    }
}

cues! {
    // The opening of a prompt: its place in the conversation.

    DeclaresTask = r"(?i-u)\b(?:new|next|another|different|separate|second) (?:task|topic|job|ticket|feature)\b|\bunrelated[:,]|\bswitching (?:topics?|gears)\b",
        yes ["New task: timeouts", "unrelated, but the logo is off"], no ["that test is unrelated to it"];
    HintsAtTask = r"(?i-u)\b(?:(?:next|another|one more|new|different|separate|other) (?:thing|one|issue|change|bug|problem|question|up)\b|next[:,]|moving on|move on to|something else|while we're (?:here|at it)|separately|unrelated|by the way|btw|one more:)",
        yes ["Another thing: the page is slow", "btw the logo is off"], no ["add a next button"];
    Agrees = r"(?i-u)^(?:y|yes|yeah|yep|yup|sure|no|nope|nah|go ahead|go on|do it|do that|continue|proceed|keep going|sounds good|lgtm|agreed|both|option|[0-9a-d][.)]?$)\b",
        yes ["yes please", "go ahead", "2"], no ["note the limit", "yesterday's build broke"];
    /// Closes the last matter before it asks.
    MovesOn = r"(?i-u)^(?:ok|okay|great|alright|cool|thanks|now|nice|perfect)\b",
        yes ["great, now the export"], no ["is it ok?"];
    FollowsOn = r"(?i-u)^(?:(?:ok|okay|so|hm+|ah|oh|uh)[,. ]+)*(?:and|but|or|why|wait|sorry|actually|still|it|it's|that|that's|what about|how about|then|maybe|i mean|i meant)\b",
        yes ["hmm, but why twice?"], no ["android builds are slow"];
    /// Answers by the number of a question or a finding.
    PicksItem = r"(?i-u)^[[:punct:] ]*[0-9a-d](?:[.):,] | (?:is|seems|sounds|looks|and|please)\b)|\b(?:option|fix|do|for|address) #?[0-9]\b",
        yes ["2. leave it", "let's fix 3", "4 sounds cheap"], no ["404 on the home page"];
    WrapsUp = r"(?i-u)\b(?:commits?|push|pr|amend|squash|lint|ci|tests?|review)\b",
        yes ["commit and push"], no ["add a progress bar"];
    RefersBack = r"(?i-u)\b(?:it|that|those|these|them|again|instead|too|as well|also|still|you (?:just|did|added|suggested|said))\b",
        yes ["make it blue"], no ["make the button blue"];
    /// The work so far did not help.
    Complaint = r"(?i-u)\b(?:still (?:(?:is|are|does|do|did|can|has|have|won)(?:n't|'t| not)|not|no|the same|same|fail\w*|broken|break\w*|wrong|exists?|there|happen\w*|occur\w*|crash\w*|err\w*|get\w*|got|see\w*|show\w*|ha(?:ve|s|ving) (?:the|an?|this) \w*(?:issue|problem|error))|(?:did|does|do)(?: not|n'?t) (?:seem to )?(?:work|help|fix)|not (?:working|fixed)|same (?:error|issue|problem)|nothing (?:changed|happens)|(?:is|'s|looks|got) (?:even )?worse|(?:issue|problem|error|bug) (?:persists|remains))\b",
        yes ["the problem still exists", "that didn't work", "same error as before"], no ["do we still need the cache?", "it works now"];
    Drops = r"(?i-u)^(?:(?:ok|okay|no|actually|please|just|let's)[,. ]+)*(?:never ?mind|forget (?:it|that|about)|scrap (?:it|that|this)|abandon|cancel that|drop (?:it|this)\b|(?:revert|undo|discard) (?:it all|everything|all))",
        yes ["never mind", "ok, revert everything"], no ["drop the old column"];
    Courtesy = r"(?i-u)^(?:(?:ok|okay|so|hi|hey|now|great|thanks|please|new task|next|also|and|good|nice|cool|yes|yeah|lets|can you|could you|can we|could we|let's|i'd like (?:you )?to|i want (?:you )?to|i would like to)[,:.! ]+)+",
        yes ["Ok, can you add a cart"], no ["Sort the list"];

    // What a request asks of the work.

    /// The sentence that asks, after those that give the background.
    Asks = r"(?i-u)^(?:(?:so|now|and|also|then|ok)[, ]+)*(?:please|can (?:you|we)|could (?:you|we)|let'?s|(?:i|we) (?:want|need|would like|should)|i'd like|help|add|fix|make|create|update|remove|check|review|implement|write|improve|investigate|look|find|run|explain|why|how|what)\b",
        yes ["So can you check the icons?"], no ["We recently pushed icons."];
    Criterion = r"(?i-u)^(?:it|the [\w` -]{2,40}|an? [\w` -]{2,40}) (?:should|must)\b|\b(?:make sure|ensure|done when)\b",
        yes ["A retry should charge once.", "Make sure the tests pass."], no ["Maybe we should use a queue."];
    Restriction = r"(?i-u)(?:^|[,;:] |\b(?:but|and|please|just) )(?:don't|do not|never|avoid|no new) [a-z]|\bmust not\b",
        yes ["Don't change the public API."], no ["I don't see the button."];

    // The headings of a plan.

    GoalHeading = r"(?i-u)context|goal|summary|overview|problem", yes ["## Context"], no ["## Steps"];
    DecisionsHeading = r"(?i-u)^#+ (?:key |design )*(?:decisions?|approach|solution)$",
        yes ["## Key design decisions", "## Approach"], no ["## Decisions to make"];

    // The sentences of a closing reply that are worth quoting.

    Cause = r"(?i-u)\b(?:root cause(?: \w+)?(?::| is| was)|the (?:real )?(?:cause|culprit|issue|problem|bug)(?::| (?:is|was) that)|the (?:cause|culprit|issue|problem|bug) was|(?:is|was) caused by|(?:failed|happened) because)",
        yes ["Root cause: the lock is taken twice.", "The problem was a stale cache."], no ["The issue is closed.", "I noted the root cause in the log."];
    Choice = r"(?i-u)\b(?:(?:i|we) (?:decided (?:to|on)|chose|went with|opted (?:for|to)|settled on|kept|left|used [ -~]+ (?:instead of|rather than))|deliberately|intentionally|on purpose)\b",
        yes ["I went with a queue because order matters.", "I left the old flag in place."], no ["You could go with a queue."];
    Rejection = r"(?i-u)\b(?:i (?:ruled out|backed out|reverted|abandoned)|(?:was|is) a (?:red herring|dead end)|(?:won't|wouldn't|didn't) work because)\b",
        yes ["Locking the row won't work because the call outlives it."], no ["It didn't work before."];
    Precedent = r"(?i-u)\b(?:(?:same|existing) (?:pattern|approach) (?:as|in|from|used)|mirror(?:s|ing) (?:the existing|`)|modell?ed on)",
        yes ["It follows the same pattern as `refund`."], no ["The mirror is down."];
    Limit = r"(?i-u)\b(?:does ?n[o']t (?:support|allow|accept|expose)|only (?:supports|accepts)|has no built-in)\b",
        yes ["SQLite doesn't support dropping a constraint."], no ["It now supports tabs."];
    /// A guess, an offer or a condition.
    Hedge = r"(?i-u)\b(?:might|may|maybe|perhaps|probably|likely|possibly|seems?|could|would|if|not sure|i think|i suspect|let me|let's|whether|want me to)\b",
        yes ["The cause is probably the cache."], no ["The cause is the cache."];
    /// It cannot be read without the sentence before it.
    Dangling = r"(?i-u)^(?:it|its|it's|this|that|that's|these|those|they|both|here|or)\b|\b(?:above|below|left (?:it|that|those|them|this|these)|kept (?:it|that|those|them|this|these))\b",
        yes ["That's why it failed.", "I left those alone."], no ["The lock is taken twice."];
    /// Words that open a reply and say nothing of the work.
    Preamble = r"(?i)^(?:(?:ah|oh|ok|okay|right|good|great|perfect|excellent|done|all done|got it|good (?:catch|point|call|question)|you're (?:absolutely )?right|here(?:'s| is) (?:a |the )?(?:quick |brief )?summary[a-z' ]*|here's what (?:was|i) [a-z]+|summary)(?:[,.!:]+| [-—–]+|—|$) *)+",
        yes ["Done. The cart is in.", "Perfect! It builds."], no ["Good names matter."];
    /// A sentence that only reports green checks, or announces a summary.
    Filler = r"(?i-u)^(?:(?:(?:all|the|both|everything|is|are|and|now|[0-9]+|tests?|lint(?:er|ing)?|typecheck|build|checks?|changes|pass(?:es|ing)?|clean|green|good|looks|done|complete|implemented|implementation)\b[ ,.!]*)+|(?:here(?:'s| is| are)|summary|changes made|let me (?:summarize|provide))[a-z' ]*[:.]?)$",
        yes ["All 12 tests pass and lint is clean.", "Here's what I changed:"], no ["All tests pass but one."];
    /// The agent takes back what it said or did before.
    Retraction = r"(?i-u)\b(?:i was (?:wrong|mistaken)|i (?:misread|misdiagnosed|misunderstood)|my (?:earlier|previous|first|last|initial) \w+ (?:was|is) (?:wrong|incorrect|incomplete)|(?:wasn't|was not|isn't|is not) the (?:real |actual |root )?(?:cause|problem|issue)|the (?:real|actual) (?:root )?(?:cause|problem|issue)|let me revert|reverting (?:that|my))\b",
        yes ["I was wrong about the cache.", "The real cause is the clock."], no ["The cause is the clock."];

    // How a closing reply leaves the work.

    Unfinished = r"(?i-u)\b(?:(?:is|are|tests?) still (?:failing|broken|fails?)|not (?:yet )?(?:finished|implemented yet|done yet)|(?:i was|i'm|i am) (?:unable|not able) to|i (?:couldn't|could not|haven't been able to) (?:fix|finish|get|complete)|remaining work|left to do)",
        yes ["Two tests are still failing."], no ["Nothing is failing."];
    /// Explains a failing check away.
    Excuse = r"(?i-u)\b(?:pass|passes|passing|green|pre-?existing|unrelated|expected|flaky)\b",
        yes ["That failure is pre-existing."], no ["I changed the parser."];
    NeedsAnswer = r"(?i-u)\b(?:which|what|where|how (?:should|would|do)|(?:could|can) you|do you (?:mean|prefer)|did you mean|or (?:should|would|do))\b",
        yes ["Which database should this use?"], no ["Want me to commit?"];
    Offer = r"(?i-u)^(?:(?:do you )?want me to|would you like|shall i|should i|ready to|ok to)\b",
        yes ["Want me to commit?"], no ["Which one do you want?"];
    /// Asks leave to do the job itself.
    AsksLeave = r"(?i-u)\b(?:apply|implement|proceed|go ahead|make (?:the|these|this|those|that) (?:change|edit|fix)|start)",
        yes ["Want me to apply these changes?"], no ["Want me to commit?"];
    /// The last words of a recording that ends at a commit.
    AboutToDeliver = r"(?i-u)\b(?:commit|push)(?:ting|ing)?\b[ -~]{0,40}$", yes ["All clean. Commit and push:"], no ["Now the tests:"];
    /// A commit that comes along with the job.
    SideWork = r"(?i-u)^merge |^(?:test|tests|docs|chore|style|ci)\b[ -9;-~]{0,24}:|\b(?:tests?|changelog|lint|readme|docs)\b",
        yes ["test: cover the cart", "Update the changelog"], no ["fix: round the total"];
    /// Speaks of what is yet to be done.
    Pending = r"(?i-u)\b(?:not (?:yet |been )?(?:committed|pushed|staged)|uncommitted|unstaged|haven't|before i|next step|still (?:need|fail)\w*|i'll|i will|waiting|draft|ready|confirm|proceed|should (?:now|go))\b",
        yes ["Nothing is pushed, and it is not committed."], no ["The cart is committed."];
    AsksWhatNext = r"(?i-u)\b(?:anything else|what(?:'s| is)? next|what(?:'s)? [a-z ]*(?:you'd like|would you like|do you want)(?: me)? to (?:do|work|tackle)|what do you think|how can i help|what can i help)",
        yes ["What would you like to do next?"], no ["What is the port?"];

    // Rules in the user's own words. Those that start with `^` are tried on each clause.

    /// Words before an order.
    LeadIn = r"(?i-u)^(?:(?:to be clear|no|nope|ok|okay|also|and|but|so|hey|stop|wait|again|btw)[,.!:; -]+)+",
        yes ["no, use pnpm"], no ["nothing works"];
    Obliges = r"(?i-u)^(?:(?:no|and|but|also|so|please|pls|just|(?:you|we) (?:should|must)|we|make sure (?:you|to)|remember to)[, ]+)+",
        yes ["you should always lint"], no ["it should always lint"];
    StandingOrder = r"(?i-u)^(?:never(?: ever)?|always|don'?t ever|do not ever) (?:[a-z]+-)?(?:use|run|commit|push|add|put|write|edit|touch|modify|create|delete|remove|amend|rebase|merge|force|squash|skip|mock|call|import|install|include|mention|ask|check|keep|prefer|log|print|hardcode|disable|change|make|update|format|test|deploy|start|open|sign|name|wrap|return|do|leave|store|pass|read|wait|follow|verify|show|avoid|treat|send|share|expose)\b",
        yes ["never force-push", "always wait for my review"], no ["never noticed that", "never mind"];
    Forbids = r"(?i-u)^(?:(?:don'?t|do not) (?:use|run|commit|push|amend|rebase|force|squash|skip|mock|install|hardcode|edit|add)|stop (?:using|running|adding|committing|pushing))\b",
        yes ["don't use mocks"], no ["don't worry"];
    Replaces = r"(?i-u)^(?:use|run) [ -~]{2,40}(?:,? not|,? never|instead of|rather than| instead\b)",
        yes ["use ripgrep not grep"], no ["use the new port"];
    Custom = r"(?i-u)(?:^|[,;:] *)we (?:use|don't use|do not use|only use) [[:graph:]]",
        yes ["We use uv, not pip"], no ["can we use uv"];
    FromNowOn = r"(?i-u)\b(?:from now on|going forward|in (?:the )?future,|as a rule|every time you|whenever you|i (?:already )?told you)\b|^remember(?: that| to| also|:|,)|\b(?:use|using|prefer|avoid) [ -~]+ whe[rn]ever (?:we can|you can|possible)|^(?:the |our |all )?(?:commit|pr|branch)(?: (?:and|or) \w+)? (?:messages|titles|names|descriptions) (?:should|must)\b",
        yes ["From now on, sign commits", "Commit messages should be short"], no ["I remember that bug"];
    ByDesign = r"(?i-u)^(?:no, )?we (?:(?:deliberately|intentionally) [a-z]+ |[ -~]{8,80} (?:on purpose|by design)\b)|\b(?:our|the) (?:convention|policy|rule) (?:here )?is\b",
        yes ["no, we dropped the XML export on purpose"], no ["was that on purpose"];
    /// Makes a plain order more than this once.
    Emphasis = r"(?i-u)^(?:no|nope|stop|wrong|again)\b|\b(?:(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|team)|here|ever|anywhere|everywhere|by hand|directly|unless|without asking)\b",
        yes ["don't use mocks here"], no ["don't add a test"];
    /// Ties an order to the moment, or to something that only the conversation names.
    JustThisOnce = r"(?i-u)\b(?:for now|yet|this time|right now|today|for the moment|anything|exactly|any tools?|(?:these|those) (?:are|were)|(?:this|that) (?:one|file|test|function|pr|change|commit|task|case|step|branch)|(?:use|run|commit|push|add|edit|do|amend|skip|keep|leave) (?:it|that|this|them|those|these))\b|^(?:i want to|i'd like to|let's) (?:add|build|create|set up)\b|^(?:run|use) (?:is|was|has)\b",
        yes ["don't commit yet", "never use that"], no ["never use npm"];
    /// The sentence after a rule that belongs to it.
    Sequel = r"(?i-u)^(?:instead|(?:always |we |just )?(?:use|run) |it (?:breaks|will|would|is|causes))",
        yes ["Use pnpm."], no ["Now fix the cart."];

    // Phrases that announce a fact or an episode outright. The group `subject` is what a fact is about.

    StockEndpoint = r"(?i-u)(?<subject>(?:[a-z0-9-]+ ){0,2})(?:endpoint|base url) is (?:now |at |located at )*:? ?`?(?:https?://|wss?://|/|localhost|[a-z0-9-]+\.[a-z])",
        yes ["The API endpoint is https://api.example.com"], no ["The endpoint is slow"];
    StockVersion = r"(?i-u)(?<subject>(?:[a-z0-9.+-]+ ){0,2})version is (?:now )?`?v?[0-9]+(?:[ .,;`)]|$)",
        yes ["The Node version is 22.3"], no ["This version is faster"];
    StockPreference = r"(?i-u)(?:^|\b(?:i|we) (?:always |really |generally |strongly )?)prefer [ -~]{1,60} (?:over|to|rather than|instead of) [[:graph:]]",
        yes ["I prefer tabs over spaces"], no ["Users prefer cards over lists"];
    StockDecision = r"(?i-u)\bdecided to (?:use|go with|switch to|adopt|keep|standardi[sz]e on) [[:graph:]]+(?:[ -~]{0,30}? (?:for|as) (?<subject>(?:the |our )?[a-z-]+))?",
        yes ["We decided to use Postgres for billing"], no ["I decided to look"];
    StockConstraint = r"(?i-u)\b(?:must not|mustn't|must never|are not allowed to) (?:use|call|import|depend|log|store|commit|run|edit|change|modify)\b",
        yes ["You must not use unsafe"], no ["It must not be the cache"];
    StockWorkaround = r"(?i-u)\b(?:found|used|there's|there is) a workaround\b[ -~]{12}|(?:^|[,;:] |\b(?:so|but|and) )(?:(?:a|the|my|our) (?:\w+ )?)?workaround (?:is|was) [ -~]{12}|(?:^|\b(?:a|the|my|our) )workaround: [ -~]{12}",
        yes ["I found a workaround: clear the cache"], no ["Remove the workaround"];
    StockLesson = r"(?i-u)(?:^|\b(?:the|a|key|main|one|my|our) )lesson(?: here| learned)?(?: is| was|:)[ -~]{12}|\b(?:i|we) learned that [ -~]{12}",
        yes ["The lesson is that migrations need a timeout"], no ["Add a lesson page"];
    StockMistake = r"(?i-u)\b(?:the|my|our) mistake was [ -~]{12}|\b(?:i|we) made (?:a|the) mistake(?: of| by|:)[ -~]{12}",
        yes ["The mistake was caching per user"], no ["My mistake, sorry"];
    StockRecommendation = r"(?i-u)\b(?:i|we) (?:strongly )?recommend (?:always|never|using|running|avoiding) [ -~]{8}",
        yes ["I recommend running the linter first"], no ["I recommend option 2"];
    StockSuccess = r"(?i-u)\bwhat worked(?: in the end| best)? was [ -~]{12}|[ -~]{20} worked well (?:for|because) ",
        yes ["What worked was pinning the driver"], no ["That worked"];
    /// Versions are reported while they are being raised, and line numbers are soon wrong.
    Fleeting = r"(?i-u)\b(?:current|latest|next|new) version\b|\blines? [0-9]|\b(?:currently|for now|yet)\b",
        yes ["The latest version is 3"], no ["The Node version is 22"];
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_cue_matches_its_samples_and_not_the_others() {
        for (cue, yes, no) in super::SAMPLES {
            yes.iter().for_each(|sample| assert!(cue.matches(sample), "{cue:?} misses {sample:?}"));
            no.iter().for_each(|sample| assert!(!cue.matches(sample), "{cue:?} matches {sample:?}"));
        }
    }
}
