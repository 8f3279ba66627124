#!/usr/bin/env bash
# A real one-node Kubernetes cluster for a machine with no Docker engine and no image registry. It
# lives in its own network, mount, PID and cgroup namespaces, changes no setting of the machine's
# kernel, and has no route out. It needs root and cgroup v1. It does not enforce NetworkPolicy.
#
#   node.sh usable             succeed if this machine can run it
#   node.sh up KUBECONFIG      start it, and write a kubeconfig that reaches it on loopback
#   node.sh load IMAGE.tar     import an image
#   node.sh reach HOST PORT    let pods reach one server outside; prints the host name to use
#   node.sh outage SECONDS     take the API server away for a time
#   node.sh down               stop it, and remove everything
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# A short path, for the sockets' sake, and one for each checkout.
NAME=parley-node-$(cksum <<<"$ROOT" | cut -d' ' -f1)
DIR=/var/tmp/$NAME
IP=10.200.0.1
PAUSE=localhost/busybox:node
FREE_VOLUMES=60
export KUBECONFIG=$DIR/kubeconfig

write_credentials() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=node -keyout "$DIR/pki/key" -out "$DIR/pki/crt" \
    -addext "subjectAltName=IP:$IP,IP:10.96.0.1,IP:127.0.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=front-proxy -keyout "$DIR/pki/proxy.key" -out "$DIR/pki/proxy.crt" 2>/dev/null
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$DIR/pki/tokens"
  {
    kubectl config set-cluster parley-demo --server="https://$IP:6443" --certificate-authority="$DIR/pki/crt" --embed-certs
    kubectl config set-credentials admin --token="$token"
    kubectl config set-context parley-demo --cluster=parley-demo --user=admin
    kubectl config use-context parley-demo
  } >/dev/null
}

write_config() {
  cat >"$DIR/cni/10-pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods0", "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "dataDir": "$DIR/ipam", "ranges": [[{"subnet": "10.244.0.0/16"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >"$DIR/containerd.toml" <<END
version = 2
root = "$DIR/containerd"
state = "/run/containerd"
[grpc]
address = "$DIR/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$DIR/cni"
END
  touch "$DIR/hosts"
  cat >"$DIR/Corefile" <<END
.:53 {
  bind $IP
  hosts $DIR/hosts {
    reload 1s
    fallthrough
  }
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG parley-demo
  }
}
END
  cat >"$DIR/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$DIR/containerd.sock
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: $DIR/pki/proxy.crt}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 0
maxPods: 250
resolvConf: ""
clusterDNS: [$IP]
clusterDomain: cluster.local
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi, nodefs.available: 0%, imagefs.available: 0%}
podLogsDir: $DIR/log/pods
featureGates: {KubeletInUserNamespace: true}
END
}

# The image that holds each pod's namespaces: busybox, asleep.
write_pause_image() {
  local work=$DIR/image
  mkdir -p "$work/root/bin"
  cp "$(command -v busybox)" "$work/root/bin/"
  for applet in $(busybox --list); do [[ -e $work/root/bin/$applet ]] || ln -s busybox "$work/root/bin/$applet"; done
  tar -C "$work/root" -cf "$work/layer.tar" .
  printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$(sha256sum "$work/layer.tar" | cut -d' ' -f1)" >"$work/config.json"
  echo "[{\"Config\":\"config.json\",\"RepoTags\":[\"$PAUSE\"],\"Layers\":[\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf "$DIR/pause.tar" manifest.json config.json layer.tar
}

# Stands in for a provisioner: removes the volumes that have been released, and keeps some free.
provision() {
  local volumes name phase
  volumes=$(kubectl get pv -l parley.dev/node-volume --no-headers -o custom-columns=:metadata.name,:status.phase) || return 0
  while read -r name phase; do
    if [[ $phase == Released ]]; then kubectl delete pv "$name" --wait=false && rm -rf "${DIR:?}/volumes/$name"; fi
  done <<<"$volumes"
  for _ in $(seq "$(grep -cE 'Available|Pending' <<<"$volumes")" $((FREE_VOLUMES - 1))); do
    name=volume-$(openssl rand -hex 4)
    mkdir -m 777 "$DIR/volumes/$name"
    echo "---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $name, labels: {parley.dev/node-volume: ''}}, spec: {storageClassName: standard,
  capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], hostPath: {path: $DIR/volumes/$name}}}"
  done | ifne kubectl create -f -
}

