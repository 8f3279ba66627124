#!/usr/bin/env bash
# Writes what installs Parley on a cluster with no checkout and no registry.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

hack/tools.sh kubectl
hack/images.sh dist/images manager runner
kubectl kustomize config | name_images >dist/install.yaml
hack/plugin.sh
say "Wrote dist/install.yaml, dist/images and dist/kubectl-parley"
