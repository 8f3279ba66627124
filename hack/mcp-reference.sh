#!/usr/bin/env bash
# Installs the MCP project's reference server into bin/mcp-reference, for the tests of internal/mcp.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

PACKAGE=@modelcontextprotocol/server-everything VERSION=2026.8.31 NODE=22
TARGET=$ROOT/bin/mcp-reference

# The link to node is made last, so it marks a finished install.
[[ -x $TARGET/node && $(cat "$TARGET/version" 2>/dev/null) == "$VERSION" ]] && exit

usable_node() { have node && have npm && (($(node -p 'parseInt(process.versions.node)') >= 20)); }

if ! usable_node; then
  prefix=$ROOT/bin/conda/node
  export PATH=$prefix/bin:$PATH
  if ! usable_node; then
    have micromamba || die "missing: node 20 or later, with npm. micromamba, which would take them from conda-forge, is not installed either."
    say "Fetching node"
    quietly micromamba create -qy -p "$prefix" --override-channels -c conda-forge "nodejs=$NODE" ||
      die "missing: node 20 or later, with npm. conda-forge is not reachable. Put them on the PATH."
    hash -r
  fi
fi

say "Fetching $PACKAGE"
rm -rf "$TARGET"
mkdir -p "$TARGET"
quietly npm install --prefix "$TARGET" --no-package-lock --ignore-scripts --no-audit --no-fund "$PACKAGE@$VERSION" ||
  die "missing: $PACKAGE@$VERSION, which npm could not install. Check that npm's registry is reachable."
echo "$VERSION" >"$TARGET/version"
ln -s "$(node -p process.execPath)" "$TARGET/node"