ifne() { local input; input=$(cat); [[ -z $input ]] || "$@" <<<"$input"; }
load() { quietly ctr -a "$DIR/containerd.sock" -n k8s.io images import "$1"; }
start() { "$@" >>"$DIR/log/$1.log" 2>&1 & }

isolate() {
  mount -t sysfs sysfs /sys
  mount -t tmpfs cgroup /sys/fs/cgroup
  while IFS=: read -r _ name _; do
    [[ -n $name ]] || continue
    mkdir "/sys/fs/cgroup/${name#name=}"
    mount -t cgroup -o "$([[ $name != name=* ]] || echo none,)$name" cgroup "/sys/fs/cgroup/${name#name=}"
  done </proc/self/cgroup
  mkdir -p /var/lib/cni /var/log/containers /var/lib/kubelet
  for folder in /run /var/lib/cni /var/log/containers; do mount -t tmpfs tmpfs $folder; done
  mount --bind "$DIR/kubelet" /var/lib/kubelet
  # The kubelet writes these settings of the whole machine, so it gets copies of its own.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat /proc/sys/$setting >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" /proc/sys/$setting
  done
  mount --make-rshared /
  hostname parley-node
  ip link set lo up
  ip link add node0 type bridge
  ip addr add $IP/24 dev node0
  ip link set node0 up
  ip route add default dev node0
  sysctl -qw net.ipv4.ip_forward=1
}

# Keeps the API server running, except while the file "outage" exists.
keep_api_server() {
  while :; do
    [[ -e $DIR/outage ]] || kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$IP --service-cluster-ip-range=10.96.0.0/16 \
      --tls-cert-file="$DIR/pki/crt" --tls-private-key-file="$DIR/pki/key" --token-auth-file="$DIR/pki/tokens" \
      --service-account-key-file="$DIR/pki/key" --service-account-signing-key-file="$DIR/pki/key" \
      --service-account-issuer=https://kubernetes.default.svc --authorization-mode=Node,RBAC \
      --proxy-client-cert-file="$DIR/pki/proxy.crt" --proxy-client-key-file="$DIR/pki/proxy.key" \
      --requestheader-client-ca-file="$DIR/pki/proxy.crt" --requestheader-allowed-names=front-proxy \
      --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
      --requestheader-extra-headers-prefix=X-Remote-Extra- --enable-aggregator-routing \
      --kubelet-client-certificate="$DIR/pki/proxy.crt" --kubelet-client-key="$DIR/pki/proxy.key" \
      --enable-admission-plugins=OwnerReferencesPermissionEnforcement --kubelet-preferred-address-types=InternalIP || true
    sleep 0.5
  done
}

# The node's first process.
boot() {
  isolate
  start socat "UNIX-LISTEN:$DIR/api.sock,fork" TCP:$IP:6443,nodelay
  start containerd -c "$DIR/containerd.toml"
  start etcd --data-dir "$DIR/etcd" --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  start keep_api_server
  retry 60 load "$DIR/pause.tar"
  retry 60 kubectl get --raw /readyz
  # After an outage, the default grace would take the one node for dead, and its pods out of their Services.
  start kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 --node-monitor-grace-period=1h \
    --service-account-private-key-file="$DIR/pki/key" --root-ca-file="$DIR/pki/crt" --flex-volume-plugin-dir="$DIR/flex"
  start coredns -conf "$DIR/Corefile"
  start kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
  start kubelet --kubeconfig="$KUBECONFIG" --config="$DIR/kubelet.yaml" --cert-dir="$DIR/pki" --node-ip=$IP --volume-plugin-dir="$DIR/flex"
  start kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr=10.244.0.0/16 --oom-score-adj=0 --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
  kubectl create -f - <<<'{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: kubernetes.io/no-provisioner,
    metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}'
  while :; do
    provision >>"$DIR/log/provision.log" 2>&1 || true
    sleep 20
  done
}

