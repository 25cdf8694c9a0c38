//! The names of the tests that a runner's output reports as failed.

use backstory_schemas::text::{head, inert, tail};
use lazy_regex::regex;

/// Runners list their failures at the end, and a `| head` leaves the start.
const READ_BYTES: usize = 4000;
const MAX_TESTS: usize = 12;

pub fn find(output: &str) -> Vec<Box<str>> {
    let report = regex!(
        r"(?mx-u)^[\ \t]*(?:
            ---\ FAIL:\ ([[:graph:]]+)                                   # go
          | test\ ([[:graph:]]+)\ \.\.\.\ FAILED                         # cargo
          | FAIL\ \[[\ 0-9.s]+\]\ ([\ -~]+)                              # nextest
          | FAILED\ ([[:graph:]]+::[[:graph:]]+)                         # pytest
          | (?:FAIL|ERROR):\ (test\w+\ \([\w.]+\))                       # unittest
          | \(fail\)\ ([\ -~]+?)(?:\ \[[0-9.]+m?s\])?\r?$                # bun
          | FAIL\ +([[:graph:]]+\ >\ [\ -~]+)                            # vitest
          | (?u:●)\ ((?u:.+\ ›\ .+?))\r?$                                # jest
          | [0-9]+\)\ (?:\[[\ -~]+\]\ (?u:›)\ )?[[:graph:]]+:[0-9]+:[0-9]+\ (?u:›\ ([^─\r\n]*[^─\s]))  # playwright
          | rspec\ [[:graph:]]+\ \#\ ([\ -~]+)                           # rspec
          | (\w+\ >\ [\ -~]+)\ FAILED\r?$                                # gradle
          | Failed\ ([\w.]+)\ \[[\ 0-9<ms]+\]                            # dotnet
        )"
    );
    let start = head(output, READ_BYTES);
    let mut names: Vec<Box<str>> = Vec::new();
    for part in [start, tail(&output[start.len()..], READ_BYTES)].map(inert) {
        for found in report.captures_iter(&part) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| head(name.as_str().trim(), 200));
            // Go reports a test beside each of its failed subtests, and bun reports a failed hook without a name.
            let is_new = !names.iter().any(|known| **known == *name || name.starts_with(&format!("{known}/")));
            if is_new && !name.ends_with("(unnamed)") && names.len() < MAX_TESTS {
                names.push(name.into());
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_runners_failures_are_named_without_what_varies() {
        for (output, expected) in [
            ("--- FAIL: TestCart (0.02s)\n    --- FAIL: TestCart/empty (0.00s)\nFAIL", "TestCart"),
            ("test cart::totals ... FAILED\ntest cart::tax ... ok", "cart::totals"),
            ("        FAIL [   0.004s] shop cart::totals", "shop cart::totals"),
            ("FAILED tests/test_cart.py::test_total - assert 3 == 4", "tests/test_cart.py::test_total"),
            ("FAIL: test_total (cart.CartTest)", "test_total (cart.CartTest)"),
            ("(fail) cart > adds tax [0.31ms]\r\n(fail) (unnamed) [2ms]", "cart > adds tax"),
            (" \x1b[41mFAIL\x1b[0m  src/cart.test.ts > cart > adds tax", "src/cart.test.ts > cart > adds tax"),
            ("  ● cart › adds tax\n\n  ● Console", "cart › adds tax"),
            ("  1) [chromium] › cart.spec.ts:9:3 › cart › pays ─────", "cart › pays"),
            ("rspec ./spec/cart_spec.rb:4 # Cart adds tax", "Cart adds tax"),
            ("CartTest > addsTax() FAILED", "CartTest > addsTax()"),
            ("  Failed Shop.CartTest.AddsTax [12 ms]", "Shop.CartTest.AddsTax"),
            ("ok  \tshop\t0.2s\n41: // --- FAIL: TestCart", ""),
        ] {
            assert_eq!(super::find(output).join("; "), expected, "{output}");
        }
    }
}
