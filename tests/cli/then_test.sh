#!/bin/bash
# Steps joined by `then`.
# shellcheck disable=SC1010
. "$(dirname "$0")/lib.sh"

set_up() {
    printf '%s\n' id,customer,placed,amount 1,a,2024-01-03,10.50 2,b,2024-01-09,3 3,a,2024-02-01,7 \
        4,z,2024-02-01,1 >orders.csv
    printf '%s\n' id,country a,NO b,SE >customers.csv
}
REVENUE=(quern join --by customer=id orders.csv customers.csv
    then group --by "country,placed:month" --sum amount then sort --by sum_amount:num:desc)

test_each_step_reads_the_one_before() {
    for where in threads processes; do
        run "${REVENUE[@]}" --on $where
        expect_output country,placed,sum_amount NO,2024-01,10.50 NO,2024-02,7 SE,2024-01,3
        expect_no_message
    done
}

test_types_and_nulls_reach_the_output() {
    run quern group orders.csv --by customer --sum amount \
        then join --left --by customer=id customers.csv then sort --by customer:desc --to jsonl
    expect_output '{"customer":"z","sum_amount":1,"country":null}' \
        '{"customer":"b","sum_amount":3,"country":"SE"}' \
        '{"customer":"a","sum_amount":17.50,"country":"NO"}'
}

test_results_keep_the_format_of_the_first_input() {
    tr , ';' <orders.csv >semicolons.csv
    run quern group semicolons.csv --by customer --count then sort --by count:num:desc
    expect_output 'customer;count' 'a;2' 'b;1' 'z;1'
    printf '%s\n' '{"u":{"id":1},"n":2}' '{"u":{"id":1},"n":null}' '{"u":{"id":2},"n":5}' >e.jsonl
    run quern grep id e.jsonl then group --by u.id --sum n then sort --by sum_n:num:desc
    expect_output '{"u.id":"2","sum_n":5}' '{"u.id":"1","sum_n":2}'
    echo 'b a b' | run quern wordcount then sort --by count:num:desc
    expect_output $'b\t2' $'a\t1'
}

test_lines_are_read_as_from_a_pipe() {
    run quern grep -v ,z, --format lines orders.csv then group --by customer --count
    expect_output customer,count a,2 b,1
    run quern sort customers.csv then run --map 'tr A-Z a-z' then uniq
    expect_output $'a\tno' $'b\tse'
}

test_jobs_in_c_are_steps() {
    echo 'b a b' >words
    run quern run "$QUERN_SOURCE_DIR/examples/wordcount.c" words then sort --by value:num:desc \
        then run "$QUERN_SOURCE_DIR/examples/reverse_links.c"
    expect_output $'1\ta' $'2\tb'
}

test_an_option_for_the_whole_may_stand_in_any_step_once() {
    run quern sort -o out.csv customers.csv --workers 2 then uniq
    expect_file out.csv id,country a,NO b,SE
    expect_failure 2 '--workers is for the whole pipeline' \
        quern sort --workers 2 customers.csv then uniq --workers 2
}

test_reading_options_belong_to_their_step() {
    run quern sort orders.csv --where 'amount>2' then group --where customer=a --count
    expect_output count 2
}

test_options_that_leave_out_lines_are_not_ignored_on_rows() {
    for option in --footer --skip-lines; do
        expect_failure 2 'cannot leave out rows of an earlier step' \
            quern sort orders.csv then group $option 1 --count
    done
    run quern sort orders.csv then join --by customer=id customers.csv --footer 1 then group --count
    expect_output count 2
    printf '%s\n' b c a | run quern sort then select --footer 1
    expect_output a b
}

test_the_word_then_is_not_always_a_step() {
    printf '%s\n' now then >./then
    run quern grep then ./then
    expect_output then
    run quern grep -e then ./then then uniq -c
    expect_output $'then\t1'
    expect_failure 2 ./then quern sort then
    expect_failure 2 "did you mean 'group'" quern sort orders.csv then grup
    expect_failure 2 'cannot be a step' quern sort orders.csv then check --map cat
}

