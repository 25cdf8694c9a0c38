//! Which code answers which request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use backstory_hooks::Home;
use backstory_query::Memory;
use backstory_schemas::failure::{Failure, FailureKind};
use backstory_schemas::moment::{Answer, Stage};
use backstory_schemas::protocol::{Call, Request};
use backstory_schemas::status::{Problem, Status};
use serde_json::value::{RawValue, to_raw_value};

use super::{Service, archive, curation, health, llm, moments, recording, review, status};

/// A question that finds the service just started waits this long for it to catch up, and is then answered anyway.
const FIRST_ROUND: Duration = Duration::from_secs(3);

type Reply = Result<Box<RawValue>>;

pub fn answer(service: &Service, request: Request) -> Reply {
    service.writer.reload_settings();
    if !matches!(request, Request::Ping(_) | Request::Status(_)) {
        service.writer.health.note_activity();
    }
    if !matches!(request, Request::Ping(_) | Request::Ask(_) | Request::Index(_)) {
        service.projecting.progress.wait_until(Some(service.started + FIRST_ROUND), |progress| progress.state.is_whole);
    }
    guarded(service, || route(service, request))
}

fn route(service: &Service, request: Request) -> Reply {
    let writer = &service.writer;
    let then_status = |()| read(service, |memory| status_of(service, memory));
    match request {
        Request::Ping(call) => act(call, |_| Ok(std::process::id())),
        Request::Stop(call) => act(call, |_| Ok(())),
        Request::Ask(call) => act(call, |ask| moments::ask(service, ask)),

        Request::Status(call) => ask(service, &call, |memory, _| status_of(service, memory)),
        Request::Search(call) => {
            // A search may show that the graph of vectors is wanted.
            ask(service, &call, Memory::search).inspect(|_| service.embedding.wake())
        }
        Request::Show(call) => ask_after_hooks(service, &call, Memory::show),
        Request::Recap(call) => ask(service, &call, Memory::recap),
        Request::Sessions(call) => ask(service, &call, Memory::sessions),
        Request::Projects(call) => ask(service, &call, |memory, _| Ok(memory.projects())),
        Request::Tasks(call) => ask(service, &call, Memory::tasks),
        Request::FileHistory(call) => ask(service, &call, Memory::file_history),
        Request::Why(call) => ask(service, &call, Memory::why),
        Request::Usage(call) => ask(service, &call, Memory::usage),
        Request::Rehearse(call) => ask(service, &call, |memory, rehearse| memory.rehearse(&rehearse.moments)),
        Request::Injections(call) => ask_after_hooks(service, &call, Memory::injections),
        Request::Backtest(call) => ask(service, &call, Memory::backtest),
        Request::Learnings(call) => ask(service, &call, Memory::learnings),
        Request::Traps(call) => ask_after_hooks(service, &call, Memory::traps),
        Request::ReadDigest(call) => read_latest(service).and_then(|()| ask(service, &call, Memory::read_digest)),
        Request::Proposals(call) => ask(service, &call, Memory::proposals),
        Request::Rules(call) => ask(service, &call, Memory::approved_rules),
        Request::ReadTask(call) => ask(service, &call, llm::read_task),
        Request::Tools(call) => ask_after_hooks(service, &call, Memory::tools),
        Request::Map(call) => ask(service, &call, |memory, query| service.maps.answer(memory, query.clone())),

        Request::Index(call) => act(call, |index| archive::index(service, index).and_then(then_status)),
        Request::Rebuild(call) => {
            act(call, |rebuild| archive::rebuild(service, rebuild.projection).and_then(then_status))
        }
        Request::Forget(call) => act(call, |forget| archive::forget(service, &forget)),
        Request::Export(call) => act(call, |export| archive::export(service, export)),
        Request::Import(call) => act(call, |import| archive::import(service, &import)),
        Request::Send(call) => act(call, |send| archive::send(service, send)),
        Request::Summarize(call) => {
            act(call, |summarize| service.llm.run(move |llm| llm::summarize_history(&llm.0, &summarize)))
        }
        Request::MergeProjects(call) => act(call, |merge| curation::merge_projects(writer, &merge)),
        Request::Remember(call) => act(call, |remember| curation::remember(writer, remember)),
        Request::Curate(call) => act(call, |curate| curation::curate(writer, curate)),
        Request::CurateAll(call) => act(call, |all| curation::curate_all(writer, &all.0)),
        Request::Analyze(call) => act(call, |analyze| curation::analyze(writer, &analyze)),
        Request::Propose(call) => {
            act(call, |propose| read_latest(service).and_then(|()| review::propose(writer, &propose)))
        }
        Request::MarkReviewed(call) => act(call, |mark| review::mark_reviewed(writer, &mark)),
        Request::OfferReview(call) => act(call, |offer| review::offer_now(writer, &offer)),
        Request::ReviewByLlm(call) => {
            act(call, |request| service.llm.run(move |llm| llm::review_history(&llm.0, &request)))
        }
        Request::WriteUp(call) => act(call, |write_up| llm::store_write_up(writer, &write_up)),
        Request::ChangeTools(call) => act(call, |change| curation::change_tools(writer, change)),
        Request::Team(call) => act(call, |request| service.team.answer(service, request)),
    }
}

