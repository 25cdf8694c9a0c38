//! Recall: answering the five moments from what is kept in memory for the projects and sessions in use.

mod backtest;
mod cache;
mod files;
pub(crate) mod hint;
pub(crate) mod learning_index;
mod policy;
mod state;
mod task_index;
mod thinking;
mod world;

use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::repository;
use backstory_ingest::sources::habits::habits;
use backstory_projector::sessions::Project;
use backstory_schemas::Time;
use backstory_schemas::moment::{Answer, Injection, Injections, Moment, Stage};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use self::cache::ProjectCache;
use self::policy::{Policy, Situation};
use self::state::State;
use self::world::Tree;
use crate::triggers::call_of;
use crate::{Memory, guards};

/// A conversation that has been quiet this long is let go. If it goes on, what was said in it is read from the log.
const LIVE_FOR: i64 = Time::HOUR;
const MAX_LIVE: usize = 512;

/// A session, or one of its subagents, that has asked lately.
struct Live {
    /// Its last moment, for where it works.
    moment: Moment,
    asked: Time,
    /// Its last frame when its thinking was last listened to.
    listened_frame: Option<u64>,
    state: State,
}

/// A session and a subagent of it.
type Thread = (String, Option<String>);

#[derive(Default)]
pub(crate) struct Recall {
    /// By the project's root.
    caches: Mutex<FxHashMap<String, Arc<ProjectCache>>>,
    live: Mutex<FxHashMap<Thread, Arc<Mutex<Live>>>>,
}

impl Memory {
    /// An answer that is ready only after `deadline` counts as not given, and is none.
    pub fn answer(&self, moment: &Moment, deadline: Time) -> Result<Option<Answer>> {
        let key = (moment.session.clone(), moment.subagent.clone());
        if moment.stage == Stage::SessionEnd {
            self.recall.live.lock().retain(|(session, _), _| *session != moment.session);
            return Ok(Some(Answer::default()));
        }
        let known = self.recall.live.lock().get(&key).cloned();
        let live = match known {
            Some(live) => live,
            None => {
                let state = State::restore(
                    &self.projections.injections.of_session(&moment.session)?,
                    moment.subagent.as_deref(),
                );
                let live = Live {
                    moment: Moment { stage: Stage::SessionEnd, ..moment.clone() },
                    asked: Time::now(),
                    listened_frame: None,
                    state,
                };
                let mut all = self.recall.live.lock();
                if all.len() >= MAX_LIVE {
                    let oldest = all
                        .iter()
                        .min_by_key(|(_, live)| live.try_lock().map_or(Time(i64::MAX), |live| live.asked))
                        .map(|(key, _)| key.clone());
                    oldest.map(|key| all.remove(&key));
                }
                all.entry(key).or_insert_with(|| Arc::new(live.into())).clone()
            }
        };
        let mut live = live.lock();
        live.asked = Time::now();
        live.moment.cwd.clone_from(&moment.cwd);
        live.moment.planning = moment.planning;
        // The context begins anew whether or not the answer arrives.
        if moment.stage == (Stage::SessionStart { resumed: false }) {
            live.state.begin_context(Time::now());
        }
        let mut state = live.state.clone();
        let answer = self.respond(moment, &mut state, deadline)?;
        Ok((Time::now() < deadline).then(|| {
            live.state = state;
            answer
        }))
    }

    /// What a new session would be told at these moments.
    pub fn rehearse(&self, moments: &[Moment]) -> Result<Vec<Answer>> {
        // An agent's settings can be tried before its first session.
        let is_configured = |agent: &&String| self.settings().config.agents.contains_key(*agent);
        let mut agents = moments.iter().map(|moment| &moment.agent).filter(|agent| !is_configured(agent));
        agents.try_for_each(|agent| self.check_agent(agent))?;
        let mut state = State::default();
        moments.iter().map(|moment| self.respond(moment, &mut state, Time::now().plus(Time::MINUTE))).collect()
    }

    /// What hooks have said, to one session or to all.
    pub fn injections(&self, Injections { session }: &Injections) -> Result<Vec<Injection>> {
        let Some(name) = session else { return self.projections.injections.all() };
        let session = self.session_named(name)?;
        self.projections.injections.of_session(session.as_ref().map_or(name, |session| &session.id))
    }

