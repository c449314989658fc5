# shellcheck shell=sh disable=SC2154
#
# The host's side of a files play. It follows place.sh, and calls to recall and
# entry follow it. $noop is set in a dry run.

# finish STATUS MESSAGE: ends an entry.
finish() {
	echo "$*"
	exit 0
}

# Sets $differs to how ./$name is unlike $source, without following a link or
# waiting on a pipe. Sums stay in the shell, out of every argv.
compare() {
	# shellcheck disable=SC2046 # five words from each
	set -- $(stat -c '%A %a %u %g %s' "$source") $(stat -c '%A %a %u %g %s' "./$name" 2>/dev/null)
	case ${6-} in
	'') differs=' new file' && return ;;
	d*) fail "a folder is in the way; remove it, or correct dest" ;;
	l*) differs=' in place of a symlink' && return ;;
	[!-]*) differs=' in place of a special file' && return ;;
	esac
	differs=''
	sum=$(sha256sum <"$source") || exit
	if [ "$5" != "${10}" ] || [ "$sum" != "$(contents $(($5 / 65536 + 1)) | sha256sum)" ]; then
		need_contents
		differs=', content'
	fi
	compare_value owner "$8" "$3"
	compare_value group "$9" "$4"
	compare_value mode "$7" "$2"
}

# compare_value NAME OLD NEW: also adds the lines of a diff to $values.
compare_value() {
	[ "$2" = "$3" ] && return
	differs="$differs, $1"
	values="$values
-$1: $2
+$1: $3"
}

replace() {
	stage=$(new_stage) || exit
	trap 'drop_stage "$stage"' EXIT
	trap 'exit 1' HUP TERM
	fill_stage "$stage" "$source" && commit_stage "$stage" || exit
}

# present DEST SOURCE OWNER:GROUP MODE
present() {
	source=$2
	if ! chown "$3" "$source" 2>/dev/null; then
		[ "$noop" ] && finish changed "once the host has the owner and group $3"
		fail "the host lacks the owner or the group $3; make them in an earlier play"
	fi
	chmod "$4" "$source" || exit
	make=1
	[ "$noop" ] && make=''
	enter "$1" "$make" || finish changed new file
	values=''
	compare
	[ "$differs" ] || finish unchanged
	[ "$noop" ] || replace
	finish changed "${differs#*' '}$values"
}

# absent DEST
absent() {
	enter "$1" || finish unchanged
	if ! [ -L "./$name" ]; then
		[ -e "./$name" ] || finish unchanged
		[ -d "./$name" ] && fail "it is a folder, and state: absent removes only files; correct dest"
	fi
	[ "$noop" ] || rm -f "./$name" || exit
	finish changed absent
}

# recall -e KEY...: reads what each file was last made to be, which is kept in memory
# as lines of PLAY DEST INTENT, all digests. A real run forgets the lines with these keys.
recall() {
	memory=${BRIDGE_JOB%/jobs/*}/files-digests
	kept=$(cat "$memory" 2>/dev/null)
	[ "$noop" ] || printf '%s\n' "$kept" | grep -v -e '^$' "$@" >"$memory"
}

# entry LINE FUNCTION ARGUMENT...: adds the outcome to the report, ending it with NUL.
entry() {
	line=$1
	shift
	outcome=$("$@" 2>&1) || outcome="failed $outcome"
	# The same owner or group may have been given another number.
	line="$line ${3:+$(stat -c %u:%g "$3")}."
	case $outcome in
	changed*) case $kept in *"${line#* }"*) outcome=corrective${outcome#changed} ;; esac ;;
	failed*) line='' ;;
	esac
	[ "$noop" ] || printf '%s\n' "$line" >>"$memory"
	printf '%s\0' "$outcome" >>"$BRIDGE_JOB/report"
}
