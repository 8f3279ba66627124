#!/usr/bin/env bash
# generate.sh DIR: writes the generated files below DIR, at their paths in the repository.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# The "dangerous" types are sampling settings such as temperature, which people write as numbers.
go tool controller-gen object crd:allowDangerousTypes=true rbac:roleName=parley-manager \
  paths=./api/... paths=./controllers/... \
  "output:object:dir=$1/api/v1alpha1" "output:crd:dir=$1/config/crd" "output:rbac:dir=$1/config/rbac"

mkdir -p "$1/internal/gateway"
go run ./internal/gateway/openapigen >"$1/internal/gateway/openapi.yaml"

hack/console.sh bundle "$1"

# The chart installs these same files, and Helm reads nothing outside a chart's folder.
rm -rf "$1/charts/parley/base"
for file in config/{crd,rbac,admission,monitoring}/*; do
  copy=$1/charts/parley/base/${file#config/}
  mkdir -p "${copy%/*}"
  cp "$file" "$copy"
done