    fn respond(&self, moment: &Moment, state: &mut State, deadline: Time) -> Result<Answer> {
        let settings = self.settings();
        if !settings.config.is_enabled(&moment.agent) || !moment.cwd.starts_with('/') {
            return Ok(Answer::default());
        }
        let (tree, call) = (self.tree_of(moment), call_of(moment));
        let index = self.cache_of(&tree.project).learnings.get(self, &tree.project)?;
        // Guards come before anything that may have to be loaded.
        if let Stage::BeforeTool { .. } = moment.stage
            && let Some(denial) =
                guards::denial(&index.learnings, &index.triggers, &call, |path| tree.project.relative(path))
        {
            state.tool_calls += 1;
            return Ok(denial);
        }
        let (habits, tools) =
            (habits(&moment.agent), settings.config.agents.get(&moment.agent).map(|agent| &agent.tools));
        let heeded = tools
            .is_none_or(|tools| tools.is_empty() || tools.iter().any(|tool| tool.eq_ignore_ascii_case(&call.name)));
        if let Stage::Prompt { prompt } = &moment.stage
            && let Some(answer) = self.acknowledge_reply(&tree.project, prompt)?
        {
            return Ok(answer);
        }
        self.with_policy(moment, &tree, |policy| {
            let situation = match &moment.stage {
                Stage::SessionStart { resumed } => Situation::Start { resumed: *resumed },
                Stage::Prompt { .. } if !habits.hears_at_prompt => return Answer::default(),
                Stage::Prompt { prompt } => {
                    let heeded = settings.rules.heeds(&moment.agent, prompt);
                    let cosines = if heeded { self.cosines_by(deadline, prompt, &index) } else { Vec::new() };
                    Situation::Prompt { text: prompt, heeded, cosines }
                }
                Stage::BeforeTool { thinking, .. } => {
                    match thinking.as_deref().filter(|thinking| !thinking.is_empty()) {
                        Some(thinking) => policy.hear(state, thinking, &Vec::new()),
                        None => self.hear_words(moment, policy, state),
                    }
                    Situation::Before { call: &call, heeded: heeded && habits.hears_before_tool }
                }
                Stage::AfterTool { output, failed, .. } => {
                    self.hear_words(moment, policy, state);
                    Situation::After { call: &call, heeded, output, failed: *failed }
                }
                Stage::SessionEnd => return Answer::default(),
            };
            policy.answer(state, situation)
        })
    }

    fn tree_of<'a>(&'a self, moment: &'a Moment) -> Tree<'a> {
        let (mut project, mut path): (Arc<Project>, _) = self.project_at(&moment.cwd);
        // Outside git, a session that has gone into a subfolder is still in the project that it began in.
        if let Some(own) =
            self.projections.sessions.projects().of_owner(&moment.session).filter(|own| {
                project.identity.is_none() && own.relative(&moment.cwd).is_some() && project.root != own.root
            })
        {
            (project, path) = (own.clone(), own.root.clone());
        }
        Tree { memory: self, moment, project, path }
    }

    fn with_policy<T>(&self, moment: &Moment, tree: &Tree, work: impl FnOnce(&Policy) -> T) -> Result<T> {
        let (settings, cache) = (self.settings(), self.cache_of(&tree.project));
        let recorded = || self.projections.sessions.get(&moment.session).map(|session| session.branch.clone());
        Ok(work(&Policy {
            settings: settings.config.recall_for(&moment.agent),
            tool_settings: &settings.config.tools,
            tasks: &*cache.tasks.get(self, &tree.project)?,
            learnings: &*cache.learnings.get(self, &tree.project)?,
            traps: &*cache.traps.get(self, &tree.project)?,
            toolbox: &*cache.toolbox.get(self, &tree.project)?,
            runs_cli: habits(&moment.agent).runs_cli,
            world: tree,
            session: &moment.session,
            is_subagent: moment.subagent.is_some(),
            branch: &repository::branch(tree.path.as_ref()).or_else(recorded).unwrap_or_default(),
            planning: moment.planning,
            now: Time::now(),
            horizon: Time(i64::MAX),
        }))
    }

    /// Lets go of what can be read again. Guards stay loaded for the sessions that may yet go on.
    pub fn release(&self) {
        let mut live = self.recall.live.lock();
        live.retain(|_, live| live.try_lock().is_none_or(|live| Time::now().since(live.asked) < LIVE_FOR));
        let mut caches = self.recall.caches.lock();
        caches.retain(|_, _| !live.is_empty());
        caches.values().for_each(|cache| cache.release());
    }
}
