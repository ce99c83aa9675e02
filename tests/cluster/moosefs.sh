# shellcheck shell=bash
# MooseFS for the machines of nodes.sh. Its servers run on the head, and each machine has a FUSE
# mount of its own at $SHARED, with the usual caches. They talk over a second network, so that a node
# can lose the master and keep its files, or the other way round.

STORAGE_SUBNET=10.78.0
STORAGE=$STORAGE_SUBNET.254
SHARED=/run/shared
MOOSE=/run/moosefs

has_chunkserver() {
    (($(df --output=size $SHARED | tail -n 1) > 0))
}

set_up_storage() {
    ip link add storage address 02:00:00:00:01:fe up type bridge
    ip address add $STORAGE/24 dev storage
    mkdir -p $SHARED $MOOSE/{master,chunkserver,chunks}
    mount -t tmpfs -o size=4G tmpfs $MOOSE/chunks
    printf 'MFSM NEW' >$MOOSE/master/metadata.mfs
    echo "$STORAGE_SUBNET.0/24 / rw,alldirs,maproot=0:0" >$MOOSE/exports
    echo $MOOSE/chunks >$MOOSE/disks
    local common=(WORKING_USER=root WORKING_GROUP=root NICE_LEVEL=0)
    printf '%s\n' "${common[@]}" DATA_PATH=$MOOSE/master EXPORTS_FILENAME=$MOOSE/exports \
        MATO{ML,CS,CL}_LISTEN_HOST=$STORAGE >$MOOSE/master.cfg
    printf '%s\n' "${common[@]}" DATA_PATH=$MOOSE/chunkserver HDD_CONF_FILENAME=$MOOSE/disks \
        MASTER_HOST=$STORAGE CSSERV_LISTEN_HOST=$STORAGE >$MOOSE/chunkserver.cfg
    {
        mfsmaster -c $MOOSE/master.cfg start && mfschunkserver -c $MOOSE/chunkserver.cfg start &&
            mfsmount $SHARED -H $STORAGE -o mfsnice=0
    } >$MOOSE/log 2>&1 || fail "MooseFS did not start: $(<$MOOSE/log)"
    mfssetgoal 1 $SHARED >/dev/null
    mfssettrashtime 0 $SHARED >/dev/null
    wait_until has_chunkserver
}

enter_storage() {
    cd "$(mktemp -d -p $SHARED)" || return
}

# attach_storage NUMBER: the node has begun with a copy of the head's mount.
attach_storage() {
    local node=n$1
    ip link add "$node-disk" up master storage type veth peer name eth1 \
        address "02:00:00:00:01:0$1" netns "$(first_process "$node")"
    on "$node" ip -batch - <<<"link set eth1 up
        address add $STORAGE_SUBNET.$1/24 dev eth1"
    on "$node" umount --lazy $SHARED
    on "$node" mfsmount $SHARED -H $STORAGE -o mfsnice=0 >>"$CLUSTER/$node.log" 2>&1
}

leave_storage() {
    cd /
    rm -rf "${SHARED:?}"/*
}