test_mistakes_in_the_last_step_are_found_before_the_first_starts() {
    echo 5,a,never,1 >>orders.csv
    local first=(quern group orders.csv --by placed:month --sum amount then)
    expect_failure 1 "step 2 (sort): the results of step 1 (group): no column 'sum'" \
        "${first[@]}" sort --by sum
    expect_failure 1 "customers.csv: no column 'month'" \
        "${first[@]}" join --by placed=month customers.csv
    expect_failure 1 'No such file' "${first[@]}" sort -o missing/out.csv
    expect_failure 1 'step 1 (group): orders.csv:6' "${first[@]}" sort -o out.csv
    expect_missing out.csv
}

test_a_bad_record_in_a_later_step_is_shown() {
    echo 5,a,2024-03-01,lots >>orders.csv
    expect_failure 1 "the row is id='5', customer='a', placed='2024-03-01', amount='lots'" \
        "${REVENUE[@]}"
    expect_message 'step 2 (group)'
    run quern sort orders.csv then group --sum amount --skip-bad-records 1
    expect_output sum_amount 21.50
    expect_message "amount='lots'"
}

test_numbers_with_a_decimal_comma_are_not_misread_in_a_later_step() {
    printf '%s\n' 'customer;amount' 'a;1.250' 'b;10,50' >german.csv
    local first=(quern join --by customer=id german.csv customers.csv then group --sum amount)
    expect_failure 1 "'1.250'" "${first[@]}"
    expect_message "after \`then group\`, give --"
    run "${first[@]}" --by country --decimal-comma then select --let x=sum_amount/100 \
        then group --sum x
    expect_output sum_x 12.605
}

test_describe_is_a_step_like_any_other() {
    run quern describe customers.csv then select --columns column,distinct
    expect_output column,distinct id,2 country,2
}

test_an_empty_result_goes_on_with_its_columns() {
    run quern grep --where 'amount>99' orders.csv then group --by customer --count then sort
    expect_output customer,count
}

test_the_output_does_not_harm_the_input_of_an_earlier_step() {
    run quern sort --by id:desc customers.csv then grep . -o customers.csv
    expect_file customers.csv id,country b,SE a,NO
    mkdir sales
    cp orders.csv sales
    run quern group sales --count then sort -o sales/total.csv
    expect_failure 2 'would be overwritten unread' quern group sales --count then sort -o sales/total.csv
    run quern group sales --count then sort -o sales/total.csv --replace
    expect_file sales/total.csv count 4
}

