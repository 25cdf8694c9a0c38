use std::sync::Arc;

use backstory_projector::words;
use backstory_schemas::Id;
use backstory_schemas::event::Effect;
use backstory_schemas::learning::{LearningKind, Lesson, Source, Standing, Trigger, Voice};
use backstory_schemas::task::TaskStatus;

use super::*;
use crate::tools::suggest::Uses;

const NOW: Time = Time(100 * Time::DAY);

/// A project's memory, and one session in it.
#[derive(Default)]
struct Scene {
    settings: Recall,
    tool_settings: Tools,
    tasks: TaskIndex,
    learnings: LearningIndex,
    traps: TrapHistory,
    toolbox: Toolbox,
    messages: Vec<String>,
    is_subagent: bool,
    planning: bool,
}

impl World for Scene {
    fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        Some(path)
    }

    fn messages(&self) -> Vec<String> {
        self.messages.clone()
    }

    fn is_missing(&self, tool: &Tool) -> bool {
        tool.key == "gone"
    }
}

impl Scene {
    fn policy(&self) -> Policy<'_> {
        let Self { settings, tool_settings, tasks, learnings, toolbox, is_subagent, planning, .. } = self;
        let (session, branch, is_subagent, planning) = ("live", "main", *is_subagent, *planning);
        Policy {
            settings,
            tool_settings,
            tasks,
            learnings,
            toolbox,
            traps: &self.traps,
            runs_cli: true,
            world: self,
            session,
            is_subagent,
            branch,
            planning,
            now: NOW,
            horizon: NOW,
        }
    }

    /// The lines of the answer to a moment, without the marks around them.
    fn say(&self, state: &mut State, situation: Situation) -> Vec<String> {
        let context = self.policy().answer(state, situation).context.unwrap_or_default();
        context.lines().filter(|line| !line.contains("backstory memory]")).map(Into::into).collect()
    }

    fn start(&self, state: &mut State) -> Vec<String> {
        self.say(state, Situation::Start { resumed: false })
    }

    fn prompt(&self, state: &mut State, text: &str) -> Vec<String> {
        state.started = true;
        self.say(state, Situation::Prompt { text, heeded: true, cosines: Vec::new() })
    }

    fn run(&self, state: &mut State, command: &str) -> Vec<String> {
        self.say(state, Situation::Before { call: &call(Effect::Run { command: command.into() }), heeded: true })
    }

    /// The keys of the tools in an answer.
    fn keys(lines: &[String]) -> String {
        let tools = lines.iter().skip_while(|line| !line.contains("own tools")).skip(1);
        tools.filter_map(|line| line.split(' ').nth(1)).collect::<Vec<_>>().join(" ")
    }
}

fn call(effect: Effect) -> ToolCall {
    ToolCall { effects: vec![effect], ..ToolCall::default() }
}

fn rule(text: &str, adjust: impl FnOnce(&mut Lesson)) -> Learning {
    let (id, mut lesson) = (Id::of([text]), Lesson::new(LearningKind::Rule, Voice::User, 1.0, text));
    adjust(&mut lesson);
    let sources = vec![Source { id, time: Time(0), session: None, block: None }];
    Learning {
        id,
        lesson,
        standing: Standing::Active,
        project: None,
        author: None,
        time: Time(0),
        sources,
        superseded_by: None,
    }
}

fn on_command(text: &str, glob: &str) -> Learning {
    rule(text, |lesson| lesson.triggers = vec![Trigger::Command(glob.into())])
}

/// Latest first, each in a session of its own.
fn task_index(tasks: &[(&str, TaskStatus)]) -> TaskIndex {
    let indexed = |(age, (prompt, status)): (usize, &(&str, TaskStatus))| {
        let (title, ended) = (prompt.to_string(), NOW.plus(-Time::HOUR * (age as i64 + 1)));
        let task = Task {
            id: Id::of([prompt]),
            session: age.to_string(),
            branch: "main".into(),
            prompt: title.clone(),
            title,
            files: vec!["src/pay.rs".into()],
            ended,
            status: *status,
            ..Task::default()
        };
        let terms = words::term_set(prompt).into_iter().map(|term| (term, 6)).collect();
        Arc::new(IndexedTask { stored: StoredTask { task, terms, ..StoredTask::default() }, revision: 0 })
    };
    TaskIndex::of(tasks.iter().enumerate().map(indexed).collect())
}

