# shellcheck shell=bash
# What the tests of failure share: the job jobs/mishap.c, inputs for it, and its processes.
. "$(dirname "${BASH_SOURCE[0]}")/built_job.sh" mishap

ulimit -c 0
MISHAP=$BUILT_JOB

# lines TEXT...: prints each as a line of 100 bytes, which is one task's input for $JOB.
lines() {
    printf '%-99s\n' "$@"
}
# shellcheck disable=SC2034 # the tests use it
JOB=(quern run "$MISHAP" --split-size 100 --workers 2)

# counted FILE: prints what the job makes of the file.
counted() {
    sort "$1" | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2\t\1/'
}

# expect_attempts COUNT WHAT: so many attempts have logged WHAT, such as "map 3".
expect_attempts() {
    expect_equal "$1" "$(grep -c "^$2 " log)"
}

# start COMMAND...: runs it in the background as $master, with SIGINT not ignored.
start() {
    env --default-signal "$@" <&0 >"$STDOUT" 2>"$STDERR" &
    master=$!
    trap 'kill -KILL "$master" 2>/dev/null || true' EXIT
}

# start_at_gate COMMAND...: the same, and returns once a task is held at a "gate" line.
start_at_gate() {
    touch shut
    start "$@"
    wait_until test -s waiting
}

# finish STATUS: $master must end with it.
finish() {
    local status=0
    wait "$master" 2>/dev/null || status=$?
    trap - EXIT
    ((status == $1)) || fail "exit status $status, not $1: $(<"$STDERR")"
}

# has_state PID LETTERS: as ps shows it. A process that has gone counts as a zombie, Z.
has_state() {
    local state=Z
    read -r _ _ state _ 2>/dev/null <"/proc/$1/stat" || true
    [[ $2 == *$state* ]]
}

# expect_all_dead: every attempt in `waiting`, and its parent, ends.
expect_all_dead() {
    local pid parent
    while read -r _ _ pid parent; do
        wait_until has_state "$pid" ZX
        wait_until has_state "$parent" ZX
    done <waiting
}

# figure FILE KEY...: prints a value of a --stats file.
figure() {
    python3 -c 'import functools, json, sys
print(functools.reduce(dict.get, sys.argv[2:], json.load(open(sys.argv[1]))))' "$@"
}
