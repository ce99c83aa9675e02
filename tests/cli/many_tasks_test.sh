#!/bin/bash
# More tasks than the master keeps in memory, or plans ahead.
. "$(dirname "$0")/lib.sh"

# peak_kib OUTPUT COMMAND...
peak_kib() {
    python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "w"), check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$@"
}

test_memory_does_not_grow_with_the_tasks() {
    local lines=30000 peak
    [[ ! $QUERN_SANITIZE ]] || lines=5000 # a sanitizer is slow, and its memory is not ours
    seq 1000001 $((1000000 + lines)) >in
    peak=$(peak_kib out quern grep '7$' in --split-size 8 --memory 32M)
    expect_same <(grep '7$' in) out
    [[ $QUERN_SANITIZE ]] || ((peak < 22 * 1024)) || fail "$peak KiB were resident"
}

test_runs_are_merged_from_paged_notes() {
    seq 1005000 -1 1000001 >in
    run quern sort in --split-size 8 --work work
    expect_same <(sort in) "$STDOUT"
    expect_equal '' "$(ls -A work 2>/dev/null)"
}

run_tests "$@"