#[test]
fn a_prompt_gets_the_finished_task_that_bears_on_it_or_nothing() {
    let tasks = [
        ("Retry payments when the gateway times out", TaskStatus::Complete),
        ("Resize avatar thumbnails on upload", TaskStatus::Partial),
    ];
    let scene = Scene { tasks: task_index(&tasks), ..Scene::default() };
    for (prompt, speaks) in [
        ("The payment gateway retry gives up too early", true),
        ("Resize avatar thumbnails on upload", false),
        ("Write a sonnet about a gateway in the rain", false),
        ("yes", false),
    ] {
        assert_eq!(!scene.prompt(&mut State::default(), prompt).is_empty(), speaks, "{prompt}");
    }
}

#[test]
fn a_request_that_is_a_routine_recalls_nothing() {
    let prompts =
        ["2", "3", "4", "5"].map(|story| format!("Execute the storyboard checklist workflow for story {story}"));
    let earlier: Vec<_> = prompts[1..].iter().map(|prompt| (prompt.as_str(), TaskStatus::Complete)).collect();
    for (count, speaks) in [(1, true), (3, false)] {
        let scene = Scene { tasks: task_index(&earlier[..count]), ..Scene::default() };
        assert_eq!(!scene.prompt(&mut State::default(), &prompts[0]).is_empty(), speaks, "{count}");
    }
}

#[test]
fn a_subagent_gets_the_rules_alone_and_a_missed_start_goes_out_with_the_first_prompt() {
    let learnings = || {
        LearningIndex::new(vec![
            rule("Keep commits small", |lesson| lesson.golden = true),
            on_command("Builds are slow", "make"),
        ])
    };
    let tasks = || task_index(&[("Half-done migration", TaskStatus::Partial)]);
    let (main, subagent) = (
        Scene { learnings: learnings(), tasks: tasks(), ..Scene::default() },
        Scene { learnings: learnings(), tasks: tasks(), is_subagent: true, ..Scene::default() },
    );
    let opening = main.start(&mut State::default());
    assert!(opening.len() == 4 && opening[0].starts_with("Golden") && opening[3].contains("unfinished"), "{opening:?}");
    assert_eq!(subagent.start(&mut State::default()), opening[..2]);
    let (mut state, hello) =
        (State::default(), || Situation::Prompt { text: "hello", heeded: true, cosines: Vec::new() });
    assert_eq!([main.say(&mut state, hello()), main.say(&mut state, hello())], [opening, vec![]]);
}

#[test]
fn the_most_repeated_rules_that_fit_are_told_at_the_start_and_the_rest_when_they_bear() {
    let approved = |number: usize| {
        let text =
            format!("Rule {number:03} is about as long as the rules that a review finds, which name a command or two.");
        let mut learning = on_command(&text, &format!("job{number}"));
        let source = |session: usize| Source { session: Some(session.to_string()), ..learning.sources[0].clone() };
        learning.sources = (0..=number).map(source).collect();
        learning
    };
    for (count, is_subagent, told) in [(5, false, 5), (40, false, 40), (40, true, 40), (100, false, 47)] {
        let scene = Scene {
            learnings: LearningIndex::new((0..count).map(approved).collect()),
            is_subagent,
            ..Scene::default()
        };
        let mut state = State::default();
        let opening = scene.start(&mut state);
        assert!(
            opening.len() == told + 1 && opening[1].contains(&format!("Rule {:03}", count - 1)),
            "{count}: {}",
            opening.len()
        );
        assert_eq!(scene.run(&mut state, "job0").len(), usize::from(told < count));
    }
}

#[test]
fn only_the_first_request_of_a_conversation_recalls_a_task_and_thinking_recalls_none() {
    let scene = Scene {
        tasks: task_index(&[("Retry payments when the gateway times out", TaskStatus::Complete)]),
        ..Scene::default()
    };
    let related = "The payment gateway retry gives up too early";
    for (earlier, speaks) in [("hi", true), ("Translate the landing page into Welsh", false)] {
        let mut state = State::default();
        scene.prompt(&mut state, earlier);
        scene.policy().hear(&mut state, related, &Vec::new());
        assert!(state.pending.is_empty());
        assert_eq!(!scene.prompt(&mut state, related).is_empty(), speaks, "{earlier}");
    }
}

#[test]
fn nothing_is_repeated_sooner_than_the_settings_allow() {
    for (repeat_distance, expected) in [(0, "x......."), (1, "x...x..."), (5, "x.....x.")] {
        let settings = Recall { repeat_distance, ..Recall::default() };
        let (scene, mut state) = (
            Scene {
                settings,
                learnings: LearningIndex::new(vec![on_command("Builds are slow", "make")]),
                ..Scene::default()
            },
            State::default(),
        );
        assert_eq!(
            (0..8).map(|_| if scene.run(&mut state, "make").is_empty() { '.' } else { 'x' }).collect::<String>(),
            expected
        );
    }
}

