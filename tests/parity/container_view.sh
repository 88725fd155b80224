# Prints what a process can see and do in its container, one fact a line. See compare_containers.py.
show() { topic=$1; shift; "$@" 2>&1 | sed "s|^|$topic: |"; }
files() { for file; do [ -f "$file" ] && grep -H '' "$file"; done 2>/dev/null; }
modes() { stat -c '%N %A %u:%g %t,%T' "$@"; }
attempt() { if (eval "$1") >/dev/null 2>&1; then echo "can: $1"; else echo "cannot: $1"; fi; }

show status grep -E '^(Umask|Pid|PPid|NSpgid|NSsid|[UG]id|Groups|Sig(Blk|Ign)|Cap|NoNewPrivs|Seccomp|THP|Spec|Cpus_allowed_list)' /proc/1/status
show process files /proc/1/oom_score_adj /proc/1/personality /proc/1/uid_map /proc/1/loginuid /proc/1/timerslack_ns
show process modes /proc/1/cwd /proc/1/fd/[012]
echo descriptors: /proc/1/fd/*
show stream stat -L -c '%n %A %u:%g' /proc/1/fd/[012]
show limit cat /proc/1/limits
show environment sh -c 'tr "\0" "\n" < /proc/1/environ'
show mount-order awk '$5 == "/" { print "the root is number", NR }' /proc/1/mountinfo
show mount awk '{ for (i = 7; $i != "-"; i++); print $5, $6, (i > 7 ? $7 : "private"), $(i + 1), $(i + 2), $(i + 3) }' /proc/1/mountinfo
show file modes / /dev /dev/* /dev/pts/* /proc /sys /sys/fs/cgroup /sys/fs/cgroup/* /volume /memory /etc/host* /etc/resolv.conf /etc/mtab
show file modes /var/run/secrets/kubernetes.io/serviceaccount /var/run/secrets/kubernetes.io/serviceaccount/..data/*
show etc files /etc/hosts /etc/hostname /etc/resolv.conf
show cgroup cat /proc/1/cgroup
cd /sys/fs/cgroup
show cgroup files cpu/cpu.cfs_* cpu/cpu.shares cpuset/cpuset.cpus cpuset/cpuset.mems cpuset/cgroup.clone_children devices/devices.list pids/pids.max \
    memory/memory.*limit_in_bytes memory/memory.swappiness cgroup.controllers cpu.max cpu.weight memory.max memory.swap.max memory.oom.group pids.max
show cgroup grep -s hierarchical memory/memory.stat
cd /
show address ip -o address
show link ip -o link
show route ip route
show route ip -6 route
show network ls /sys/class/net
show sysctl files /proc/sys/net/core/* /proc/sys/net/unix/* /proc/sys/net/ipv4/* /proc/sys/net/ipv[46]/conf/eth0/* /proc/sys/net/ipv[46]/conf/all/* \
    /proc/sys/kernel/shm* /proc/sys/kernel/msg* /proc/sys/kernel/sem /proc/sys/kernel/domainname /proc/sys/fs/mqueue/*

attempt 'hostname other'
attempt 'ping -c1 -W1 127.0.0.1'
attempt 'ping -c1 -W1 ::1'
attempt 'ip link add one type veth'
attempt 'mkdir /tmp/m && mount -t tmpfs none /tmp/m'
attempt 'unshare -U true'
attempt 'unshare -Urm true'
attempt 'unshare -n true'
attempt 'unshare -mpf --mount-proc true'
attempt 'chroot / true'
attempt 'renice -n -1 $$'
attempt 'touch /tmp/f && chown 7:7 /tmp/f'
attempt 'mknod /tmp/null c 1 3 && : > /tmp/null'
attempt 'mknod /dev/shm/null c 1 3 && : > /dev/shm/null'
attempt 'echo 1 > /proc/sys/net/ipv4/ip_forward'
attempt 'echo > /dev/stdout'
attempt 'echo >> /etc/hosts'
attempt 'echo >> /etc/hostname'
attempt 'echo >> /etc/resolv.conf'
attempt ': > /dev/termination-log'
attempt 'mv /bin /moved && /moved/busybox mv /moved /bin'
for place in / /dev /dev/shm /volume /memory; do
    attempt "cp /bin/busybox $place/true && $place/true"
done
attempt 'touch /dev/mqueue/queue'
