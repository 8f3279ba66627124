#!/usr/bin/env bash
# Installs the Node SDKs of test/openai/node into bin/openai-sdk.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

SOURCE=$ROOT/test/openai/node TARGET=$ROOT/bin/openai-sdk

# The link to node is made last, so it marks a finished install.
[[ -x $TARGET/node ]] && cmp -s "$SOURCE/package-lock.json" "$TARGET/package-lock.json" && exit

need_node
say "Fetching the SDKs that call OpenAI's API"
rm -rf "$TARGET"
mkdir -p "$TARGET"
cp "$SOURCE/package.json" "$SOURCE/package-lock.json" "$TARGET"
quietly npm ci --prefix "$TARGET" --ignore-scripts --no-audit --no-fund ||
  die "missing: the packages of test/openai/node, which npm could not install. Check that npm's registry is reachable."
ln -s "$(node -p process.execPath)" "$TARGET/node"
