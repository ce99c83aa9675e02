# shellcheck shell=bash
# The jobs that the cases run on the machines of nodes.sh.
. "$(dirname "${BASH_SOURCE[0]}")/nodes.sh"

GATED=$QUERN_SOURCE_DIR/tests/cluster/gated.c
JOBS=(wordcount sort compiled piped)
# shellcheck disable=SC2034
HOSTS=ssh:n1,n2,n3

make_text() {
    zcat /usr/share/dictd/gcide.dict.dz | head -c 3000000 >text
}

# job NAME ARGUMENT...
job() {
    case $1 in
    compiled) quern run "$QUERN_SOURCE_DIR/examples/wordcount.c" "${@:2}" ;;
    piped) quern run --map "tr ' ' '\n'" --reduce 'uniq -c' "${@:2}" ;;
    *) quern "$@" ;;
    esac
}

expect_local_bytes() {
    local name
    for name in "${JOBS[@]}"; do
        job "$name" text -o "$name.local"
        [[ -s $name.local ]]
        expect_same "$name.local" "$name.$1"
    done
}

# start_gated OPTION...: leaves the master in $master, with a map task waiting on each node.
start_gated() {
    mkdir -p gates
    quern run "$GATED" text -o counts --split-size 200K "$@" 2>messages &
    master=$!
    wait_until test -e gates/n1.map -a -e gates/n2.map -a -e gates/n3.map
}

finish_gated() {
    touch gates/all.{map,reduce}.go
    wait "$master" || fail "$(<messages)"
    expect_same <(quern wordcount text) counts
}