/// Returns once queries see what transcripts hold now: a review must not miss older prompts, nor the one just typed.
fn read_latest(service: &Service) -> Result<()> {
    service.capture.read_everything()?;
    service.projecting.catch_up()
}

/// A request that may change something, and so is tried once.
fn act<C: Call>(call: C, work: impl FnOnce(C) -> Result<C::Reply>) -> Reply {
    Ok(to_raw_value(&work(call)?)?)
}

/// A question. It has only a `Memory`, so it changes nothing and can be asked twice.
fn ask<C: Call>(service: &Service, call: &C, question: impl Fn(&Memory, &C) -> Result<C::Reply>) -> Reply {
    Ok(to_raw_value(&read(service, |memory| question(memory, call))?)?)
}

/// A question whose answer shows what hooks have been told. During long work it sees that later instead.
fn ask_after_hooks<C: Call>(service: &Service, call: &C, question: impl Fn(&Memory, &C) -> Result<C::Reply>) -> Reply {
    service.recording.flush();
    service.projecting.catch_up_briefly(service.writer.log.snapshot().head, Instant::now() + recording::PATIENCE);
    ask(service, call, question)
}

/// Asks again if the projections were replaced meanwhile, or have had to be.
fn read<T>(service: &Service, question: impl Fn(&Memory) -> Result<T>) -> Result<T> {
    let memory = service.memory();
    let answer = guarded(service, || question(&memory));
    let may_be_damage = |error: &Error| matches!(Failure::of(&**error).kind, FailureKind::Damaged | FailureKind::Bug);
    let is_replaced = || !Arc::ptr_eq(&memory, &service.memory());
    if answer.as_ref().is_err_and(may_be_damage) && !is_replaced() {
        service.projecting.heal()?;
    }
    // Even an answer that came out well may lack what was deleted under it.
    if is_replaced() { question(&service.memory()) } else { answer }
}

fn guarded<T>(service: &Service, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(service.writer.health.bug().into()))
}

fn status_of(service: &Service, memory: &Memory) -> Result<Status> {
    status::status(&service.writer, memory, &service.capture.state(), &service.embedding.state())
}

/// Without its stores the service can only say why: to a command as an error, and to a new session once.
pub fn answer_when_broken(home: &Home, request: Request, error: Error) -> Reply {
    match request {
        Request::Ask(call) if matches!(call.moment.stage, Stage::SessionStart { .. }) => act(call, |_| {
            let problem = Problem::new(format!("{error:#}"), "run `backstory doctor`").stopping_capture();
            Ok(Answer { notice: health::tell_once(home, &[problem]), ..Answer::default() })
        }),
        // The system's own words name no next step.
        _ if error.is::<std::io::Error>() => {
            Err(Failure::new(FailureKind::Unavailable, format!("{error:#}"), "run `backstory doctor`").into())
        }
        _ => Err(error),
    }
}
