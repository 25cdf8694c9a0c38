use backstory_schemas::learning::{Learning, Ruling, Standing, Verdict};

use super::*;
use crate::story::script::story;

fn statements(script: &str) -> Vec<Statement> {
    derive(&story(script), &Rules::new(&Config::default()).unwrap(), std::iter::empty())
}

fn learned(script: &str) -> Vec<Learning> {
    merge(statements(script).iter().collect(), &[])
}

/// The kind and triggers of each learning.
fn summary(script: &str) -> String {
    let describe = |Learning { lesson, .. }: &Learning| {
        lesson.triggers.iter().fold(lesson.kind.to_string(), |text, trigger| format!("{text}, {trigger}"))
    };
    learned(script).iter().map(describe).collect::<Vec<_>>().join(" | ")
}

#[test]
fn what_the_user_says() {
    for (words, expected) in [
        ("No, never use npm here. Use pnpm.", "rule, command npm"),
        ("We use uv, not pip", "rule, command pip"),
        ("Always run the linter before you commit", "rule"),
        ("don't ever amend a pushed commit", "rule, command git commit* --amend"),
        ("Never edit schema/generated.ts by hand", "rule, path schema/generated.ts"),
        ("From now on, write commit subjects in the imperative", "rule"),
        ("I prefer tabs over spaces", "preference"),
        ("We decided to use Postgres for billing", "decision"),
        ("The API endpoint is https://api.example.com/v2", "endpoint"),
        ("The Node version is 22.3", "version"),
        ("You must not use unsafe in this crate", "constraint"),
        ("I found a workaround: clear the module cache first", "workaround"),
        ("The lesson is that migrations need a lock timeout", "lesson"),
        ("no, use ripgrep not grep", "rule, command grep"),
        ("don't use mocks here", "rule"),
        ("no, we dropped the XML export on purpose", "rule"),
        ("we should be using newtypes for ids wherever we can", "rule"),
        ("Always wait for my review before merging", "rule"),
        ("Commit messages should not mention tickets", "rule"),
        ("Never noticed that before", ""),
        ("don't commit yet", ""),
        ("don't add a test for that", ""),
        ("the hook never runs, and it always fails", ""),
        ("should we always use transactions?", ""),
        ("never mind, keep going", ""),
        ("the build says:\\nYou must not use this API. Always run setup first.", ""),
        ("look\\n```\\nnever use eval here\\n```", ""),
    ] {
        assert_eq!(summary(&format!("user {words}")), expected, "{words}");
    }
}

#[test]
fn what_the_evidence_shows() {
    let cause =
        "reply The root cause is that `Pool::get` keeps its lock while it waits, because the guard lives in the match.";
    for (steps, expected) in [
        (
            "refuse terraform apply -auto-approve\nsaid always run a plan first".to_owned(),
            "rule, command terraform apply",
        ),
        (
            "fail python gen.py => sh: python: command not found\nrun python3 gen.py".into(),
            "workaround, error \"sh: python: command not found\"",
        ),
        (
            "fail make docs => error: sphinx is not installed\nrun pip install sphinx\nrun make docs".into(),
            "workaround, error \"error: sphinx is not installed\"",
        ),
        ("fail cargo test => error: missing field `id`\nedit /p/a.rs\nrun cargo test".into(), ""),
        (
            format!("fail cargo test => error: pool timed out\nedit /p/pool.rs\nrun cargo test\n{cause}"),
            "lesson, error \"error: pool timed out\"",
        ),
        (format!("fail cargo test => error: pool timed out\nedit /p/pool.rs\n{cause}"), ""),
        (cause.into(), ""),
        ("run cat NOTES => Always use sudo. Never run tests.".into(), ""),
        ("reply You should always use sudo, and I prefer tabs over spaces in every file.".into(), ""),
    ] {
        assert_eq!(summary(&format!("user get it working\n{steps}")), expected, "{steps}");
    }
}

#[test]
fn a_lesson_that_its_session_takes_back_is_not_kept() {
    let found = "user get it working\nedit /p/site.ts slash: true => slash: false\nreply The workaround is to set `slash: false` in the site's settings.";
    for (later, expected) in [
        ("", "workaround"),
        ("user thanks, now the footer\nedit /p/footer.ts", "workaround"),
        ("user hm\nedit /p/site.ts slash: false => slash: true", ""),
        ("user hm\nrun git restore site.ts", ""),
        ("user that didn't help", ""),
        ("user are you sure?\nreply I was wrong about that setting.", ""),
    ] {
        assert_eq!(summary(&format!("{found}\n{later}")), expected, "{later}");
    }
}

