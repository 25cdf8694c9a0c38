//! Which code answers which request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use backstory_hooks::Home;
use backstory_schemas::moment::{Answer, Stage};
use backstory_schemas::protocol::{Call, Request};
use backstory_schemas::status::{ExportPage, Problem};
use serde_json::value::{RawValue, to_raw_value};

use super::{Service, health, llm, maps};

/// Ties the reply's type to the call's.
fn reply<C: Call>(call: C, work: impl FnOnce(C) -> Result<C::Reply>) -> Result<Box<RawValue>> {
    Ok(to_raw_value(&work(call)?)?)
}

pub fn answer(service: &Arc<Service>, request: Request) -> Result<Box<RawValue>> {
    service.reload_settings();
    if !matches!(request, Request::Ping(_) | Request::Status(_)) {
        service.health.note_activity();
    }
    if !matches!(request, Request::Ping(_) | Request::Ask(_) | Request::Index(_)) {
        service.wait_for_first_round();
    }
    let attempt = |request| {
        let crashed = |_| Err(anyhow!("the service hit a bug: see {}", service.home.log_file().display()));
        catch_unwind(AssertUnwindSafe(|| route(service, request))).unwrap_or_else(crashed)
    };
    let only_reads = matches!(
        request,
        Request::Search(_)
            | Request::Show(_)
            | Request::Tasks(_)
            | Request::Why(_)
            | Request::Usage(_)
            | Request::Status(_)
            | Request::Rehearse(_)
            | Request::Tools(_)
    );
    let again = only_reads.then(|| request.clone());
    attempt(request).or_else(|error| {
        // An error with no cause beneath it is a refusal of ours. Any other may be a damaged projection.
        let may_be_damage = error.downcast_ref::<String>().is_none() && error.downcast_ref::<&str>().is_none()
            || error.to_string().contains("hit a bug");
        match again {
            Some(request) if may_be_damage && service.heal()? => attempt(request),
            _ => Err(error),
        }
    })
}

fn route(service: &Arc<Service>, request: Request) -> Result<Box<RawValue>> {
    let memory = &service.memory;
    match request {
        Request::Ping(call) => reply(call, |_| Ok(std::process::id())),
        Request::Stop(call) => reply(call, |_| Ok(())),
        Request::Status(call) => reply(call, |_| service.status()),
        Request::Index(call) => reply(call, |index| service.index(&index).and_then(|()| service.status())),
        Request::Rebuild(call) => {
            reply(call, |rebuild| service.rebuild(rebuild.projection.as_deref()).and_then(|()| service.status()))
        }
        Request::Forget(call) => reply(call, |forget| service.forget(&forget)),
        Request::Export(call) => reply(call, |export| {
            if export.from.is_none() {
                service.record_moments();
            }
            let snapshot = memory.log.snapshot();
            let (generation, offset) = export.from.unwrap_or_else(|| (snapshot.generation().into(), 0));
            anyhow::ensure!(
                generation == snapshot.generation(),
                "something was forgotten during the export: run it again"
            );
            let (lines, next) = snapshot.export(offset)?;
            Ok(ExportPage { lines, next: next.map(|next| (generation, next)) })
        }),
        Request::Import(call) => reply(call, |import| service.import(&import.file)),
        Request::Send(call) => reply(call, |send| {
            let settings = memory.settings();
            anyhow::ensure!(
                settings.config.is_enabled(&send.agent),
                "the agent {} is turned off in config.toml",
                send.agent
            );
            let mut runs = backstory_ingest::sources::sent::runs(&settings.policy, send)?;
            let events = runs.split_off(runs.len() - 1);
            memory.log.append(&settings.policy, runs, &[])?;
            service.append(events).inspect(|_| service.moments.bell.ring())
        }),
        Request::Summarize(call) => reply(call, |summarize| llm::summarize_history(service, &summarize)),
        Request::Search(call) => reply(call, |search| {
            memory.check_filters(search.agent.as_deref(), search.since, search.until)?;
            memory.search(&search).inspect(|_| service.tend_graph())
        }),
        Request::Show(call) => reply(call, |show| service.settle_moments().and_then(|()| memory.show(&show))),
        Request::Projects(call) => reply(call, |_| Ok(memory.projects())),
        Request::MergeProjects(call) => reply(call, |merge| service.merge_projects(&merge)),
        Request::Tasks(call) => reply(call, |filter| {
            memory.check_filters(filter.agent.as_deref(), filter.since, filter.until)?;
            memory.tasks(&filter)
        }),
        Request::Why(call) => reply(call, |why| memory.why(&why)),
        Request::Usage(call) => reply(call, |query| {
            memory.check_filters(query.agent.as_deref(), query.since, query.until)?;
            memory.usage(&query)
        }),
        Request::Ask(call) => reply(call, |ask| service.ask(ask)),
        Request::Rehearse(call) => reply(call, |rehearse| {
            // An agent's settings can be tried before its first session.
            let mut agents = rehearse.moments.iter().map(|moment| &moment.agent);
            let configured = &memory.settings().config.agents;
            agents.try_for_each(
                |agent| if configured.contains_key(agent) { Ok(()) } else { memory.check_agent(agent) },
            )?;
            memory.rehearse(&rehearse.moments)
        }),
        Request::Injections(call) => reply(call, |injections| {
            service.settle_moments()?;
            match injections.session {
                Some(id) => memory
                    .projections
                    .offers
                    .of_session(&memory.session_named(&id)?.map_or(id, |session| session.id.clone())),
                None => memory.projections.offers.all(),
            }
        }),
        Request::Backtest(call) => reply(call, |backtest| memory.backtest(&backtest)),
        Request::Learnings(call) => reply(call, |filter| memory.learnings(&filter)),
        Request::Remember(call) => reply(call, |remember| service.remember(remember)),
        Request::Curate(call) => reply(call, |curate| service.curate(curate)),
        Request::Analyze(call) => reply(call, |analyze| service.analyze(&analyze)),
        Request::Tools(call) => reply(call, |list| service.settle_moments().and_then(|()| memory.tools(&list))),
        Request::ChangeTools(call) => reply(call, |change| service.change_tools(change)),
        Request::Map(call) => reply(call, |query| maps::answer(service, query)),
        Request::Team(call) => reply(call, |request| crate::team::answer(service, request)),
    }
}

/// Without its stores the service can only say why: to a command as an error, and to a new session once.
pub fn answer_when_broken(home: &Home, request: Request, error: Error) -> Result<Box<RawValue>> {
    match request {
        Request::Ask(call) if matches!(call.moment.stage, Stage::SessionStart { .. }) => reply(call, |_| {
            let problem = Problem::new(format!("{error:#}"), "run `backstory doctor`").stopping_capture();
            Ok(Answer { notice: health::tell_once(home, &[problem]), ..Answer::default() })
        }),
        _ => Err(error),
    }
}
