//! Which commands of a line passed or failed. A line has one exit status, so most of this is deduction: every way in
//! which its pipelines could have ended is played through, those that contradict the status or the output are dropped,
//! and a command gets a verdict only if all that remain agree.

use backstory_schemas::event::Outcome;
use backstory_schemas::text::{file_name, head, inert, tail};
use lazy_regex::{regex, regex_captures, regex_is_match};

use super::lexer::{Command, Join, Line, Stage};
use super::programs::runs_tests;

/// Of an output, this much of each end is read.
const READ_BYTES: usize = 2500;
/// A chain with more pipelines of unknown result is not played through.
const MAX_UNKNOWNS: usize = 10;
/// These fail only where the output says so.
const SELDOM_FAIL: &[&str] =
    &[":", "cd", "echo", "export", "head", "printf", "pwd", "sleep", "tail", "tee", "true", "wc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// It ran, and a pipe or a later command hid its exit status, or it was a test run that found no test.
    Masked,
    /// It did not run.
    Skipped,
    Unknown,
}

impl Verdict {
    fn of_status(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }

    pub fn ran(self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Masked)
    }

    /// What can be said if either may be the case.
    fn or(self, other: Self) -> Self {
        match () {
            () if self == other => self,
            () if self.ran() && other.ran() => Self::Masked,
            () => Self::Unknown,
        }
    }
}

impl Line {
    /// One for each of `self.commands`.
    pub fn verdicts(&self, outcome: Outcome, output: &str) -> Vec<Verdict> {
        let passed = match outcome {
            Outcome::Ok => true,
            Outcome::Failed => false,
            Outcome::Refused | Outcome::Invalid => return vec![Verdict::Skipped; self.commands.len()],
            Outcome::Running => return vec![Verdict::Unknown; self.commands.len()],
        };
        let mut verdicts = vec![Verdict::Unknown; self.commands.len()];
        let (start, is_whole) = (head(output, READ_BYTES), output.len() <= 2 * READ_BYTES);
        let output = inert(&[start, tail(&output[start.len()..], READ_BYTES)].join("\n")).into_owned();
        let mut known = self.blamed(&output, passed);
        if let Some((index, passed)) = self.summed_up(&output) {
            known[index].get_or_insert(passed);
        }
        let chains: Vec<&[Stage]> =
            self.stages.chunk_by(|_, next| !matches!(next.join, Join::Then | Join::Meanwhile)).collect();
        let reached_end = chains.len() == 1 || !self.may_have_stopped_early(passed, &output);
        for (position, chain) in chains.iter().enumerate() {
            let next = chains.get(position + 1);
            let in_background = next.is_some_and(|next| next[0].join == Join::Meanwhile);
            if !in_background && (reached_end || position == 0) {
                let status = next.is_none().then_some(passed);
                // Where the two disagree, the exit status outranks the output.
                if !self.deduce(chain, status, &known, &mut verdicts) {
                    chain.iter().filter_map(|stage| stage.command).for_each(|index| known[index] = None);
                    self.deduce(chain, status, &known, &mut verdicts);
                }
            }
        }
        // What the output says of a command holds in a group or a loop too, unless the exit status says otherwise.
        for (verdict, known) in verdicts.iter_mut().zip(known) {
            if let (Verdict::Masked | Verdict::Unknown, Some(passed)) = (*verdict, known) {
                *verdict = Verdict::of_status(passed);
            }
        }
        for (verdict, command) in verdicts.iter_mut().zip(&self.commands) {
            if *verdict == Verdict::Passed && runs_tests(command) && is_whole && found_no_tests(&output) {
                *verdict = Verdict::Masked;
            }
        }
        verdicts
    }

    /// Whether the exit status may not be that of the line's last chain.
    fn may_have_stopped_early(&self, passed: bool, output: &str) -> bool {
        let has = |program: &str| self.commands.iter().any(|command| command.program() == program);
        let was_cut_off = || {
            regex_is_match!(
                r"(?-u)^Exit code (?:124|13[0-9]|143)|timed out|no matches found|(?:parse|syntax) error",
                output
            )
        };
        has("exit") || (!passed && (has("set") || was_cut_off()))
    }

