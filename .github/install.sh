#!/bin/sh
# Installs or upgrades backstory in $BACKSTORY_INSTALL_DIR, or else in ~/.local/bin. It changes nothing else.
set -eu

fail() {
    echo "backstory was not installed: $1" >&2
    exit 1
}

# All of the work is in a function, so that a script that was cut off on its way does nothing.
main() {
    release="@RELEASE_URL@"
    folder=${BACKSTORY_INSTALL_DIR:-$HOME/.local/bin}
    case "$(uname -s) $(uname -m)" in
    "Linux x86_64") name=backstory-x86_64-unknown-linux-gnu ;;
    "Linux aarch64") name=backstory-aarch64-unknown-linux-gnu ;;
    "Darwin arm64") name=backstory-aarch64-apple-darwin ;;
    "Darwin x86_64") name=backstory-x86_64-apple-darwin ;;
    *) fail "there is no package for $(uname -sm). Build it with cargo" ;;
    esac

    # In the same folder, so that each binary takes its place in one rename, even while hooks run.
    mkdir -p "$folder" || fail "cannot create $folder. Set BACKSTORY_INSTALL_DIR to a folder of your own"
    work=$(mktemp -d "$folder/.backstory.XXXXXX") ||
        fail "cannot write to $folder. Set BACKSTORY_INSTALL_DIR to a folder of your own"
    trap 'rm -rf "$work"' EXIT
    for file in "$name.tar.gz" SHA256SUMS; do
        curl --fail --silent --show-error --location --output "$work/$file" "$release/$file" ||
            fail "cannot download $release/$file"
    done
    sum=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$work/$name.tar.gz")
    grep -qxF "${sum%% *}  $name.tar.gz" "$work/SHA256SUMS" || fail "$name.tar.gz does not match its checksum. Try again"
    tar -C "$work" -xzf "$work/$name.tar.gz"
    version=$("$work/$name/backstory" --version) ||
        fail "it does not run here (on Linux it needs glibc 2.28 or later). Build it with cargo"
    mv -f "$work/$name/backstory" "$work/$name/backstory-hook" "$folder"

    echo "Installed $version in $folder."
    case ":$PATH:" in
    *":$folder:"*) echo "Next: backstory init" ;;
    *) echo "Add that folder to your PATH. Next: \"$folder/backstory\" init" ;;
    esac
}

main
