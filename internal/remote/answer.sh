# shellcheck shell=sh disable=SC2154
#
# Sends the bastion the question that ask.sh has written, and stores the answer, whole
# or not at all. It arrives as host.sh does, after assignments to mark and question.

main() {
	exec 2>&1
	umask 077
	unset GZIP
	echo "${mark}hello"
	# The connection may have been cut just after the answer was stored.
	[ -e "$question" ] || {
		echo "${mark}stored"
		return
	}
	cat "$question" && echo "${mark}asked" && read -r size || return
	if head -c "$size" | gzip -d >"$question.$$" && rm -f "$question" && mv "$question.$$" "$question.answer"; then
		echo "${mark}stored"
	else
		rm -f "$question.$$"
		echo "${mark}refused failed the host cannot store it; see whether /run is full"
		# Unless the connection was cut, end the wait, with a file that needs no space.
		read -r _ && : >"$question.answer"
	fi
}