    /// Writes the verdicts of a chain of pipelines that `&&` and `||` join. `status` is the chain's, if that is known.
    /// Returns false if no way in which the chain could have ended fits.
    fn deduce(&self, chain: &[Stage], status: Option<bool>, known: &[Option<bool>], verdicts: &mut [Verdict]) -> bool {
        let pipelines: Vec<&[Stage]> = chain.chunk_by(|_, next| next.join == Join::Pipe).collect();
        let result_of = |pipeline: &&[Stage]| {
            // The exit status of a single pipeline outranks whatever it printed.
            let last = pipeline.last()?.command.filter(|_| pipelines.len() > 1 || status.is_none())?;
            known[last].or(SELDOM_FAIL.contains(&self.commands[last].program()).then_some(true))
        };
        let fixed: Vec<Option<bool>> = pipelines.iter().map(result_of).collect();
        let unknowns = fixed.iter().filter(|result| result.is_none()).count();
        if unknowns > MAX_UNKNOWNS {
            return true;
        }
        let mut agreed: Vec<Verdict> = Vec::new();
        for mut guesses in 0..1u32 << unknowns {
            let (mut passing, mut course) = (true, Vec::with_capacity(pipelines.len()));
            for (pipeline, fixed) in pipelines.iter().zip(&fixed) {
                let passes = fixed.unwrap_or_else(|| {
                    let guess = guesses & 1 == 1;
                    guesses >>= 1;
                    guess
                });
                let runs = passing != (pipeline[0].join == Join::Or);
                passing = if runs { passes } else { passing };
                course.push(if runs { Verdict::of_status(passes) } else { Verdict::Skipped });
            }
            let skips_what_spoke = pipelines.iter().zip(&course).any(|(pipeline, verdict)| {
                *verdict == Verdict::Skipped
                    && pipeline.iter().any(|stage| stage.command.is_some_and(|at| known[at].is_some()))
            });
            if status.is_none_or(|status| status == passing) && !skips_what_spoke {
                agreed =
                    if agreed.is_empty() { course } else { agreed.iter().zip(course).map(|(a, b)| a.or(b)).collect() };
            }
        }
        for (pipeline, verdict) in pipelines.iter().zip(agreed.iter().copied()) {
            for (position, stage) in pipeline.iter().enumerate() {
                let is_last = position + 1 == pipeline.len();
                if let Some(index) = stage.command {
                    verdicts[index] = if is_last || !verdict.ran() { verdict } else { Verdict::Masked };
                }
            }
        }
        !agreed.is_empty()
    }

    /// For each command, `Some(false)` if a line of the output names it, and no other, as having failed.
    fn blamed(&self, output: &str, passed: bool) -> Vec<Option<bool>> {
        let mut known = vec![None; self.commands.len()];
        for line in output.lines().filter(|line| line.len() < 400 && line.contains(':')) {
            let mut named = self.commands.iter().enumerate().filter(|(_, command)| blames(line, command, passed));
            if let (Some((index, _)), None) = (named.next(), named.next()) {
                known[index] = Some(false);
            }
        }
        known
    }

