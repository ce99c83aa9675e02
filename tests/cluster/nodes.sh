# shellcheck shell=bash
# Three machines, n1 to n3, with real Slurm and sshd, for the cases of a test file.
#
# Sourcing this moves the file into namespaces of its own, so it reaches no other network, and every
# process ends with it. Each node has its own network, processes and name. They share the disk,
# except $PRIVATE, which is a different folder on each. With QUERN_TEST_FS=moosefs, a case works on
# MooseFS instead: see moosefs.sh.

if [[ ! -v QUERN_TEST_IS_ISOLATED ]]; then
    isolate=(env QUERN_TEST_IS_ISOLATED=1 unshare --net --pid --mount --uts --mount-proc --kill-child)
    ((EUID == 0)) || isolate=(sudo --preserve-env "${isolate[@]}")
    exec "${isolate[@]}" timeout --foreground 900 bash "$0" "$@"
fi

. "$(dirname "${BASH_SOURCE[0]}")/../cli/lib.sh"
unset "${!SLURM@}"

SUBNET=10.77.0
PRIVATE=/run/private
CLUSTER=/run/cluster
export SLURM_CONF=$CLUSTER/slurm.conf PATH=/run/bin:$PATH:/usr/sbin:/sbin

# How the machines come to see the folder of a case. On one disk, that takes nothing.
set_up_storage() { :; }
enter_storage() { :; }
attach_storage() { :; }
leave_storage() { :; }
# shellcheck source=tests/cluster/moosefs.sh
[[ ${QUERN_TEST_FS:-} != moosefs ]] || . "$(dirname "${BASH_SOURCE[0]}")/moosefs.sh"

set_up_head() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir /run/{bin,home,sshd} $PRIVATE
    hostname head
    printf '%s\n' "127.0.0.1 localhost" "$SUBNET.254 head" "$SUBNET.1 n1" "$SUBNET.2 n2" \
        "$SUBNET.3 n3" >/run/hosts
    mount --bind /run/hosts /etc/hosts
    ip link set lo up
    ip link add switch address 02:00:00:00:00:fe up type bridge
    ip address add $SUBNET.254/24 dev switch
}

set_up_ssh() {
    ssh-keygen -q -t ed25519 -N '' -f /run/key
    echo "* $(</run/key.pub)" >/run/known_hosts
    printf '%s\n' "IdentityFile /run/key" "UserKnownHostsFile /run/known_hosts" >/run/ssh_config
    printf '#!/bin/sh\nexec %s -F /run/ssh_config "$@"\n' "$(command -v ssh)" >/run/bin/ssh
    chmod +x /run/bin/ssh
    printf '%s\n' "HostKey /run/key" "AuthorizedKeysFile /run/key.pub" "StrictModes no" \
        "PidFile none" "Banner /run/hosts" "MaxStartups 100" "SetEnv HOME=/run/home" >/run/sshd_config
    echo "echo Welcome; echo 'Disk quota: 93%' >&2; printf 'no line end'" >/run/home/.bashrc
}

write_slurm_config() {
    cat <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmdSpoolDir=$CLUSTER/spool-%n
SlurmctldPidFile=$CLUSTER/head.pid
SlurmdPidFile=$CLUSTER/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
DefMemPerCPU=1024
SlurmdParameters=config_overrides
MessageTimeout=30
NodeName=n[1-3] CPUs=2 RealMemory=2048
PartitionName=main Nodes=ALL Default=YES
PartitionName=last Nodes=n3
PartitionName=closed Nodes=ALL State=DOWN
END
}

# boot NAME SCRIPT [UNSHARE_OPTION...]: runs the script as the first process of a machine.
boot() {
    unshare --pid --mount --mount-proc --uts --kill-child "${@:3}" \
        bash -ec "hostname $1; $2; wait" </dev/null >"$CLUSTER/$1.log" 2>&1 &
    echo $! >"$CLUSTER/$1.keeper"
    disown
    wait_until first_process "$1" >/dev/null
}

