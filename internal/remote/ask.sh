# shellcheck shell=sh disable=SC2154
#
# sh "$BRIDGE_JOB/ask" QUESTION puts one line to the bastion from within a job,
# and prints the answer. If there is none, it prints why and exits 1. It follows
# an assignment to mark, by which the bastion knows the line in the job's output.

answer=${0%/*}/answer.$$
printf '%s %s %s\n' "$mark" $$ "$1" >>"${0%/*}/output"
tries=0
until [ -e "$answer" ]; do
	[ $((tries += 1)) -le 6000 ] || {
		echo "the bastion did not answer within 5 minutes"
		exit 1
	}
	sleep 0.05
done
{
	read -r status
	cat
} <"$answer"
rm -f "$answer"
exit "$status"