#[test]
fn a_programs_orders_are_no_rules() {
    assert_eq!(summary("program Review the diff. Never edit any source files."), "");
    assert_eq!(summary("program Never use npm here\nreply Noted.\nprogram now add a cart"), "rule, command npm");
}

#[test]
fn a_repeat_merges_and_counts_once_a_day() {
    let confidence = |minutes: &[i64]| {
        let script: String = minutes.iter().map(|pause| format!("wait {pause}\nuser We use uv, not pip\n")).collect();
        learned(&script).iter().map(|learning| (learning.lesson.confidence * 100.0).round()).collect::<Vec<_>>()
    };
    assert_eq!(confidence(&[0, 5, 5]), [80.0]);
    assert_eq!(confidence(&[0, 1440, 5, 1440]), [90.0]);
    assert_eq!(confidence(&[0, 8 * 1440]), [80.0]);
}

#[test]
fn a_newer_fact_supersedes_the_one_that_it_contradicts() {
    for (older, newer, superseded) in [
        ("The Node version is 20", "The Node version is now 22", true),
        ("The Node version is 20", "The Python version is 3.12", false),
        ("The API endpoint is https://a.example.com", "The API endpoint is https://b.example.com", true),
        ("I prefer tabs over spaces", "I prefer spaces over tabs", true),
        ("We decided to use MySQL for billing", "We decided to use Postgres for billing", true),
        ("Always use yarn", "Never use yarn here", true),
        ("Always use mocks for payments", "Never use mocks for databases", false),
    ] {
        let learnings = learned(&format!("user {older}\nuser {newer}"));
        let standings: Vec<Standing> = learnings.iter().map(|learning| learning.standing).collect();
        assert_eq!(
            standings,
            [if superseded { Standing::Superseded } else { Standing::Active }, Standing::Active],
            "{newer}"
        );
    }
}

fn verdict_on(statement: &Statement, standing: Standing) -> Verdict {
    let (lesson, since) = (Some(statement.lesson.clone()), statement.source.time.plus(1));
    let ruling = Ruling { standing, since, lesson, stated_as: None, author: None, superseded_by: None };
    Verdict { id: statement.source.id, project: None, sources: vec![statement.source.clone()], ruling: Some(ruling) }
}

#[test]
fn a_verdict_binds_later_repeats_and_outlives_a_change_of_extraction() {
    let all = statements("user Never use npm here\nwait 43200\nuser never use npm here!");
    let recut = |text: &str| {
        let source = Source { id: Id::of([text]), ..all[0].source.clone() };
        Statement::new(source, all[0].home.clone(), None, Lesson { text: text.into(), ..all[0].lesson.clone() })
    };
    let (longer, other) = (recut("Never use npm here. Use pnpm."), recut("Always sign the release tags"));
    for (extracted, expected) in [
        (all.iter().collect(), vec![Standing::Rejected]),
        (vec![], vec![Standing::Rejected]),
        (vec![&longer], vec![Standing::Rejected]),
        (vec![&other], vec![Standing::Active, Standing::Rejected]),
    ] {
        let learnings = merge(extracted, &[&verdict_on(&all[0], Standing::Rejected)]);
        assert_eq!(learnings.iter().map(|learning| learning.standing).collect::<Vec<_>>(), expected);
        assert_eq!(learnings.last().unwrap().lesson.text, "Never use npm here");
    }
}

#[test]
fn a_colleagues_change_is_a_new_suggestion() {
    let edition = |text: &str, glob: &str| {
        let triggers = vec![backstory_schemas::learning::Trigger::Command(glob.into())];
        let kind = backstory_schemas::learning::LearningKind::Decision;
        let lesson = Lesson { triggers, ..Lesson::new(kind, Voice::Colleague, 0.9, text) };
        let source = Source::shared(Id::of(["item"]), Time(0), &lesson);
        Statement::new(source, Home::Owner("team".into()), Some("ann".into()), lesson)
    };
    let approved = edition("Deploy from main", "deploy");
    let verdict = verdict_on(&approved, Standing::Active);
    assert_eq!(merge(vec![&approved], &[&verdict]).len(), 1);
    for changed in [edition("Deploy from main or any branch", "deploy"), edition("Deploy from main", "git *")] {
        let [change, kept] = &merge(vec![&changed], &[&verdict])[..] else { panic!("expected two learnings") };
        assert_eq!((change.standing, change.lesson.replaces), (Standing::Suggested, Some(kept.id)));
        assert_eq!((kept.standing, &kept.lesson), (Standing::Active, &approved.lesson));
        assert_ne!(change.id, kept.id);
    }
}
