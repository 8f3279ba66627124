#!/usr/bin/env bash
# Builds the kubectl plugin for this machine, with the script by which kubectl completes its arguments.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

have go || die "missing: go, which builds the plugin."
say "Building kubectl parley"
go build -ldflags=-s -o dist/kubectl-parley ./cmd/kubectl-parley
printf '#!/bin/sh\nexec kubectl-parley __complete "$@"\n' >dist/kubectl_complete-parley
chmod +x dist/kubectl_complete-parley