#[test]
fn an_answer_and_a_session_have_limits_that_guards_ignore() {
    let guard = rule("Never force-push", |lesson| {
        (lesson.guard, lesson.triggers) = (true, vec![Trigger::Command("git push*--force".into())])
    });
    let learnings = LearningIndex::new(
        (0..20).map(|number| on_command(&format!("Rule {number}"), "make *")).chain([guard]).collect(),
    );
    let (scene, mut state) = (
        Scene { settings: Recall { session_budget: 155, ..Recall::default() }, learnings, ..Scene::default() },
        State::default(),
    );
    assert_eq!([0; 3].map(|_| scene.run(&mut state, "make").len()), [3, 2, 0]);
    let push = call(Effect::Run { command: "git fetch && git push origin main --force".into() });
    assert!(crate::guards::denial(&scene.learnings.learnings, &scene.learnings.triggers, &push, Some).is_some());
}

#[test]
fn golden_rules_and_rules_on_planning_score_more() {
    let score = |golden: bool, planning: bool| {
        let learnings =
            LearningIndex::new(vec![rule("Every rollout plan needs a rollback step", |lesson| lesson.golden = golden)]);
        let (scene, mut state) = (Scene { learnings, planning, ..Scene::default() }, State::default());
        scene.policy().hear(&mut state, "Nothing in common.", &vec![(0, 0.55)]);
        (state.pending[0].item.score * 1000.0).round()
    };
    assert_eq!([score(false, false), score(true, false), score(false, true)], [700.0, 840.0, 805.0]);
}

#[test]
fn a_plan_is_told_the_relevant_rules_that_it_does_not_address() {
    let texts = [
        "Database migrations need a rollback script",
        "Public endpoints need rate limits",
        "Icons come from the sprite sheet",
    ];
    let mut scene =
        Scene { learnings: LearningIndex::new(texts.map(|text| rule(text, |_| ())).into()), ..Scene::default() };
    let review = |scene: &Scene, path: &str| {
        let new = "Add the database migrations.\nOpen the public endpoints, which need rate limits.".into();
        let call = call(Effect::Edit { path: path.into(), old: String::new(), new });
        scene.say(&mut State::default(), Situation::After { call: &call, heeded: true, output: "", failed: false })
    };
    for path in ["plans/orders.md", "docs/ROADMAP.md"] {
        let said = review(&scene, path);
        assert!(said.len() == 2 && said[0].contains("does not address") && said[1].contains("rollback"), "{said:?}");
    }
    assert!(review(&scene, "docs/explanation.md").is_empty());
    scene.settings.planning = false;
    assert!(review(&scene, "plans/orders.md").is_empty());
}

/// Each tool has a key, a keyword, a count of uses and the days since the last.
fn toolbox(tools: &[(&str, &str, usize, i64)]) -> Toolbox {
    let tool = |&(key, keyword, count, days): &(&str, &str, usize, i64)| {
        let (patterns, keywords) = (Vec::from_iter(keyword.strip_prefix('/').map(Into::into)), vec![keyword.into()]);
        let tool = Tool {
            key: key.into(),
            command: format!("./{key}.sh"),
            description: "Does its job".into(),
            keywords,
            patterns,
            ..Tool::default()
        };
        (tool, Uses { count, last: NOW.plus(-days * Time::DAY), ..Uses::default() })
    };
    Toolbox::of(tools.iter().map(tool).collect())
}

#[test]
fn tools_at_the_start_are_scored_against_the_last_three_conversations() {
    let toolbox = || {
        toolbox(&[
            ("exact", "invoices", 0, 0),
            ("partial", "deploy", 0, 0),
            ("recent", "deploy", 1, 6),
            ("busy", "deploy", 11, 8),
            ("old", "kafka", 99, 0),
            ("gone", "invoices", 50, 0),
        ])
    };
    let points = toolbox().for_topics("Invoices for the deployment", NOW);
    assert_eq!(points, [(5, 15), (0, 10), (2, 8), (3, 7), (1, 5)]);
    let history =
        task_index(&["Invoices", "for the", "deployment", "kafka"].map(|prompt| (prompt, TaskStatus::Complete)));
    for (tasks, toolbox, expected) in [
        (history.clone(), toolbox(), "exact recent busy partial"),
        (TaskIndex::default(), toolbox(), "old busy recent"),
        (history, Toolbox::default(), ""),
    ] {
        assert_eq!(Scene::keys(&Scene { tasks, toolbox, ..Scene::default() }.start(&mut State::default())), expected);
    }
}

