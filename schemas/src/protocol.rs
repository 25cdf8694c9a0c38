//! The socket protocol: one [`Envelope`] as a line of JSON, answered by one [`Response`].

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::{codemap, data, history, learning, moment, recap, review, search, status, task, team, tool, trap, usage};

pub const PROTOCOL: u32 = 2;

/// The largest request that the service reads.
pub const MAX_REQUEST_BYTES: u64 = 64 << 20;

/// While it works on a request the service writes a space this often, so that a client can tell slow from frozen.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// A request, and the type of its reply.
pub trait Call: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! calls {
    ($($name:ident($request:ty) -> $reply:ty,)*) => {
        data! {
            #[serde(rename_all = "snake_case")]
            pub enum Request { $($name($request)),* }
        }
        $(
            impl Call for $request {
                type Reply = $reply;
            }

            impl From<$request> for Request {
                fn from(request: $request) -> Self {
                    Self::$name(request)
                }
            }
        )*
    };
}

calls! {
    Ping(status::Ping) -> u32,
    Stop(status::Stop) -> (),
    Status(status::GetStatus) -> status::Status,
    Index(status::Index) -> status::Status,
    Rebuild(status::Rebuild) -> status::Status,
    Forget(status::Forget) -> status::Forgotten,
    Export(status::Export) -> status::ExportPage,
    Import(status::Import) -> status::Imported,
    Send(status::Send) -> usize,
    Summarize(status::Summarize) -> status::Summarized,
    Search(search::Search) -> search::Found,
    Recap(recap::RecapQuery) -> recap::Recap,
    Sessions(search::ListSessions) -> Vec<search::SessionSummary>,
    Show(search::Show) -> Option<search::Shown>,
    Projects(search::ListProjects) -> Vec<search::Project>,
    MergeProjects(search::MergeProjects) -> search::Project,
    Tasks(task::TaskFilter) -> Vec<task::Task>,
    FileHistory(history::FileHistoryQuery) -> history::FileHistory,
    Why(task::Why) -> Vec<task::Provenance>,
    Usage(usage::UsageQuery) -> usage::UsageReport,
    Ask(moment::Ask) -> moment::Answer,
    Rehearse(moment::Rehearse) -> Vec<moment::Answer>,
    Injections(moment::Injections) -> Vec<moment::Injection>,
    Backtest(moment::Backtest) -> moment::BacktestReport,
    Learnings(learning::LearningFilter) -> Vec<learning::Learning>,
    Remember(learning::Remember) -> learning::Learning,
    Curate(learning::Curate) -> learning::Learning,
    CurateAll(learning::CurateAll) -> Vec<learning::Learning>,
    Analyze(learning::Analyze) -> learning::Analysis,
    Traps(trap::ListTraps) -> Vec<trap::Trap>,
    ReadDigest(review::ReadDigest) -> review::DigestPage,
    MarkReviewed(review::MarkReviewed) -> review::Reviewed,
    OfferReview(review::OfferReview) -> usize,
    Propose(review::Propose) -> review::Proposed,
    Proposals(review::ListProposals) -> Vec<review::Proposal>,
    Rules(review::ListRules) -> Vec<learning::Learning>,
    ReviewByLlm(review::ReviewByLlm) -> review::LlmReview,
    ReadTask(review::ReadTask) -> String,
    WriteUp(review::WriteUp) -> task::Task,
    Tools(tool::ListTools) -> Vec<tool::ToolReport>,
    ChangeTools(tool::ChangeTools) -> Vec<tool::ToolReport>,
    Map(codemap::MapQuery) -> codemap::MapAnswer,
    Team(team::TeamRequest) -> team::TeamReply,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Envelope<R> {
    pub protocol: u32,
    /// When the caller's `backstory` was installed. A service from an earlier install makes way.
    pub build: i64,
    pub request: R,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response<T> {
    Ok(T),
    Error(Failure),
    /// The service is stopping and did nothing. Start another and ask again.
    Leaving,
}
