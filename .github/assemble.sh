#!/usr/bin/env bash
# Adds the install script and the checksums to the packages in FOLDER, which will be served at URL.
set -euo pipefail
usage="usage: assemble.sh FOLDER URL"
folder=${1:?$usage} url=${2:?$usage}

sed "s|@RELEASE_URL@|$url|" "$(dirname "$0")/install.sh" >"$folder/install.sh"
cd "$folder"
sha256sum -- *.tar.gz *.whl install.sh >SHA256SUMS