test_a_pipeline_resumes_at_the_step_that_failed() {
    local steps=(quern group orders.csv --by customer --count then run --map 'cat && cat ready'
        then sort --work work --attempts 2 -o out --stats stats)
    expect_failure 1 'step 2 (run)' "${steps[@]}"
    expect_failure 1 'give --resume' "${steps[@]}"
    for object in work/*/*.object; do
        printf '?' | dd of="$object" bs=1 seek=5 conv=notrunc status=none
    done
    expect_failure 1 'step 2 (run)' "${steps[@]}" --resume
    touch ready
    run "${steps[@]}" --resume
    expect_file out $'a\t2' $'b\t1' $'z\t1'
    expect_contains stats '"resumed": 2'
    expect_missing work/quern-work
}

test_stats_and_report_show_the_steps_and_the_sorts_that_ran() {
    run quern sort --by amount:num orders.csv then group --by customer --count \
        then grep --where 'count>1' --stats stats --report report.html
    expect_equal '4 4,4 3,3 1,' "$(python3 -c 'import json
for step in json.load(open("stats"))["steps"]: print(step["rows_in"], step["rows_out"], end=",")')"
    expect_contains stats '"reduce_tasks": 1,'
    expect_contains report.html '"title":"step 3 (grep)","reads":[1]'
    expect_contains report.html '"command":"sort then group then grep"'
}

test_a_sort_is_left_out_only_if_no_later_step_can_see_it() {
    local first=(quern sort --by amount:num orders.csv then grep --where 'id>1' then sort
        then select --columns "id,customer" then shard --by customer then)
    run "${first[@]}" uniq --stats stats
    expect_output id,customer 2,b 3,a 4,z
    expect_contains stats '"reduce_tasks": 1,'
    run "${first[@]}" group --first id --last id
    expect_output first_id,last_id 3,4
    run quern sort --by amount:num orders.csv then select --limit 1 then group --sum id
    expect_output sum_id 4
}

steps_in() {
    python3 -c 'import json, sys
for step in json.load(open(sys.argv[1]))["steps"]:
    print(step["rows_in"], step["rows_out"], "inside" * step["inside_neighbour"], end=",")' "$1"
}

test_steps_that_only_map_run_inside_their_neighbour() {
    { echo id,customer && seq 1000 | sed 's/.*\(.\)/&,\1/' | tr 0-3 a | sed 's/^[^,]*/1/'; } >many.csv
    for where in threads processes; do
        run quern join --by customer=id many.csv customers.csv then select --let n=id*2 \
            then group --by country --sum n then select --let half=sum_n/2 then grep NO \
            --on $where --split-size 1K --stats stats
        expect_output country,sum_n,half NO,800,400
        expect_equal '1002 400 inside,400 400 inside,400 1 ,1 1 inside,1 1 inside,' "$(steps_in stats)"
    done
}

test_a_failure_names_the_step_also_inside_another() {
    local steps=(quern select orders.csv --let a=id*2 then select --let b=amount*2
        then group --by placed:month --first customer then select --let c=first_customer*2)
    for where in threads processes; do
        expect_failure 1 "quern: step 4 (select): the results of step 3 (group): field first_customer" \
            "${steps[@]}" --on $where
    done
    echo 5,a,never,1 >>orders.csv
    expect_failure 1 "quern: step 3 (group): the results of step 2 (select): field placed" "${steps[@]}"
    sed -i s/10.50/lots/ orders.csv
    expect_failure 1 "quern: step 2 (select): the results of step 1 (select): field amount" "${steps[@]}"
    sed -i s/^1,/one,/ orders.csv
    expect_failure 1 "quern: step 1 (select): orders.csv:2: field id" "${steps[@]}"
}

test_the_cache_keeps_what_several_steps_made_of_a_file() {
    local first=(quern select orders.csv --let n=amount*2 --cache cache --stats stats then group)
    run "${first[@]}" --sum n
    run "${first[@]}" --sum n
    expect_output sum_n 43.00
    expect_contains stats '"cache_reused_tasks": 1'
    expect_equal '4 4 inside,4 1 ,' "$(steps_in stats)"
    run "${first[@]}" --sum id
    expect_output sum_id 10
}

test_side_outputs_appear_only_with_the_last_output() {
    cat >note.c <<'END'
#include <quern.h>
static void map(quern_task *task, quern_bytes line)
{
    quern_emit_to(task, "seen", line, (quern_bytes){0});
    quern_emit(task, line, quern_text("x"));
}
QUERN_JOB(.map = map, .pure = true);
END
    printf '%s\n' b a >letters
    echo old >first
    local steps=(quern run note.c letters --side-output seen=first --split-size 2 then sort
        then run note.c --side-output seen=second then group -o out)
    for where in --on=threads --work=work; do
        expect_failure 1 'step 4 (group)' "${steps[@]}" --sum value $where
        expect_file first old
        expect_missing second
        run "${steps[@]}" --count $where
        expect_file first b a
        expect_file second $'a\tx' $'b\tx'
        echo old >first
        rm second
    done
    expect_failure 2 'another output has that' "${steps[@]/seen=second/seen=first}"
}

run_tests "$@"
