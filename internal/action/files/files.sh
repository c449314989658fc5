# shellcheck shell=sh disable=SC2154
#
# Puts files in place, as root, where a local user may own any folder on the
# way and change it at any moment. So no path is used twice: the shell steps
# into each folder, checks where it is, and from there uses only plain names.
#
# $noop is set in a dry run. Calls to entry follow this text.

export LC_ALL=C
umask 077

# finish STATUS MESSAGE: ends an entry.
finish() {
	echo "$*"
	exit 0
}

fail() {
	echo "$*"
	exit 1
}

# step NAME: enters a folder in this one. If it has just been swapped for a
# link, the kernel's name for the new place gives that away.
step() {
	expected=${PWD%/}/$1
	[ "$1" != .. ] || expected=${PWD%/*}
	cd -P "./$1" 2>/dev/null || fail "$expected is not a folder; remove it, or correct dest"
	[ "$PWD" = "${expected:-/}" ] || fail "$expected changed while it was in use; find out who can write there"
}

# Succeeds if no one but root can make or replace a name in this folder.
only_root_writes() {
	case $(stat -c %u:%A .) in 0:?????-??-?) return 0 ;; esac
	return 1
}

# enter FOLDER MAKE: goes there, following only links that root alone controls.
# It makes missing folders if MAKE is set, and otherwise returns 1 for one.
enter() {
	cd / || exit
	rest=$1/ links=0
	while [ "$rest" ]; do
		part=${rest%%/*} rest=${rest#*/}
		case $part in '' | .) continue ;; esac
		if [ -L "./$part" ]; then
			if ! only_root_writes || [ "$(stat -c %u "./$part")" != 0 ]; then
				fail "${PWD%/}/$part is a symlink that a user other than root could have made; remove it, or give the real path as dest"
			fi
			[ $((links += 1)) -le 40 ] || fail "$1 leads through a loop of symlinks; mend it"
			rest=$(readlink "./$part")/$rest
			case $rest in /*) cd / || exit ;; esac
			continue
		fi
		if ! [ -e "./$part" ]; then
			[ "$2" ] || return 1
			mkdir -m 755 "./$part" || exit
		fi
		step "$part"
	done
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
	if [ "$5" != "${10}" ] ||
		[ "$sum" != "$(dd if="./$name" iflag=nofollow,nonblock bs=64K count=$(($5 / 65536 + 1)) 2>/dev/null | sha256sum)" ]; then
		differs=', content'
	fi
	[ "$3" = "$8" ] || differs="$differs, owner"
	[ "$4" = "$9" ] || differs="$differs, group"
	[ "$2" = "$7" ] || differs="$differs, mode"
}

# Finishes the file in a folder that only root can enter, and renames it into
# place. Copying the mode also drops any ACL that it would inherit.
replace() {
	stage=$(mktemp -d .bridge.XXXXXXXXXX) || exit
	step "$stage"
	trap 'rm -f "./$stage"; cd -P .. && rmdir "./$stage"' EXIT
	trap 'exit 1' HUP TERM
	case $(stat -c %u:%A .) in
	0:drwx--[-S]---) ;;
	*) fail "cannot make a folder beside it that only root can enter; choose another filesystem, or find out who can write there" ;;
	esac
	cp --preserve=mode,ownership "$source" "./$stage" && sync "./$stage" && mv -fT "./$stage" "../$name" || exit
}

# present DEST SOURCE OWNER:GROUP MODE
present() {
	name=${1##*/} source=$2
	if ! chown "$3" "$source" 2>/dev/null; then
		[ "$noop" ] && finish changed "once the host has the owner and group $3"
		fail "the host lacks the owner or the group $3; make them in an earlier play"
	fi
	chmod "$4" "$source" || exit
	make=1
	[ "$noop" ] && make=''
	enter "${1%/*}" "$make" || finish changed new file
	compare
	[ "$differs" ] || finish unchanged
	[ "$noop" ] || replace
	finish changed "${differs#*' '}"
}

# absent DEST
absent() {
	name=${1##*/}
	enter "${1%/*}" '' || finish unchanged
	if ! [ -L "./$name" ]; then
		[ -e "./$name" ] || finish unchanged
		[ -d "./$name" ] && fail "it is a folder, and state: absent removes only files; correct dest"
	fi
	[ "$noop" ] || rm -f "./$name" || exit
	finish changed absent
}

# entry FUNCTION ARGUMENT...: adds the outcome to the report, ending it with NUL.
entry() {
	outcome=$("$@" 2>&1) || outcome="failed $outcome"
	printf '%s\0' "$outcome" >>"$BRIDGE_JOB/report"
}
