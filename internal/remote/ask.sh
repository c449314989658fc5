# shellcheck shell=sh disable=SC2154
#
# sh "$BRIDGE_JOB/ask" QUESTION puts one line to the bastion from within a job,
# and prints the answer. If there is none, it prints why and exits 1. It follows
# an assignment to mark, which starts a message within the job's output.

fail() {
	echo "$*"
	exit 1
}

case $1 in *'
'*) fail "a question for the bastion must be one line" ;; esac
question=${0%/*}/question.$$
answer=$question.answer
[ -e "$answer" ] && rm -f "$answer" # it was sent twice to an earlier process with this ID
# The message is short enough for one write, so no other output gets into it.
{ printf %s "$1" >"$question" && printf '\036%sasks %s\n' "$mark" $$ >>"${0%/*}/output"; } ||
	fail "cannot ask the bastion; see whether /run is full"
tries=0
until [ -e "$answer" ]; do
	# While the bastion's session is there, the answer may be waiting for a compiler.
	read -r session _ <"${0%/*}.pids" && kill -0 "$session" 2>/dev/null && tries=0
	[ $((tries += 1)) -le 6000 ] || fail "the bastion has been gone for 5 minutes"
	sleep 0.05
done
exec <"$answer"
rm -f "$answer"
read -r status || fail "the bastion's answer could not be stored; see whether /run is full"
cat && exit "$status"
