# shellcheck shell=bash
# Timed steps. A failed one does not stop the rest, so that one run shows all that is wrong.

step_summary=
step_status=0

# step NAME COMMAND...
step() {
    local start=$SECONDS verdict=ok
    echo "== $1"
    "${@:2}" || verdict=FAILED step_status=1
    step_summary+=$(printf '\n%-7s %4d s  %s' $verdict $((SECONDS - start)) "$1")
}

# Prints each step's verdict and time, and fails if any step did.
summarise_steps() {
    echo "$step_summary"
    return $step_status
}
