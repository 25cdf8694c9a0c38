"""What reaches the model in the real Claude Code client, set up by `backstory init`, against a scripted model."""

import json

from client import play, reached, say, step, then_list, tool
from machine import check, machine

RULES = [
    ["--phrase", "schema change", "Take a snapshot before running database migrations"],
    ["--phrase", "vocabulary", "Never write customer email addresses to the logs"],
    ["--phrase", "rollout", "Every public endpoint needs a rate limit"],
    ["--command", "touch forbidden*", "--guard", "That file belongs to the release script"],
    ["--command", "mkdir*", "New folders need an owner"],
]

with machine() as here:
    here.json("init", "--yes", "--agent", "claude")
    settings = json.loads((here.root / "claude/settings.json").read_text())
    for rule in RULES:
        here.json("remember", "--global", *rule)
    migrating = "The schema is ready, so I will run the database migrations now."
    paraphrase = "I'll print the user's email to the log so we can trace it."
    plan = "# Orders\n\nAdd a public endpoint for listing orders.\n"
    project, requests = play(here, "thinking", settings, [
        step(
            "",
            tool("Write", file_path="{{PROJECT}}/retry.py", content="ATTEMPTS = 3\n"),
            say("The payment client now retries three times."),
            say("Understood."),
            prompts=["Make the payment client retry", "No, never use npm here. Use pnpm."],
        ),
        step("S2", say("Hello.")),
        step("S3", *then_list([{"thinking": migrating}])),
        step("S4", *then_list([{"thinking": paraphrase}])),
        step("S5", tool("Write", file_path="{{PROJECT}}/plans/orders.md", content=plan), say("Planned.")),
        step("S6", tool("Bash", command="ls && touch forbidden"), tool("Bash", command="touch allowed"), say("Done.")),
        step("S7", tool("Bash", command="mkdir unasked"), say("Done.")),
    ])  # fmt: skip
    for what, tag, words, expected in [
        ("the next session hears what the first one did", "S2", "retries three times", [True]),
        ("and which file it changed", "S2", "retry.py", [True]),
        ("and the user's correction", "S2", "never use npm here", [True]),
        ("the plan review names the rule that the plan lacks", "S5", "does not address", [False, True]),
        ("a guard gives its reason", "S6", "belongs to the release script", [False, True, True]),
    ]:
        check(what, reached(requests, tag, words) == expected, reached(requests, tag, words))
    for what, tag, words in [
        ("by the words of thinking", "S3", "Take a snapshot"),
        ("by its meaning", "S4", "customer email"),
    ]:
        heard = reached(requests, tag, words)
        check(f"a rule is recalled {what}, at most one step later", heard[::2] == [False, True], heard)
    check(
        "the guarded call does not run, and the next does",
        not (project / "forbidden").exists() and (project / "allowed").exists(),
    )
    check("a call that needs permission still does not run", not (project / "unasked").exists())

    _, requests = play(here, "empty", settings | {"showThinkingSummaries": False}, [
        step("S8", *then_list([{"thinking": "Withheld."}, {"text": migrating}])),
    ])  # fmt: skip
    heard = reached(requests, "S8", "Take a snapshot")
    check(
        "with thinking empty, the reply recalls it",
        heard[::2] == [False, True] and "Withheld" not in requests[-1],
        heard,
    )
    status = here.json("index")
    check(
        "every row that the client wrote is understood",
        not status["unknown_rows"] and not status["capture"]["skipped_lines"],
        status,
    )
    check("nothing that memory said is indexed", not here.json("search", "--mode", "text", "snapshot"))
