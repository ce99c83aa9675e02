# shellcheck shell=bash
# Killing a master during its commit. For a test file that has included lib.sh.

# kill_at_call NUMBER COMMAND...: see jobs/kill_at_call.c. Fails if the command ends before that.
kill_at_call() {
    # shellcheck disable=SC2154 # lib.sh sets it
    local tool=$case_root/kill_at_call status=0
    [[ -e $tool ]] || cc -D_GNU_SOURCE -o "$tool" "$QUERN_SOURCE_DIR/tests/cli/jobs/kill_at_call.c" ||
        fail 'cc failed'
    # The leak checker cannot work under a tracer.
    # shellcheck disable=SC2031 # we are inside the subshell that set it
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 "$tool" "$@" >"$STDOUT" 2>"$STDERR" || status=$?
    ((status == 0 || status == 137)) || fail "exit status $status at call $1: $(<"$STDERR")"
    ((status))
}

# kill_at_every_call START CHECK COMMAND...: for each system call of the commit, calls START, kills
# the command there, runs it again, and calls CHECK. Sanitized builds are slow, and take a sample;
# so does a case that sets KILL_STEP.
kill_at_every_call() {
    local call step=${KILL_STEP:-1} found_committed=0 found_uncommitted=0
    [[ -z $QUERN_SANITIZE ]] || step=17
    for ((call = 1; ; call += step)); do
        "$1"
        kill_at_call $call "${@:3}" || break
        echo "killed at call $call" >"$case_root/log"
        run "${@:3}"
        if [[ $(<"$STDERR") == *'will not be written twice'* ]]; then
            found_committed=1
        else
            found_uncommitted=1
        fi
        "$2"
        expect_no_trace
    done
    [[ $QUERN_SANITIZE ]] || expect_no_message
    "$2"
    expect_no_trace
    ((found_committed && found_uncommitted)) || fail 'the kills did not fall on both sides of the commit'
}

expect_no_trace() {
    local path
    for path in .quern-* work/quern-work work/.quern-* */.quern-staging-*; do
        expect_missing "$path"
    done
}

# kill_after_commit START IS_COMMITTED COMMAND...: calls START and kills the command, ever later,
# until IS_COMMITTED succeeds.
kill_after_commit() {
    local call=1
    while "$1"; do
        kill_at_call $call "${@:3}" || fail 'the command was never killed after its commit'
        ! "$2" || return 0
        call=$((call + 8))
    done
}
