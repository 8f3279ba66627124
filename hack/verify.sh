#!/usr/bin/env bash
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
hack/tools.sh lint

say "Generated files"
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
hack/generate.sh "$fresh"
(cd "$fresh" && find . -type f) | while read -r file; do
  diff -u "$file" "$fresh/$file" || die "$file is out of date: run make generate"
done
diff -r charts/parley/base "$fresh/charts/parley/base" || die "charts/parley/base is out of date: run make generate"
go mod tidy -diff || die "go.mod is out of date: run go mod tidy"

say "Scripts and workflows"
shellcheck hack/*.sh .ci/run config/samples/*/*.sh
actionlint .github/workflows/*.yaml

say "The console"
hack/console.sh check

say "golangci-lint, which includes go vet"
# The cache holds findings with absolute paths. One that two checkouts share makes the linter read the other's files,
# and miss its exclusions once those are gone.
GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache golangci-lint run
