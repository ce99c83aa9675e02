#!/bin/bash
# quern run: compiling a job, the cache, and loading.
. "$(dirname "$0")/lib.sh"

# write_job FILE EXPRESSION [FIRST_LINE]: a job that prints each line with that number.
write_job() {
    cat >"$1" <<END
${3:-}
#include <quern.h>
static void map(quern_task *task, quern_bytes line) { quern_emit_int(task, line, $2); }
QUERN_JOB(.map = map);
END
    echo x >in
}

# Makes $CC a compiler that adds a line to the file `compiled` whenever it makes an object.
count_compilations() {
    cat >counting-cc <<END
#!/bin/bash
[[ " \$* " == *' -E '* ]] || echo >>'$PWD/compiled'
exec cc "\$@"
END
    chmod +x counting-cc
    : >compiled
    export CC=$PWD/counting-cc
}

# expect_run NUMBER COMPILATIONS_SO_FAR ARGUMENT...
expect_run() {
    run quern run job.c in "${@:3}"
    expect_output "x"$'\t'"$1"
    expect_equal "$2" "$(wc -l <compiled)"
}

test_the_job_in_the_header_runs_as_written() {
    sed -n '/^ \*     #include/,/QUERN_JOB/ s/^ \* \{0,5\}//p' "$QUERN_SOURCE_DIR/include/quern.h" >job.c
    printf 'b a\nb\n' | run quern run job.c
    expect_output $'a\t1' $'b\t2'
    expect_no_message
}

test_a_job_is_compiled_again_only_when_its_source_or_a_header_changes() {
    count_compilations
    write_job job.c N '#include "n.h"'
    echo '#define N 1' >n.h
    expect_run 1 1
    touch job.c n.h
    echo '/* a comment */' >>job.c
    expect_run 1 1
    echo '#define N 2' >n.h
    expect_run 2 2
    write_job job.c 'N + 1' '#include "n.h"'
    expect_run 3 3
}

test_the_cache_tells_flags_compilers_and_builds_of_quern_apart() {
    count_compilations
    write_job job.c N
    expect_run 1 1 --cflags -DN=1
    expect_run 2 2 --cflags=-DN=2
    expect_run 1 2 --cflags -DN=1
    expect_run 1 3 --cflags '-DN=1 -fno-inline'
    cp counting-cc other-cc
    CC=$PWD/other-cc expect_run 1 4 --cflags -DN=1
    # Far from the build tree, too, the program finds its header.
    mkdir bin
    cp "$QUERN" bin/
    PATH=$PWD/bin:$PATH expect_run 1 5 --cflags -DN=1
}

test_a_compiler_that_is_replaced_in_place_compiles_again() {
    count_compilations
    write_job job.c 1
    mkdir bin
    mv counting-cc bin/
    export CC=counting-cc PATH=$PWD/bin:$PATH
    expect_run 1 1
    echo '# a later release' >>bin/counting-cc
    expect_run 1 2
}

test_flags_may_name_more_sources_and_libraries() {
    count_compilations
    write_job job.c 'number()' 'int number(void);'
    expect_failure 1 'undefined symbol: number; link its library' quern run job.c in
    echo 'int number(void) { return 4; }' >number.c
    expect_run 4 2 --cflags number.c
    for number in 5 6; do
        echo "int number(void) { return $number; }" >number.c
        cc -fPIC -c number.c
        ar rcs libnumber.a number.o
        expect_run $number $((number - 2)) --cflags '-L . -lnumber'
    done
}

test_the_compilers_errors_are_shown_as_they_are() {
    write_job job.c undeclared_name
    for _ in 1 2; do
        expect_failure 1 'quern: compiling job.c' quern run job.c in -o out
        expect_message job.c:3: error: undeclared_name
    done
    expect_missing out
    write_job job.c 1 '#include "absent.h"'
    expect_failure 1 'absent.h' quern run job.c in
    CC=absent-cc expect_failure 1 'the C compiler absent-cc was not found' quern run job.c in
}

test_a_function_of_the_wrong_shape_is_an_error_and_no_crash() {
    printf '%s\n' '#include <quern.h>' 'static void map(const char *line) {}' 'QUERN_JOB(.map = map);' >job.c
    expect_failure 1 'incompatible' quern run job.c /dev/null
}

test_the_cache_is_private() {
    write_job job.c 1
    umask 0
    XDG_CACHE_HOME=$PWD run quern run job.c in
    expect_equal 700 "$(stat -c %a quern)"
    chmod g+w quern
    XDG_CACHE_HOME=$PWD expect_failure 1 'other users can write' quern run job.c in
}

test_many_runs_may_compile_one_job_at_once() {
    write_job 'a job.c' 7
    for i in 1 2 3; do
        quern run 'a job.c' in -o out$i &
    done
    wait
    cat out1 out2 out3 | expect_file - $'x\t7' $'x\t7' $'x\t7'
}

test_a_built_job_needs_no_compiler() {
    write_job job.c 8
    cc -shared -fPIC -I "$QUERN_SOURCE_DIR/include" job.c -o job.so
    CC=false run quern run job.so in
    expect_output $'x\t8'
    expect_failure 2 'takes no --cflags' quern run job.so in --cflags -O3
}

test_what_is_no_job_is_refused() {
    echo 'int main(void) { return 0; }' >program.c
    echo 'const int quern_job_abi = 99; const char quern_job_entry[1];' >old.c
    cc -shared -fPIC old.c -o old.so
    echo text >text.so
    expect_failure 1 'end it with QUERN_JOB' quern run program.c /dev/null
    expect_failure 1 'built for version 99' quern run old.so /dev/null
    expect_failure 1 'text.so: ' quern run text.so /dev/null
    expect_failure 1 'absent.c: No such file' quern run absent.c /dev/null
    expect_failure 2 'name a .c or .so file before the inputs' quern run /dev/null program.c
    expect_failure 2 'JOB.c' quern run
}

test_what_a_job_prints_stays_out_of_its_results() {
    write_job job.c 'printf("seen\n")' '#include <stdio.h>'
    run quern run job.c in
    expect_output $'x\t5'
    expect_message seen
}

test_what_prepare_prints_stays_out_of_the_result() {
    write_job job.c 1 '#include <stdio.h>'
    sed -i '$d' job.c
    cat >>job.c <<'END'
static void prepare(quern_task *task, quern_job *job) { puts("loading"); }
QUERN_JOB(.map = map, .prepare = prepare);
END
    run quern run job.c in
    expect_output $'x\t1'
    expect_message loading
}

test_an_exit_on_threads_is_no_success() {
    write_job job.c '(exit(0), 1)' '#include <stdlib.h>'
    # shellcheck disable=SC2031 # the case runs in the subshell that set it
    export TSAN_OPTIONS="${TSAN_OPTIONS-} report_thread_leaks=0" # exit joins no thread
    expect_failure 1 'called exit' quern run job.c in --on threads
}

test_stats_write_over_no_side_file_or_side_output() {
    write_job job.c 1
    expect_failure 2 'write over in' quern run job.c --side-file list=in --stats in
    expect_failure 2 'write over ./side' quern run job.c in --side-output x=side --report ./side
    expect_file in x
}

run_tests "$@"
