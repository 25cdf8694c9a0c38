#!/usr/bin/env bash
# Puts a wheel into OUT, and beside it an archive of the same binaries.
set -euo pipefail
usage="usage: archive.sh WHEEL TARGET OUT"
wheel=${1:?$usage} name=backstory-${2:?$usage} out=${3:?$usage}
repository=$(dirname "$0")/..

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/$name/completions"
python3 -m zipfile --extract "$wheel" "$work/wheel"
install -m 755 "$work"/wheel/*.data/scripts/backstory{,-hook} "$work/$name"
cp "$repository"/{README.md,LICENSE} "$work/$name"
for shell in bash zsh fish; do
    "$work/$name/backstory" completions "$shell" >"$work/$name/completions/backstory.$shell"
done
tar -C "$work" -czf "$out/$name.tar.gz" "$name"
cp "$wheel" "$out"
