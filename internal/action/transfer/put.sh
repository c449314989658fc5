# shellcheck shell=sh disable=SC2154
#
# The host's side of an upload. It follows place.sh and sum.sh, and these
# assignments, each of which but the first two may be empty:
#
#   anchor   a path in the folder that the files go to
#   inbox    the name of the stage that unfinished files lie in, over several
#            runs if need be. It is in the last folder of $anchor that exists
#   owner, group, mode   what was asked for
#   noop     1 in a dry run
#   into     1 if a file goes into a folder that stands at its destination
#   like_scp 1 if what is new inherits from its folder, and an old file keeps its ACL
#
# Each compare_ function prints unchanged, or changed and how, or send and how
# if the content is needed. Each put_ function makes the change.

# enter_inbox [MAKE]
# shellcheck disable=SC2120 # MAKE is passed from Go
enter_inbox() {
	enter "$anchor"
	[ -z "$1" ] || [ -e "./$inbox" ] || mkdir -m 700 "./$inbox" || exit
	enter_stage "$inbox"
}

# make_parts NAME...: copying a mode drops any ACL that a file would inherit.
make_parts() {
	for part; do
		[ -e "./$part" ] || cp -p /dev/null "./$part" || return
	done
}

# Keeps the inbox open as $parts, which no one can redirect.
hold_inbox() {
	enter_inbox
	exec 7<.
	parts=/proc/$$/fd/7
}

drop_inbox() {
	rm -f "$parts"/*.part
	(cd -P "$parts/.." && rmdir "./$inbox")
}

# Sets $uid and $gid to the numbers of $owner and $group, where those are set.
find_owner() {
	: >"$BRIDGE_JOB/owned"
	if chown "${owner:-0}:${group:-0}" "$BRIDGE_JOB/owned" 2>/dev/null; then
		uid=${owner:+$(stat -c %u "$BRIDGE_JOB/owned")} gid=${group:+$(stat -c %g "$BRIDGE_JOB/owned")}
	elif [ "$noop" ]; then
		uid=$owner gid=$group
	else
		fail "the host lacks the owner or the group ${owner:-root}:${group:-root}; make them first"
	fi
}

# Sets $kind, $old_mode, $old_uid, $old_gid and $old_size from ./$name. $kind is
# the first letter of ls -l, or empty if there is no such file.
look() {
	# shellcheck disable=SC2046 # five words
	set -- $(stat -c '%A %a %u %g %s' "./$name" 2>/dev/null)
	kind=${1%"${1#?}"} old_mode=$2 old_uid=$3 old_gid=$4 old_size=$5
}

has_acl() {
	case $(ls -ld "$1") in ??????????+*) return 0 ;; esac
	return 1
}

# The owner of a file chooses its ACL, so a file for another owner does not get it.
keeps_acl() {
	[ "$like_scp" ] && [ "${uid:-$old_uid}" = "$old_uid" ] && cp --help 2>&1 | grep -q attributes-only
}

# Asks the kernel what it gives a new name here, in a folder that only root can enter and
# that has inherited from its parent. Sets $new_gid, $setgid, and $allowed, which is the
# bits that a default ACL lets through, or empty without one.
inherit() {
	new_gid=0 setgid=0 allowed=''
	[ "$like_scp" ] || return 0
	# shellcheck disable=SC2046 # two words
	set -- $(umask 777 && mkdir probe && stat -c '%a %g' probe && rmdir probe)
	[ "$2" ] || return
	new_gid=$2 setgid=$((0$1 & 02000))
	[ $((0$1 & 0777)) = 0 ] || allowed=$((0$1 & 0777))
}

finish() {
	echo "$*"
	exit 0
}

# compare_file DEST SIZE SUM
compare_file() {
	enter "$1" || finish send new file
	look
	case $kind in
	'') finish send new file ;;
	d) finish folder ;;
	l)
		[ "$into" ] && [ -d "./$name" ] && finish folder
		finish send in place of a symlink
		;;
	[!-]) finish send in place of a special file ;;
	esac
	how=changed differs=''
	[ "$old_size" = "$2" ] && [ "$(sum_of "$2" "./$name")" = "$3" ] || how=send differs=', content'
	[ "${uid:-$old_uid}" = "$old_uid" ] || differs="$differs, owner"
	[ "${gid:-$old_gid}" = "$old_gid" ] || differs="$differs, group"
	[ $((0${mode:-$old_mode})) = $((0$old_mode)) ] || differs="$differs, mode"
	[ "$differs" ] || finish unchanged
	has_acl "./$name" && ! keeps_acl && differs="$differs, without its ACL"
	finish "$how" "${differs#, }"
}

compare_folder() {
	enter "$1/." && finish unchanged
	finish changed new folder
}

# compare_link DEST TARGET
compare_link() {
	enter "$1" || finish changed new symlink
	look
	case $kind in
	'') finish changed new symlink ;;
	d) finish folder ;;
	l) [ "$(readlink "./$name")" = "$2" ] && finish unchanged ;;
	esac
	finish changed symlink
}

begin_stage() {
	stage=$(new_stage) || exit
	trap 'drop_stage "$stage"' EXIT
	trap 'exit 1' HUP TERM
}

# put_file DEST SIZE SUM MODE [PART]: MODE is for a new file. Without a PART the
# content is that of the old file.
put_file() {
	enter "$1" make
	look
	allowed=''
	begin_stage
	(
		enter_stage "$stage"
		if [ "$kind" != - ]; then
			inherit || exit
			old_mode=$(printf %o $((0$4 & ${allowed:-0777}))) old_uid=0 old_gid=$new_gid
		fi
		new_owner=${uid:-$old_uid}:${gid:-$old_gid}
		# Whoever owned the old file must not make it setuid for another.
		[ "$new_owner" = "$old_uid:$old_gid" ] || old_mode=$(printf %o $((0$old_mode & 0777)))
		if [ "$allowed" ]; then # only a file that is made here gets the default ACL
			cat "$parts/$5" >"./$stage" && rm "$parts/$5"
		elif [ "$5" ]; then
			mv -f "$parts/$5" "./$stage"
		else
			make_parts "$stage" && head -c "$2" "../$name" >"./$stage"
		fi || exit
		sync "./$stage" &
		[ "$(stat -c %s "./$stage")" = "$2" ] && [ "$(sum_of "$2" "./$stage")" = "$3" ] || fail garbled
		if [ "$kind" = - ] && has_acl "../$name" && keeps_acl; then
			cp --attributes-only --preserve=mode "../$name" "./$stage" || exit
		fi
		wait $! && chown "$new_owner" "./$stage" && chmod "${mode:-$old_mode}" "./$stage"
	) && commit_stage "$stage"
}

# put_folder DEST MODE
put_folder() {
	enter "$1" make
	mkdir -m 700 "./$name" && enter_stage "$name" && inherit && chown "${uid:-0}:${gid:-$new_gid}" . &&
		chmod "$(printf %o $((0$2 & ${allowed:-0777} | setgid)))" . && label_by_policy . dir "$PWD"
}

# put_link DEST TARGET
put_link() {
	enter "$1" make
	begin_stage
	(enter_stage "$stage" && inherit && ln -s -- "$2" "./$stage" && chown -h "${uid:-0}:${gid:-$new_gid}" "./$stage") && commit_stage "$stage"
}