# The node's first process, as the machine numbers it. It fails if the node is not running.
first_process() {
  local pid
  pid=$(pgrep -P "$(cat "$DIR/pid" 2>/dev/null)" 2>/dev/null) && grep -qz '^boot$' "/proc/$pid/cmdline" && echo "$pid"
}

# relay FROM TO [PREFIX...]: a socat that lasts until the node goes down.
relay() {
  setsid "${@:3}" socat "$1" "$2" </dev/null >>"$DIR/log/relay.log" 2>&1 &
  echo $! >>"$DIR/relays"
}

up() {
  down
  mkdir -m 700 "$DIR"
  mkdir "$DIR"/{log,cni,pki,volumes,kubelet}
  write_credentials
  write_config
  write_pause_image
  # A cgroup below the caller's own, in each hierarchy.
  while IFS=: read -r _ name path; do
    [[ -z $name ]] || echo "/sys/fs/cgroup/${name#name=}${path%/}/$NAME"
  done </proc/self/cgroup >"$DIR/cgroups"
  (
    while read -r group; do
      mkdir -p "$group"
      for file in cpuset.cpus cpuset.mems; do [[ ! -e $group/$file ]] || cat "$group/../$file" >"$group/$file"; done
      echo $BASHPID >"$group/cgroup.procs"
    done <"$DIR/cgroups"
    echo $BASHPID >"$DIR/pid"
    exec setsid env -i PATH="$PATH" HOME="$DIR" unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc hack/node.sh boot
  ) </dev/null >"$DIR/log/boot.log" 2>&1 &

  local port=16443
  while [[ -n $(ss -Hltn "sport = :$port") ]]; do port=$((port + 1)); done
  relay "TCP-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=128" "UNIX-CONNECT:$DIR/api.sock"
  (umask 077 && sed "s#https://$IP:6443#https://127.0.0.1:$port#" "$KUBECONFIG" >"$1")
  export KUBECONFIG=$1
  { retry 90 kubectl wait --for=condition=Ready node/parley-node --timeout=1s && retry 60 kubectl get serviceaccount default; } ||
    die "the node did not start: see $DIR/log"
}

reach() {
  local host=$1 port=$2 socket
  socket=$DIR/out-$port.sock
  if [[ -e $socket ]]; then
    [[ $(cat "$socket.host") == "$host" ]] || die "port $port already leads to $(cat "$socket.host"): run make down first"
  else
    echo "$host" >"$socket.host"
    relay "UNIX-LISTEN:$socket,fork" "TCP:$host:$port"
    relay "TCP-LISTEN:$port,bind=$IP,fork,reuseaddr" "UNIX-CONNECT:$socket" nsenter -t "$(first_process)" -n
  fi
  if [[ $host == localhost || $host =~ ^[0-9.]+$ || $host == \[* ]]; then
    echo $IP
  else
    echo "$IP $host" >>"$DIR/hosts"
    echo "$host"
  fi
}

# outage SECONDS: kills the API server, and starts it again after that long.
outage() {
  touch "$DIR/outage"
  pkill -KILL --ns "$(first_process)" --nslist pid -x kube-apiserver
  sleep "$1"
  rm "$DIR/outage"
}

down() {
  [[ -e $DIR ]] || return 0
  local pid
  if pid=$(first_process); then
    kill -KILL "$pid"
    retry 60 test ! -e "/proc/$pid/root/."
  fi
  [[ ! -e $DIR/relays ]] || while read -r pid; do
    if grep -qs "$DIR" "/proc/$pid/cmdline"; then kill -- "-$pid"; fi
  done <"$DIR/relays"
  [[ ! -e $DIR/cgroups ]] || while read -r group; do
    [[ ! -d $group ]] || retry 60 find "$group" -depth -type d -delete
  done <"$DIR/cgroups"
  rm -rf "$DIR"
}

usable() {
  [[ $(uname -s) == Linux ]] && ((EUID == 0)) && have apt-get && grep -q :memory: /proc/self/cgroup &&
    unshare --net --mount --pid --fork true 2>/dev/null
}

case ${1:-} in
usable | up | load | reach | outage | down | boot) "$@" ;;
*) die "usage: $0 usable | up KUBECONFIG | load IMAGE.tar | reach HOST PORT | outage SECONDS | down" ;;
esac
