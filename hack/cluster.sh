#!/usr/bin/env bash
# The cluster of the demo and the end-to-end tests. Its kubeconfig is .demo/kubeconfig, and no other is
# read or written. CLUSTER=kind|node|local chooses one; otherwise it is the first that works here.
#
#   cluster.sh up [pods]   start it if it is not up, and install this checkout; "pods" rules out local,
#                          and adds the images that only tests use
#   cluster.sh load TAR... give its node the images in these archives
#   cluster.sh outage N    take the API server away for N seconds, and wait for it to be back
#   cluster.sh down        remove it
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

STATE=$ROOT/.demo
export KUBECONFIG=$STATE/kubeconfig DIST=dist

describe() {
  case $1 in
  kind) echo "kind, in Docker" ;;
  node) echo "a one-node cluster in namespaces of its own" ;;
  local) echo "the local cluster: a real API server, with pods as plain processes and no isolation" ;;
  *) die "CLUSTER must be kind, node or local, not $1" ;;
  esac
}

start_kind() {
  hack/kind.sh up "$KUBECONFIG"
}

start_node() {
  hack/tools.sh node && hack/node.sh up "$KUBECONFIG"
}

start_local() {
  have go || die "missing: go, which builds the local cluster."
  hack/tools.sh envtest || return
  say "Building (minutes, if Go's cache is cold)"
  go build -o bin/local-cluster ./test/localcluster/cmd/local-cluster || return
  setsid bin/local-cluster -kubeconfig "$KUBECONFIG" -allow-host-shell="$([[ ${ALLOW_HOST_SHELL:-} == 1 ]] && echo true || echo false)" \
    </dev/null >"$STATE/local.log" 2>&1 &
  echo $! >"$STATE/local.pid"
  until [[ -s $KUBECONFIG ]]; do
    kill -0 $! 2>/dev/null || { cat "$STATE/local.log" >&2; return 1; }
    sleep 0.2
  done
}

start() {
  local candidates=()
  if [[ -n ${CLUSTER:-} ]]; then
    candidates=("$CLUSTER")
  else
    if docker_runs; then candidates+=(kind); fi
    if hack/node.sh usable; then candidates+=(node); fi
    [[ $1 == pods ]] || candidates+=(local)
  fi
  for type in ${candidates[@]+"${candidates[@]}"}; do
    local description
    description=$(describe "$type")
    down
    mkdir -p "$STATE"
    echo "$type" >"$STATE/type"
    say "Starting $description"
    if "start_$type"; then return; fi
    say "That cluster did not start"
  done
  die "no cluster could be started. Real pods take a running Docker, or root on Debian with cgroup v1."
}

# load TYPE ARCHIVE...: skips an archive that has not changed since this cluster took it.
load() {
  local archive mark
  for archive in "${@:2}"; do
    mark=$STATE/loaded-${archive##*/}
    [[ $mark -nt $archive ]] && continue
    "hack/$1.sh" load "$archive"
    touch "$mark"
  done
}

# The tests' copies stay out of dist, which a release is made from.
load_test_images() {
  hack/images.sh bin/images harnesses test-tools
  load "$1" bin/images/harness-*.tar bin/images/test-tools.tar
}

install() {
  local before harnesses=''
  if [[ $2 == pods ]]; then
    load_test_images "$1" &
    harnesses=$!
  fi
  hack/dist.sh
  hack/images.sh bin/images scripted-model
  [[ -z $harnesses ]] || wait "$harnesses"
  say "Loading the images"
  load "$1" dist/images/*.tar bin/images/scripted-model.tar
  say "Installing dist/install.yaml and the scripted model"
  before=$(kubectl -n parley-system get deployment parley-manager -o name --ignore-not-found)
  quietly kubectl apply --server-side --force-conflicts -f dist/install.yaml
  name_images <test/model/deploy.yaml | quietly kubectl apply -f -
  for deployment in parley-system/parley-{manager,triggers} parley-demo/scripted-model; do
    # The tag is the same, so only a restart brings the new build.
    [[ -z $before ]] || quietly kubectl -n "${deployment%/*}" rollout restart "deployment/${deployment#*/}"
    quietly kubectl -n "${deployment%/*}" rollout status "deployment/${deployment#*/}" --timeout=3m
  done
  retry 60 kubectl get --raw /apis/live.parley.dev/v1alpha1
}

up() {
  local type
  type=$(cat "$STATE/type" 2>/dev/null || true)
  if [[ -n $type && -s $KUBECONFIG ]]; then
    retry 20 kubectl get --raw /readyz --request-timeout=5s || die "the demo cluster does not answer. make down removes it, with its sessions."
    [[ ${CLUSTER:-$type} == "$type" ]] || die "the demo cluster is up as $type: run make down first."
    say "Using the running cluster, $(describe "$type")"
  else
    start "$1"
    type=$(cat "$STATE/type")
  fi
  if [[ $type != local ]]; then
    install "$type" "$1"
  elif [[ $1 == pods ]]; then
    die "this takes real pods, and the demo cluster is the local one: run make down first."
  else
    hack/plugin.sh
  fi
}

outage() {
  local type
  type=$(cat "$STATE/type")
  [[ $type != local ]] || die "the local cluster cannot lose its API server."
  "hack/$type.sh" outage "$1"
  retry 120 kubectl get --raw /readyz --request-timeout=5s
}

down() {
  local pid
  case $(cat "$STATE/type" 2>/dev/null) in
  kind) hack/kind.sh down "$KUBECONFIG" ;;
  node) hack/node.sh down ;;
  local)
    if pid=$(cat "$STATE/local.pid" 2>/dev/null) && grep -qs local-cluster "/proc/$pid/cmdline"; then
      kill "$pid"
      retry 60 test ! -e "/proc/$pid/exe"
    fi
    ;;
  esac
  rm -rf "$STATE"
}

case ${1:-} in
up) up "${2:-any}" ;;
load) load "$(cat "$STATE/type")" "${@:2}" ;;
outage) outage "$2" ;;
down) down ;;
*) die "usage: $0 up [pods] | load ARCHIVE... | outage SECONDS | down" ;;
esac