    /// The check whose runner printed a summary, and whether that says that it passed.
    fn summed_up(&self, output: &str) -> Option<(usize, bool)> {
        let only = |test: fn(&Command) -> bool| {
            let mut found = self.commands.iter().enumerate().filter(|(_, command)| test(command));
            found.next().filter(|_| found.next().is_none()).map(|(index, _)| index)
        };
        // A summary in a file that the line prints is of some other run.
        let prints_file = self
            .stages
            .iter()
            .filter(|stage| stage.join != Join::Pipe)
            .filter_map(|stage| stage.command)
            .any(|index| ["cat", "grep", "head", "rg", "sed", "tail"].contains(&self.commands[index].program()));
        let sole_check = only(Command::does_work).filter(|&index| self.commands[index].is_check());
        let index = sole_check.or_else(|| only(runs_tests)).filter(|_| !prints_file)?;
        // Tests log errors on purpose, so a failure takes a runner's own line. Anything like one still rules out a pass.
        let tests_failed = regex!(
            r"(?mx-u)^(?:FAIL(?:$|\t|\ [\ [:graph:]]*[/.])|FAILED\ [[:graph:]]+::|---\ FAIL:|test\ result:\ FAILED)
              |^\ *[1-9][0-9]*\ (?:fail|failed|failing)$
              |\b[1-9][0-9]*\ failed(?:[,\ |]+[0-9]+\ (?:passed|skipped|total)|\ in\ [0-9]|\ \([0-9]+\))
              |\b(?:passed|tests?|examples?)[,;]\ [1-9][0-9]*\ (?:failed|failures?)\b"
        );
        let run_failed = regex!(
            r"(?m-u)^(?:error(?:\[E[0-9]+\]|: (?:could not compile|test failed|[ -~]+ exited with code [1-9]))|npm (?:ERR!|error) |Found [1-9][0-9]* errors?|make[\[\]0-9]*: \*\*\*|Exit status [1-9]|Failed to compile)|ELIFECYCLE|ERROR task failed|: error TS[0-9]"
        );
        let hints_at_failure =
            regex_is_match!(r"(?m-u)^ *(?:FAIL|not ok |panic: )|\b[1-9][0-9]* (?:fail|error)", output);
        let tests_passed = regex!(
            r"(?m-u)^(?:ok  \t|PASS$|test result: ok)|\b[1-9][0-9]* (?:passed|passing)\b|\b0 (?:fail|failures)\b"
        );
        let run_passed =
            regex!(r"(?m-u)^0 issues\.$|^All checks passed|^Success: no issues|^BUILD SUCCESS|\bbuilt in [0-9]");
        let (run_failed, is_sole) = (run_failed.is_match(output), sole_check.is_some());
        if tests_failed.is_match(output) || (run_failed && is_sole) {
            return Some((index, false));
        }
        let says_passed = tests_passed.is_match(output) || (is_sole && run_passed.is_match(output));
        (says_passed && !run_failed && !hints_at_failure && self.shows_ending(index)).then_some((index, true))
    }

    /// Whether the filters after a command let the end of its output through, where a failure would be told.
    fn shows_ending(&self, index: usize) -> bool {
        let mut stages = self.stages.iter().skip_while(|stage| stage.command != Some(index));
        let keeps_end = |filter: &Command| match filter.program() {
            "grep" => filter.words.get(1).is_some_and(|option| option.starts_with("-v")),
            program => ["cat", "tail", "tee"].contains(&program),
        };
        stages.next().is_some()
            && stages
                .take_while(|stage| stage.join == Join::Pipe)
                .all(|stage| stage.command.is_some_and(|filter| keeps_end(&self.commands[filter])))
    }
}

/// Whether a runner's summaries say that it ran no test, in which case its pass proves nothing.
fn found_no_tests(output: &str) -> bool {
    let is_empty_run = |line: &str| {
        regex_is_match!(r"(?-u)\b0 (?:passed|passing)\b|^Ran 0 tests|no tests (?:ran|to run)|^No tests found", line)
    };
    let is_real_run = |line: &str| regex_is_match!(r"(?-u)\b[1-9][0-9]* (?:pass|passed|passing)\b|^ok  \t", line);
    output.lines().any(is_empty_run) && !output.lines().any(|line| is_real_run(line) && !is_empty_run(line))
}

