#!/bin/sh
# Runs backstory-hook, unless `backstory init` has registered it already or it is not installed.
if ! grep -qs '"command".*backstory-hook' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" &&
  command -v backstory-hook >/dev/null; then
  exec backstory-hook
fi
cat >/dev/null
