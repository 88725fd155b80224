#!/usr/bin/env bash
# Process 1 of a node that runs Kubernetes' own kubelet, kube-proxy and containerd. See external_node.py.
set -euo pipefail
[ $$ = 1 ] || { echo "this changes mounts, so it runs only in namespaces of its own" >&2; exit 1; }
name=$1 address=$2

# What the kubelet and containerd write goes to this folder, or nowhere.
mount -t proc proc /proc
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs run /run
mount --bind lib /var/lib
mount --bind log /var/log
for group in fs kernel vm; do mount --bind -o ro "/proc/sys/$group" "/proc/sys/$group"; done
# The kubelet would set these for the whole machine, so it is shown files that already hold its values.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  shown=/run/${setting//\//.}
  echo "${setting#*=}" >"$shown"
  mount --bind -o ro "$shown" "/proc/sys/${setting%=*}"
done
# In this cgroup namespace, the root of each hierarchy is the cgroup that was made for the node.
mount -t tmpfs cgroups /sys/fs/cgroup
while read -r point type options; do
  mkdir -p "$point"
  mount -t "$type" -o "$options" cgroup "$point"
done <hierarchies
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then # On v2, only a cgroup with no process gives controllers to its children.
  mkdir /sys/fs/cgroup/init
  echo 0 >/sys/fs/cgroup/init/cgroup.procs
  for controller in $(</sys/fs/cgroup/cgroup.controllers); do echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control; done
fi
mount --make-rshared /
hostname "$name"

containerd --config containerd.toml &>log/containerd.log &
ctr --connect-timeout 60s -n k8s.io images import images.tar
kubelet --config kubelet.json --bootstrap-kubeconfig bootstrap.conf --kubeconfig /var/lib/kubelet.conf \
  --node-ip "$address" &>log/kubelet.log &
for _ in $(seq 600); do [ -e /var/lib/kubelet.conf ] && break || sleep 0.1; done
kube-proxy --kubeconfig /var/lib/kubelet.conf --proxy-mode nftables --masquerade-all \
  --oom-score-adj 0 --conntrack-max-per-core 0 &>log/kube-proxy.log &
wait -n