/// Whether a line of output says that `command` failed. `passed` is of the whole command line.
fn blames(line: &str, command: &Command, passed: bool) -> bool {
    let from_shell = regex_captures!(
        r"^(?:\(eval\)|[a-z/]*sh):(?:[0-9]+:)? (?:command not found|no such file or directory|no matches found|permission denied): (.+)$",
        line
    );
    if let Some((_, word)) = from_shell {
        return command.words.iter().any(|own| own == word);
    }
    let line = regex!(r"^(?:\(eval\)|[a-z/]*sh): ?(?:(?:eval: )?line [0-9]+: |[0-9]+: )?").replace(line, "");
    let Some((speaker, complaint)) = line.split_once(':') else { return false };
    let is_grave = !passed || regex_is_match!(r"(?i-u)not found|no such file", complaint);
    (file_name(speaker) == command.program() && is_grave && !complaint.to_lowercase().contains("warning"))
        || (speaker == "fatal" && command.program() == "git")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::judge;

    #[test]
    fn a_verdict_is_given_only_where_it_is_proven() {
        use Outcome::{Failed, Invalid, Ok, Running};
        for (line, outcome, output, expected) in [
            ("make", Ok, "Error: only a message", "Passed"),
            ("make", Failed, "", "Failed"),
            ("make", Running, "", "Unknown"),
            ("make && ls", Invalid, "", "Skipped Skipped"),
            ("cd web && npm test", Failed, "", "Passed Failed"),
            ("cd web && npm test", Failed, "(eval):cd:1: no such file or directory: web", "Failed Skipped"),
            ("make build && ./app | tail", Ok, "Error: no config", "Passed Masked Passed"),
            ("make build; ./app", Failed, "Error: no config", "Masked Failed"),
            ("make build && ./app", Failed, "Error: no config", "Masked Unknown"),
            ("make && gen && ls", Failed, "bash: line 1: gen: command not found", "Passed Failed Skipped"),
            ("make &&\n  gen && echo done", Ok, "", "Passed Passed Passed"),
            ("docker ps || /opt/docker ps || echo absent", Ok, "absent", "Masked Unknown Unknown"),
            ("docker ps || podman ps", Ok, "(eval):1: command not found: docker", "Failed Passed"),
            ("lint || fix", Failed, "", "Failed Failed"),
            ("cargo test 2>&1 | tail -3", Ok, "test result: ok. 4 passed; 0 failed", "Passed Passed"),
            ("cargo test 2>&1 | tail -3", Ok, "test result: FAILED. 3 passed; 1 failed", "Failed Passed"),
            ("cargo test --lib x", Ok, "test result: ok. 0 passed; 0 failed; 9 filtered out", "Masked"),
            ("cargo test", Ok, "test result: ok. 10 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", "Passed"),
            ("go test -run X ./...", Ok, "ok  \tshop\t0.1s [no tests to run]", "Masked"),
            ("go test -run X ./...", Ok, "ok  \tshop\t0.1s [no tests to run]\nok  \tshop/cart\t0.2s", "Passed"),
            ("cargo test 2>&1 | head", Ok, "test result: ok. 4 passed; 0 failed", "Masked Passed"),
            ("bun test | tail", Ok, "error: a test logs this, attempt 1 failed\n 9 pass\n 0 fail", "Masked Passed"),
            ("bun test | tail", Ok, "error: a test logs this\n 9 pass\n 0 fail", "Passed Passed"),
            ("jest | tail", Ok, "Tests:  2 failed, 7 passed, 9 total", "Failed Passed"),
            ("make test && git push", Ok, "fatal: a test logs this", "Passed Passed"),
            ("go vet . | tail; go test . | tail", Ok, "FAIL\tshop", "Masked Passed Failed Passed"),
            ("pytest a | tail; pytest b | tail", Ok, "1 failed", "Masked Passed Masked Passed"),
            ("pytest > /dev/null; cat old.log", Ok, "1 failed", "Masked Passed"),
            ("bash -lc 'make && make test'", Ok, "", "Passed Passed"),
            ("if make; then gen; fi", Ok, "", "Unknown Unknown Unknown"),
            ("! grep -q x f", Ok, "", "Unknown"),
            ("npm start &", Ok, "", "Unknown"),
            ("set -e; make; gen", Failed, "", "Masked Unknown Unknown"),
            ("make; gen", Failed, "Exit code 143\nCommand timed out", "Masked Unknown"),
        ] {
            let verdicts: Vec<String> =
                judge(line, outcome, output).iter().map(|(_, verdict)| format!("{verdict:?}")).collect();
            assert_eq!(verdicts.join(" "), expected, "{line}");
        }
    }
}
