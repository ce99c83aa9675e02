#!/bin/bash
# The checks of the manual notice what is wrong with a page.
. "$(dirname "$0")/lib.sh"

PATH=$QUERN_SOURCE_DIR/tests/docs:$PATH

test_a_page_runs_in_one_shell_beside_the_examples() {
    cat >page.md <<'END'
```console
$ cd examples; cat >words <<'EOF'
$ b
EOF
```
```sh
$ exit
```
1. In a list:
   ```console
   $ ls wordcount.c; quern sort \
       words missing
   wordcount.c
   quern: missing: No such file or directory
   $ echo $?; cat words
   1
   $ b
   ```
END
    run_with_status 1 run-examples page.md
    expect_contains "$STDOUT" 'page.md:15: $ echo' 'page.md:17: $ b' '2 of 4 commands'
    sed -i 's/\$ b/- b/' page.md
    run run-examples page.md
    expect_output 'page.md: 3 of 3 commands do as shown'
}

test_a_command_that_fails_in_silence_or_never_runs_is_named() {
    printf '%s\n' '```console' '$ false' '$ exit' '$ true' '```' >page.md
    run_with_status 1 run-examples page.md
    expect_contains "$STDOUT" 'page.md:2: $ false' 'fails in silence' 'page.md:4: $ true'
}

test_only_a_build_without_some_library_may_refuse_an_example() {
    printf '%s\n' '```console' '$ echo this quern was built without XZ' '```' >page.md
    QUERN_ABSENT=XZ run run-examples page.md
    QUERN_ABSENT='' run_with_status 1 run-examples page.md
}

test_a_broken_link_is_named() {
    cat >page.md <<'END'
# The `--top` option
[good](page.md#the---top-option), [far](https://example.org/x), `a[1](code)`
[bad](gone.md)
[bad](#gone)
END
    run_with_status 1 check-links page.md
    expect_file "$STDERR" 'page.md:3: gone.md: no such file' 'page.md:4: #gone: no such heading'
}

run_tests "$@"
