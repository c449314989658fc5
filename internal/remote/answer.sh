# shellcheck shell=sh disable=SC2154
#
# Stores the answer for which ask.sh waits, whole or not at all. It arrives as
# host.sh does, after assignments to mark, file and size.

main() {
	exec 2>&1
	umask 077
	unset GZIP
	echo "${mark}hello"
	if head -c "$size" | gzip -d >"$file.$$" && mv "$file.$$" "$file"; then
		echo "${mark}stored"
	else
		rm -f "$file.$$"
		echo "${mark}refused failed the host cannot store it; see whether /run is full"
	fi
}
