#!/bin/sh
# Runs backstory's MCP server, unless `backstory init` has registered it already.
if ! grep -qs '"command": *"[^"]*/backstory"' "${CLAUDE_CONFIG_DIR:-$HOME}/.claude.json"; then
  exec backstory mcp
fi

# A plugin cannot withdraw its server, and one that exits is shown as broken. So this one stays, and has no tools.
while IFS= read -r request; do
  id=$(printf '%s\n' "$request" | sed -nE 's/.*"id": *("[^"]*"|[0-9]+).*/\1/p')
  case $request in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"backstory","version":"0"}}' ;;
    *'"ping"'*) answer='"result":{}' ;;
    *) answer='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
