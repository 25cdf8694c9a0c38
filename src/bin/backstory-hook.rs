//! Kept apart from `backstory`, because an agent starts it before and after every tool call.

fn main() {
    backstory_hooks::hook::run()
}
