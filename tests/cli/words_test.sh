#!/bin/bash
# What a word is under each option of wordcount and index, and --top.
. "$(dirname "$0")/lib.sh"

test_lower_knows_every_alphabet_and_keeps_stray_bytes() {
    printf 'The THE ÉTÉ été ΟΔΟΣ οδος Ⱥ CAF\311 ABCDEFGHIJKLMNOPQRSTUVWXYZ@[\n' | run quern wordcount --lower
    expect_output $'abcdefghijklmnopqrstuvwxyz@[\t1' $'caf\311\t1' $'the\t2' $'été\t2' $'οδος\t2' $'ⱥ\t1'
}

test_each_match_of_a_pattern_is_a_word() {
    printf 'Naïve, naïve!\r\nx\351y\n' | run quern wordcount --lower --pattern '\w*'
    expect_output $'naïve\t2' $'x\t1' $'y\t1'
}

test_a_pattern_stays_within_a_line() {
    printf 'a b\r\nc,a b\n' | run quern wordcount --pattern '[^,]+$'
    expect_output $'a b\t2'
}

test_wrong_options_are_usage_errors() {
    expect_failure 2 'missing closing parenthesis' quern wordcount --pattern '('
    expect_failure 2 '--pattern cannot go with --unicode' quern wordcount --pattern a --unicode
    for limit in 0 -1 1.5 ten; do
        expect_failure 2 '--top needs a whole number' quern wordcount --top "$limit"
    done
    expect_failure 1 'absent.txt' quern wordcount --stop-words absent.txt
}

test_top_ranks_by_count_and_then_by_bytes() {
    echo 'b d a c d b c d e' >in
    run quern wordcount --top 2 in
    expect_output $'d\t3' $'b\t2'
    run quern wordcount --top 99 in
    expect_output $'d\t3' $'b\t2' $'c\t2' $'a\t1' $'e\t1'
    run quern wordcount --top 3
    expect_no_output
}

test_top_is_the_head_of_a_full_ranking_however_the_work_is_cut() {
    awk 'BEGIN { srand(1); for (i = 0; i < 60000; i++) print int(rand() * rand() * 40000) }' >in
    quern wordcount in | sort -s -k2,2nr >ranking
    for limit in 1 100 17000; do
        run quern wordcount --top "$limit" --workers 3 --split-size 32K in
        head -n "$limit" ranking | expect_output
    done
    run quern wordcount --top 100 --partitions 4 --partitioner mod -O parts in
    expect_same <(head -n 100 ranking) <(cat parts/part-*)
}

test_a_curly_apostrophe_makes_no_other_word() {
    local curly=$'\342\200\231'
    echo "it's" >stop
    echo "rock 'n' roll" >terms
    echo "don't Don${curly}t it${curly}s rock ${curly}n$curly roll" |
        run quern wordcount --dictionary terms --stop-words stop
    expect_output $'don\'t\t2' $'rock \'n\' roll\t1'
}

test_unicode_gives_folded_words_without_punctuation() {
    printf '我们喜欢北京，ＷｉＦｉ WiFi! Straße STRASSE 🍵 ___ 3.14 Foo™ a\342\200\213a\n' | run quern wordcount --unicode
    expect_output $'3.14\t1' $'a\t2' $'foo\t1' $'strasse\t2' $'wifi\t2' $'北京\t1' $'喜欢\t1' $'我们\t1'
}

test_unicode_refuses_another_encoding_by_line() {
    printf 'tea\ncaf\351\n' >in.txt
    expect_failure 1 'in.txt:2' quern wordcount --unicode in.txt
    expect_message --encoding
    run quern wordcount --unicode --encoding latin1 in.txt
    expect_output $'café\t1' $'tea\t1'
}

test_unicode_cuts_a_long_line_between_words() {
    awk 'BEGIN { for (i = 0; i < 20000; i++) printf "barley 北京。" }' | run quern wordcount --unicode
    expect_output $'barley\t20000' $'北京\t20000'
}

test_dictionary_terms_stay_whole() {
    printf '\357\273\277客服\r\n\r\n 微信 \r\n微信支付\r\n闪退\r\nC++\r\nnew york\r\ncat\r\ncafe' >terms
    printf '微信闪退了，找客服。微信支付\nｃ++ New York category bobcat cafe\314\201\n' | run quern wordcount --dictionary terms
    expect_output $'bobcat\t1' $'c++\t1' $'café\t1' $'category\t1' $'new york\t1' \
        $'了\t1' $'客服\t1' $'微信\t1' $'微信支付\t1' $'找\t1' $'闪退\t1'
}

test_stop_words_are_folded_as_the_text_is() {
    printf 'THE a\r了\nNew York\n' >stop
    echo 'New York' >terms
    echo 'The the THE a oat' | run quern wordcount --stop-words stop
    expect_output $'The\t1' $'oat\t1' $'the\t1'
    echo 'The the THE a oat' | run quern wordcount --stop-words stop --lower
    expect_output $'oat\t1'
    echo 'The new oat, new york 了' | run quern wordcount --stop-words stop --dictionary terms
    expect_output $'new\t1' $'oat\t1'
}

test_a_list_in_another_encoding_is_refused() {
    printf 'tea\n\277\315\267\376\n' >terms
    expect_failure 1 'line 2 of the dictionary is not UTF-8' quern wordcount --dictionary terms
    printf '\377\376a\0' >stop
    expect_failure 1 'line 1 of the stop words is not UTF-8' quern wordcount --stop-words stop
}

test_column_counts_one_field() {
    printf 'id,note\n1,"oat\nrye"\n2,\n3,Oat\n' >in.csv
    run quern wordcount --column note --lower in.csv
    expect_output word,count oat,2 rye,1
    run quern wordcount --column note --lower --top 1 in.csv
    expect_output word,count oat,2
}

test_index_lists_the_files_of_each_word() {
    mkdir notes
    echo 'Oat oats oat' >notes/b.txt
    echo 'rye oat' >'notes/a, b.txt'
    run quern index --lower notes
    expect_output $'oat\tnotes/a, b.txt\t1' $'oat\tnotes/b.txt\t2' $'oats\tnotes/b.txt\t1' $'rye\tnotes/a, b.txt\t1'
}

run_tests "$@"