first_process() {
    pgrep --parent "$(<"$CLUSTER/$1.keeper")"
}

# on NODE COMMAND...
on() {
    nsenter --target "$(first_process "$1")" --net --pid --mount "${@:2}"
}

start_node() {
    local node=n$1
    boot "$node" "mount -t tmpfs tmpfs $PRIVATE
        until [[ -e $CLUSTER/$node.wired ]]; do sleep 0.02; done
        $(command -v sshd) -D -e -f /run/sshd_config & slurmd -D -N $node" --net
    ip link add "$node" up master switch type veth peer name eth0 address "02:00:00:00:00:0$1" \
        netns "$(first_process "$node")"
    on "$node" ip -batch - <<<"link set lo up
        link set eth0 up
        address add $SUBNET.$1/24 dev eth0"
    attach_storage "$1"
    touch "$CLUSTER/$node.wired"
}

nodes_are_ready() {
    [[ $(sinfo --noheader --partition main --states idle --responding --format %D) == 3 ]] &&
        for node in n1 n2 n3; do grep -q 'Server listening' "$CLUSTER/$node.log" || return; done
}

# A new cluster, until the case ends.
start_cluster() {
    trap stop_cluster EXIT
    mkdir -p $CLUSTER/state
    enter_storage
    # shellcheck disable=SC2031
    export XDG_CACHE_HOME=$PRIVATE/cache
    write_slurm_config >"$SLURM_CONF"
    mungekey --create --keyfile $CLUSTER/munge.key
    boot head "munged --foreground --force --socket $CLUSTER/munge.socket \
            --key-file $CLUSTER/munge.key --pid-file $CLUSTER/munge.pid --seed-file $CLUSTER/seed &
        until [[ -S $CLUSTER/munge.socket ]]; do sleep 0.02; done; slurmctld -D -c"
    wait_until grep -q 'Running as primary' $CLUSTER/head.log
    start_node 1
    start_node 2
    start_node 3
    wait_until nodes_are_ready
}

is_off() {
    ! first_process "$1" >/dev/null
}

# As a power cut does: nobody is told.
kill_node() {
    local process
    [[ $1 == head ]] || ip link delete "$1" 2>/dev/null || true
    ip link delete "$1-disk" 2>/dev/null || true
    if process=$(first_process "$1"); then
        kill -KILL "$process"
    fi
    wait_until is_off "$1"
}

# The node loses the network, but goes on running, and still reaches the disk.
cut_off() {
    ip link set "$1" nomaster
}

heal() {
    ip link set "$1" master switch
}

stop_cluster() {
    local status=$? machine
    ((status == 0)) || tail -n 5 $CLUSTER/*.log
    jobs -p | xargs --no-run-if-empty kill -KILL 2>/dev/null || true
    for machine in n1 n2 n3 head; do
        [[ ! -e $CLUSTER/$machine.keeper ]] || kill_node $machine
    done
    leave_storage
    rm -rf $CLUSTER "${PRIVATE:?}"/*
}

# What follows runs as in a shell that salloc has opened on all three nodes.
enter_allocation() {
    salloc --quiet --no-shell --no-kill --nodes 3 --exclusive
    SLURM_JOB_ID=$(squeue --noheader --format %i)
    export SLURM_JOB_ID SLURM_JOB_NODELIST='n[1-3]'
}

queue_is_empty() {
    local jobs
    jobs=$(squeue --noheader) && [[ -z $jobs ]]
}

# has_workers NODE COUNT: a worker that has no task is one process.
has_workers() {
    (($(on "$1" pgrep --count --exact quern) == $2))
}

expect_no_litter() {
    expect_same /dev/null <(find . -name '*quern-*' ! -name .quern-manifest)
}

set -e
set_up_head
set_up_ssh
set_up_storage
set +e