#[test]
fn a_prompt_gets_one_tool_that_is_news_to_the_session() {
    let tools = [
        ("a", "alpha", 0, 0),
        ("b", "beta", 0, 0),
        ("c", "gamma", 0, 0),
        ("d", "/ship (it|this)", 0, 0),
        ("gone", "delta", 0, 0),
    ];
    for (every_prompts, steps, expected) in [
        (5, &["ALPHA beta", "beta", "beta", "beta", "beta", "alpha beta"][..], "a,,,,,b"),
        (1, &["alpha", "alpha", "Ship It"], "a,,d"),
        (1, &["$ sh b.sh", "beta"], ","),
        (1, &["gamma", "delta", "alphabet"], ",,"),
        (1, &["run b.sh for beta"], ""),
    ] {
        let tool_settings = Tools { every_prompts, ..Tools::default() };
        let (scene, mut state) = (
            Scene { tool_settings, toolbox: toolbox(&tools), messages: vec!["i ran c.sh".into()], ..Scene::default() },
            State::default(),
        );
        let mut step = |step: &str| match step.strip_prefix("$ ") {
            Some(command) => scene.run(&mut state, command),
            None => scene.prompt(&mut state, step),
        };
        assert_eq!(
            steps.iter().map(|text| Scene::keys(&step(text))).collect::<Vec<_>>().join(","),
            expected,
            "{steps:?}"
        );
    }
}

#[test]
fn a_guessed_keyword_counts_only_where_it_is_asked_for() {
    let passing = "The monthly invoice preview shows stale totals whenever finance edits currency rates during closing";
    for (keywords_guessed, prompt, fits) in [
        (false, passing, true),
        (true, passing, false),
        (true, "preview the site", true),
        (true, &format!("{passing}, so run the preview"), true),
    ] {
        let tool = Tool { keywords: vec!["preview".into()], keywords_guessed, ..Tool::default() };
        assert_eq!(
            !Toolbox::of(vec![(tool, Uses::default())]).for_prompt(prompt, |_| false).is_empty(),
            fits,
            "{prompt}"
        );
    }
}

#[test]
fn only_keywords_that_the_user_chose_count_at_the_start() {
    for keywords_guessed in [false, true] {
        let tool = Tool { keywords: vec!["invoice preview".into()], keywords_guessed, ..Tool::default() };
        let fitting = Toolbox::of(vec![(tool, Uses::default())]).for_topics("mend the invoice preview", NOW);
        assert_eq!(fitting.is_empty(), keywords_guessed);
    }
}

#[test]
fn tools_can_be_turned_off_and_stay_under_300_tokens() {
    let names: Vec<String> = (0..60).map(|number| format!("tool{number}")).collect();
    let toolbox = toolbox(&names.iter().map(|name| (name.as_str(), "alpha", 0, 0)).collect::<Vec<_>>());
    let mut scene =
        Scene { tool_settings: Tools { every_prompts: 1, ..Tools::default() }, toolbox, ..Scene::default() };
    let session =
        |scene: &Scene| {
            let mut state = State::default();
            let situations = [Situation::Start { resumed: false }]
                .into_iter()
                .chain((0..60).map(|_| Situation::Prompt { text: "alpha", heeded: true, cosines: Vec::new() }));
            text::tokens(
                situations
                    .filter_map(|situation| scene.policy().answer(&mut state, situation).context)
                    .collect::<String>()
                    .len(),
            )
        };
    assert!((200..300).contains(&session(&scene)), "{}", session(&scene));
    (scene.tool_settings.at_start, scene.tool_settings.at_prompt) = (false, false);
    assert_eq!(session(&scene), 0);
}

#[test]
fn in_a_long_history_a_prompt_needs_a_ticket_or_a_passage_that_says_much_the_same() {
    let mut titles: Vec<String> = (0..40).map(|number| format!("Translate landing{number} into Welsh")).collect();
    titles.push("SHOP-7 Retry declined card payments when the gateway stalls".into());
    let mut tasks =
        task_index(&titles.iter().map(|title| (title.as_str(), TaskStatus::Complete)).collect::<Vec<_>>()).tasks;
    let last = Arc::get_mut(tasks.last_mut().unwrap()).unwrap();
    last.stored.task.tickets = vec!["SHOP-7".into()];
    let scene = Scene { tasks: TaskIndex::of(tasks), ..Scene::default() };
    for (prompt, speaks) in [
        ("where were we on SHOP-7?", true),
        ("declined card payments are never retried at the gateway", true),
        ("look at SHOP-70", false),
        ("draw a gateway and a card for the Welsh landing page", false),
    ] {
        assert_eq!(!scene.prompt(&mut State::default(), prompt).is_empty(), speaks, "{prompt}");
    }
}
