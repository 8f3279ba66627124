#!/usr/bin/env bash
# Fetches tools into bin/tools: from their makers' downloads where those are reachable, and otherwise
# from conda-forge. The one-node cluster and buildah also need packages of the system, from Debian.
#
#   tools.sh envtest | test | model-servers | gitea | seaweedfs | screenshots | kubectl | helm | release | kind | lint | node | buildah
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

KUBERNETES=1.34.3 ENVTEST=1.34.1 HELM=4.2.0 KIND=0.31.0 GOLANGCI_LINT=2.12.2 ACTIONLINT=1.7.12
PROMETHEUS=2.42.0 LLAMA_CPP=9222 OLLAMA=0.15.1 GITEA=1.25.5 SEAWEEDFS=4.18
TOOLS=$ROOT/bin/tools
OS=$(uname -s | tr '[:upper:]' '[:lower:]')
ARCH=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
mkdir -p "$TOOLS"

present() { for tool; do [[ -x $TOOLS/$tool ]] || return 1; done; }

# download URL TOOL...: takes the tools from an archive, or one tool that is the file itself.
download() {
  local url=$1 work status=0
  shift
  work=$(mktemp -d)
  if ! curl -fsSL --connect-timeout 5 -o "$work/$1" "$url" 2>/dev/null; then
    status=1
  elif [[ $url == *.tar.gz ]]; then
    mv "$work/$1" "$work/archive" && tar -C "$work" -xzf "$work/archive" || status=1
  fi
  for tool; do
    ((status)) || install -m 755 "$(find "$work" -type f -name "$tool")" "$TOOLS/$tool" || status=1
  done
  rm -rf "$work"
  return $status
}

# conda 'PACKAGE...' TOOL...
conda() {
  local packages=$1 prefix=$ROOT/bin/conda/$2
  shift
  have micromamba || die "missing: $*. No download of them is reachable, and micromamba, which would take them from conda-forge, is not installed. Install micromamba, or put them in bin/tools."
  # shellcheck disable=SC2086 # a list of packages
  quietly micromamba create -qy -p "$prefix" --override-channels -c conda-forge $packages ||
    die "missing: $*. Neither a download nor conda-forge is reachable. Put them in bin/tools."
  for tool; do ln -sf "$prefix/bin/$tool" "$TOOLS/$tool"; done
}

# fetch URL 'PACKAGE...' TOOL...
fetch() {
  local url=$1 packages=$2
  shift 2
  present "$@" && return
  say "Fetching $*"
  { [[ -n $url ]] && download "$url" "$@"; } || conda "$packages" "$@"
}

# debian PACKAGE...
debian() {
  have dpkg-query || die "missing: the Debian packages $*, and this system has no apt."
  local missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "missing: the Debian packages ${missing[*]}. Install them as root."
  say "Installing ${missing[*]}"
  # One source that cannot be reached fails the update, and may not be the one that is needed.
  apt-get update -qq >/dev/null 2>&1 || true
  DEBIAN_FRONTEND=noninteractive quietly apt-get install -qy --no-install-recommends "${missing[@]}" ||
    die "missing: the Debian packages ${missing[*]}, which apt could not install."
}

# unpack PACKAGE TOOL: takes one program from a Debian package, whose installation would start a server.
unpack() {
  have apt-get || die "missing: $2. No download of it is reachable, and this system has no apt. Put it in bin/tools."
  local work
  work=$(mktemp -d)
  say "Fetching $2"
  apt-cache show "$1" >/dev/null 2>&1 || apt-get update -qq >/dev/null 2>&1 || true
  (cd "$work" && quietly apt-get download "$1" && dpkg-deb -x ./*.deb . && install -m 755 "usr/bin/$2" "$TOOLS/$2") ||
    die "missing: $2. Neither a download nor Debian's package $1 gave it. Put it in bin/tools."
  rm -rf "$work"
}

case ${1:-} in
kubectl)
  fetch "https://dl.k8s.io/release/v$KUBERNETES/bin/$OS/$ARCH/kubectl" "kubernetes-client=$KUBERNETES" kubectl
  ;;
helm)
  fetch "https://get.helm.sh/helm-v$HELM-$OS-$ARCH.tar.gz" "kubernetes-helm=$HELM" helm
  ;;
release)
  hack/tools.sh helm
  have zip || fetch "" zip zip
  ;;
envtest)
  [[ $OS == linux ]] || die "the runner and the sandbox, which this runs as plain processes, need Linux."
  hack/tools.sh kubectl
  fetch "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v$ENVTEST/envtest-v$ENVTEST-$OS-$ARCH.tar.gz" \
    "kubernetes-server=$KUBERNETES etcd" kube-apiserver etcd
  ;;
model-servers)
  fetch "" "llama.cpp=$LLAMA_CPP=cpu*" llama-server
  fetch "" "ollama=$OLLAMA=cpu*" ollama
  ;;
gitea)
  fetch "" "gitea=$GITEA" gitea
  ;;
seaweedfs)
  fetch "" "seaweedfs=$SEAWEEDFS" weed
  ;;
test)
  hack/tools.sh envtest
  hack/tools.sh gitea
  hack/tools.sh helm
  hack/tools.sh model-servers
  hack/tools.sh seaweedfs
  have tmux || fetch "" tmux tmux
  have git || fetch "" git git
  have git-lfs || fetch "" git-lfs git-lfs
  have patch || fetch "" patch patch
  find_chromium >/dev/null || debian chromium-headless-shell
  present promtool ||
    download "https://github.com/prometheus/prometheus/releases/download/v$PROMETHEUS/prometheus-$PROMETHEUS.$OS-$ARCH.tar.gz" promtool ||
    unpack prometheus promtool
  ;;
screenshots)
  hack/tools.sh test
  have pngquant || debian pngquant
  ;;
kind)
  hack/tools.sh kubectl
  fetch "https://github.com/kubernetes-sigs/kind/releases/download/v$KIND/kind-$OS-$ARCH" "kubernetes-kind=$KIND" kind
  ;;
lint)
  fetch "https://github.com/golangci/golangci-lint/releases/download/v$GOLANGCI_LINT/golangci-lint-$GOLANGCI_LINT-$OS-$ARCH.tar.gz" \
    "golangci-lint=$GOLANGCI_LINT" golangci-lint
  fetch "https://github.com/rhysd/actionlint/releases/download/v$ACTIONLINT/actionlint_${ACTIONLINT}_${OS}_$ARCH.tar.gz" \
    "actionlint=$ACTIONLINT" actionlint
  have shellcheck || fetch "" shellcheck shellcheck
  ;;
node)
  hack/tools.sh envtest
  fetch "" "kubernetes-server=$KUBERNETES coredns" kubelet kube-controller-manager kube-scheduler kube-proxy coredns
  debian containerd runc containernetworking-plugins iptables iproute2 conntrack busybox-static openssl procps socat
  ;;
buildah)
  debian buildah mmdebstrap
  ;;
*)
  die "usage: $0 envtest | test | model-servers | gitea | seaweedfs | screenshots | kubectl | helm | release | kind | lint | node | buildah"
  ;;
esac
