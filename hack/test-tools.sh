#!/usr/bin/env bash
# Fills bin/test-tools with the clients that the end-to-end tests run in a sandbox, and with Gitea and SeaweedFS,
# from conda-forge. It is the context of their image, and is for Linux on any system.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# Node 20's fetch reads no proxy variable, so it shows that a program needs none.
PACKAGES='nodejs=20 pip go-nocgo postgresql kubernetes-client=1.34.3'
pinned() { grep -oE "$1=[0-9.]+" "$ROOT/hack/tools.sh" | cut -d= -f2; }
SERVERS="gitea=$(pinned GITEA) seaweedfs=$(pinned SEAWEEDFS)"
TARGET=$ROOT/bin/test-tools

[[ $(cat "$TARGET/source" 2>/dev/null) != "$PACKAGES $SERVERS" ]] || exit 0
have micromamba || die "missing: micromamba, which takes $PACKAGES from conda-forge."
say "Fetching $PACKAGES"
rm -rf "$TARGET"
platform=linux-$(uname -m | sed 's/x86_64/64/; s/arm64/aarch64/')
# shellcheck disable=SC2086 # a list of packages
CONDA_OVERRIDE_GLIBC=2.36 quietly micromamba create -qy -p "$TARGET" --relocate-prefix /opt/harness --platform "$platform" --no-pyc \
  --override-channels -c conda-forge $PACKAGES || die "missing: $PACKAGES. conda-forge is not reachable."
# The tests fetch modules with go, and compile nothing. go knows its root by the folder pkg/tool.
rm -rf "$TARGET"/{include,conda-meta,share/doc,share/man,go/src,go/test,go/pkg,go/api,bin/kubectl-convert} "$TARGET"/lib/*.a
mkdir -p "$TARGET/go/pkg/tool"
# Gitea's package depends on a git, which must not take the place of the image's.
# shellcheck disable=SC2086 # a list of packages
CONDA_OVERRIDE_GLIBC=2.36 quietly micromamba create -qy -p "$TARGET/servers" --platform "$platform" --no-deps \
  --override-channels -c conda-forge $SERVERS || die "missing: $SERVERS. conda-forge is not reachable."
cp "$TARGET"/servers/bin/{gitea,weed} "$TARGET/bin/"
rm -rf "$TARGET/servers"
echo "$PACKAGES $SERVERS" >"$TARGET/source"
