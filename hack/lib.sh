# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ROOT=$PWD
export PATH=$ROOT/bin/tools:$PATH
export REGISTRY=${REGISTRY:-localhost} TAG=${TAG:-dev}

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
docker_runs() { have docker && docker info >/dev/null 2>&1; }

# quietly CMD...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

# retry SECONDS CMD...: runs the command until it succeeds.
retry() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { "$@" && return; echo "gave up waiting for: $*" >&2; return 1; }
    sleep 0.2
  done
}

# name_images: a filter that gives the images in a manifest their REGISTRY and TAG.
name_images() { sed -E "s#localhost/(parley-[a-z-]+):dev#$REGISTRY/\1:$TAG#"; }
