# shellcheck shell=sh
#
# Puts files in place, as root, where a local user may own any folder on the
# way and change it at any moment. So no path is used twice: the shell steps
# into each folder, checks where it is, and from there uses only plain names.

export LC_ALL=C
umask 077

fail() {
	echo "$*"
	exit 1
}

# step NAME: enters a folder in this one. If it has just been swapped for a
# link, the kernel's name for the new place gives that away.
step() {
	expected=${PWD%/}/$1
	[ "$1" != .. ] || expected=${PWD%/*}
	cd -P "./$1" 2>/dev/null || fail "$expected is not a folder; remove it, or correct the destination"
	[ "$PWD" = "${expected:-/}" ] || fail "$expected changed while it was in use; find out who can write there"
}

# Succeeds if no one but root can make or replace a name in this folder.
only_root_writes() {
	case $(stat -c %u:%A .) in 0:?????-??-?) return 0 ;; esac
	return 1
}

has_selinux() { [ -e /sys/fs/selinux/enforce ]; }

# label_by_policy FILE TYPE PATH: gives a file the label that PATH should have,
# if the policy has one and the filesystem takes labels.
label_by_policy() {
	has_selinux || return 0
	chcon -h "$(matchpathcon -n -m "$2" "$3" 2>/dev/null)" "$1" 2>/dev/null || :
}

# label FILE: gives a file in a stage the label of the one that it will replace.
# A symlink is labelled itself, and never the file that it points to.
label() {
	has_selinux || return 0
	if [ -L "$1" ]; then
		label_by_policy "$1" lnk_file "${PWD%/*}/$name"
		return
	fi
	old=$(stat -c '%A %C' "../$name" 2>/dev/null)
	case $old in
	*:unlabeled_t:* | [!-]* | '') label_by_policy "$1" file "${PWD%/*}/$name" ;;
	*) [ "${old#* }" = "$(stat -c %C "$1")" ] || chcon "${old#* }" "$1" ;;
	esac
}

# contents BLOCKS: prints that many times 64 KiB of the plain file ./$name, even
# if it has just been swapped, without following a link or waiting on a pipe.
# BusyBox's dd cannot, so it reads only where no one could swap the file.
contents() {
	dd if="./$name" iflag=nofollow,nonblock,fullblock bs=64K count="$1" 2>/dev/null ||
		{ only_root_writes && dd if="./$name" bs=64K count="$1" status=none; }
}

# Ends the script if contents cannot work in this folder.
need_contents() {
	only_root_writes || dd if=/dev/null iflag=nofollow 2>/dev/null ||
		fail "this host's dd cannot safely read in $PWD, where a user other than root can write; install coreutils"
}

# enter FILE [MAKE]: sets $name and goes to the file's folder, following only
# links that root alone controls. It makes missing folders if MAKE is set, and
# otherwise returns 1 for one.
enter() {
	cd / || exit
	name=${1##*/} rest=${1%/*}/ links=0
	while [ "$rest" ]; do
		part=${rest%%/*} rest=${rest#*/}
		case $part in '' | .) continue ;; esac
		if [ -L "./$part" ]; then
			if ! only_root_writes || [ "$(stat -c %u "./$part")" != 0 ]; then
				fail "${PWD%/}/$part is a symlink that a user other than root could have made; remove it, or give the real path as the destination"
			fi
			[ $((links += 1)) -le 40 ] || fail "${1%/*} leads through a loop of symlinks; mend it"
			rest=$(readlink "./$part")/$rest
			case $rest in /*) cd / || exit ;; esac
			continue
		fi
		if ! [ -e "./$part" ]; then
			[ "$2" ] || return 1
			mkdir -m 755 "./$part" || exit
			(step "$part" && label_by_policy . dir "$PWD") || exit
		fi
		step "$part"
	done
}

# A stage is a folder in this one that only root can enter. A file is finished
# there, under the stage's own name, and then renamed into place.
new_stage() { mktemp -d .bridge.XXXXXXXXXX; }

enter_stage() {
	step "$1"
	case $(stat -c %u:%A .) in
	0:drwx--[-S]---) ;;
	*) fail "cannot make a folder beside it that only root can enter; choose another filesystem, or find out who can write there" ;;
	esac
}

# fill_stage STAGE SOURCE. Copying the mode also drops any ACL that the file would inherit.
fill_stage() (enter_stage "$1" && cp -p "$2" "./$1" && label "./$1" && sync "./$1")

# commit_stage STAGE: replaces $name.
commit_stage() (enter_stage "$1" && label "./$1" && mv -fT "./$1" "../$name")

drop_stage() { (step "$1" && rm -f "./$1") && rmdir "./$1"; } >/dev/null 2>&1
