# shellcheck shell=sh disable=SC2154
#
# The host's side of a fetch. It follows sum.sh, and assignments to pattern, to
# cap, the most bytes of a listing, and to token, which starts each of its lines.

export LC_ALL=C

# list_one PATH: follows a symlink only if it is PATH itself.
list_one() {
	stat -L -c "$format" "$1" 2>/dev/null || stat -c "$format" "$1" || return
	[ ! -d "$1" ] || find "${1%/}/" -mindepth 1 -exec stat -c "$format" {} +
}

# Prints the type, size, time and name of all that $pattern stands for, and then
# a line that says whether that went well.
list() {
	format="$token %f %s %Y %n" failed=0 IFS=''
	set -- "$pattern"
	# shellcheck disable=SC2086 # it is a glob, and with no IFS only that
	[ -e "$pattern" ] || set -- $pattern
	for path; do
		case $path/ in */../* | */./*) continue ;; esac
		if [ -e "$path" ] || [ -L "$path" ]; then
			list_one "$path" || failed=1
		fi
	done
	echo "$token end $failed"
}

list_to_report() { list | head -c "$cap" >"$BRIDGE_JOB/report"; }

# hash_file SIZE PATH: a log that has grown since it was listed is fetched as it
# was then. A file that the kernel makes up claims to be empty.
hash_file() {
	if [ "$1" = 0 ] && [ ! -s "$2" ] && [ "$(head -c 1 "$2" | wc -c)" != 0 ]; then
		echo "it has no fixed size, like the files in /proc; read it with bridge exec"
		return 1
	fi
	sum_of "$1" "$2"
}
