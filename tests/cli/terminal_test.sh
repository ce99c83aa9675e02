#!/bin/bash
# The progress bar and the summary, in a real terminal with a real shell.
. "$(dirname "$0")/mishaps.sh"

BAR='^map +\[[=> ]+\]'
SUMMARY='^quern: done in [0-9.]+ s, 400 B in, 408 B out, [0-9]+ B/s, 2 workers'

terminal() {
    tmux -S "$case_root/tmux" -f /dev/null "$@"
}

# open_terminal COLUMNS: there, `job` maps 400 bytes, and holds the last 100 while `shut` exists.
open_terminal() {
    lines a b c gate >in
    counted in | sed 's/ *\t/ /' >expected
    touch shut
    printf '#!/bin/bash\nexec %s --attempts 2 "$@"\n' "${JOB[*]@Q}" >job
    chmod +x job
    PATH=$PWD:$PATH terminal new-session -d -x "$1" -y 20 \
        env -u NO_COLOR PS1='$ ' HISTFILE= bash --norc --noprofile
    trap 'screen; terminal kill-server' EXIT
    wait_until shows '^\$$'
    terminal pipe-pane -O "cat >'$PWD/written'"
}

enter() {
    terminal send-keys -l "$1"
    terminal send-keys Enter
}

screen() {
    terminal capture-pane -p -J -S - | sed -E 's/\s+/ /g; s/ $//; /^$/d'
}

shows() {
    screen | grep -qE -- "$1"
}

is_at_prompt() {
    [[ $(screen | tail -n 1) == '$' ]]
}

let_job_end() {
    wait_until test -s waiting
    rm shut
    wait_until is_at_prompt
}

# The report, which the job must have been asked for, tells when a bar would long have been due.
wait_past_bar() {
    wait_until grep -qsE '"ms":[0-9]{4}' report.html
}

# expect_screen FILE PATTERN...: under the command, there are just the file's lines and then these.
expect_screen() {
    local count line
    count=$(wc -l <"$1")
    screen | sed '1d; $d' >seen
    expect_same "$1" <(head -n "$count" seen)
    expect_equal $((count + $# - 1)) "$(wc -l <seen)"
    for line in "${@:2}"; do
        count=$((count + 1))
        [[ $(sed -n "${count}p" seen) =~ $line ]] || fail "line $count is not $line: $(<seen)"
    done
}

expect_nothing_drawn() {
    if grep -aE 'map|waiting|done in' written; then fail "progress was shown"; fi
}

test_the_bar_gives_way_to_the_result_and_a_summary() {
    open_terminal 110
    enter 'job in'
    wait_until shows "$BAR 75% 300/400 B [0-9]+ B/s [0-9.]+ s left [12/]+ workers$"
    let_job_end
    expect_screen expected "$SUMMARY$"
    expect_contains written $'\033[32m['
}

test_what_a_job_prints_stays_and_retries_are_counted() {
    open_terminal 110
    lines 'retry 1' b c gate >in
    lines print >late
    enter 'NO_COLOR=1 job in late --workers 1 -o out'
    wait_until shows "$BAR.* 1 retry$"
    let_job_end
    expect_screen /dev/null '^chatter$' '^quern: done in .* 1 worker, 1 retry$'
    if grep -aqE $'\033\\[[0-9;]*m' written; then fail "there was colour"; fi
}

test_the_bar_follows_the_width_of_the_window() {
    open_terminal 110
    # Lower down, since tmux scrolls as it folds lines, and what has left the top is out of reach.
    enter 'printf "\n%.0s" {1..9}; job in -o out'
    wait_until shows "$BAR 75%.*workers$"
    terminal resize-window -x 24
    wait_until shows '^map 75%[^[]*$'
    expect_equal 2 "$(screen | wc -l)"
    let_job_end
    expect_screen /dev/null '^quern: done in [0-9.]+ s$'
}

test_a_stream_has_no_end_to_count_down_to() {
    open_terminal 110
    enter '(while [ -e shut ]; do sleep .02; done; cat in) | job -o out'
    wait_until shows '^waiting for input \[ *<=> *\] [0-9.]+ s$'
    rm shut
    wait_until shows "$SUMMARY"
}

test_nothing_follows_a_result_into_a_pipe() {
    open_terminal 110
    enter 'job in | sort'
    wait_until shows "$BAR"
    let_job_end
    expect_screen expected
}

test_results_that_flow_while_the_job_runs_end_the_bar() {
    open_terminal 110
    enter 'job in --set shape=copy --report report.html'
    wait_past_bar
    wait_until shows '^c 1$'
    expect_equal 'c 1' "$(screen | tail -n 1)"
    let_job_end
    expect_screen expected "$SUMMARY"
}

test_the_summary_starts_a_line_after_a_result_that_ends_none() {
    open_terminal 110
    enter "(while [ -e shut ]; do sleep .02; done; printf 'b;a;') | quern sort --record-separator ';'"
    wait_until shows '^waiting'
    rm shut
    wait_until shows 'quern: done'
    terminal capture-pane -p | grep -qx 'a;b;'
}

test_a_pager_keeps_its_screen() {
    open_terminal 110
    # Once the pager has the terminal.
    enter '(until stty -a </dev/tty | grep -q -- -icanon; do sleep .02; done; job in --report report.html) | less -S'
    wait_past_bar
    rm shut
    wait_until shows '^gate'
    terminal send-keys q
    wait_until is_at_prompt
    expect_nothing_drawn
}

test_a_quiet_job_shows_nothing() {
    open_terminal 110
    enter 'job in --quiet --progress --report report.html'
    wait_past_bar
    let_job_end
    expect_screen expected
    expect_nothing_drawn
}

test_a_job_shows_its_bar_only_in_the_foreground() {
    open_terminal 110
    enter 'job in -o out --report report.html &'
    wait_past_bar
    expect_nothing_drawn
    enter fg
    wait_until shows "$BAR"
    let_job_end
    shows "$SUMMARY"
}

test_ctrl_c_takes_the_bar_away() {
    open_terminal 110
    enter 'job in -o out'
    wait_until shows "$BAR"
    terminal send-keys C-c
    wait_until is_at_prompt
    expect_screen /dev/null
    expect_missing out
}

run_tests "$@"
