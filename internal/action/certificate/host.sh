# shellcheck shell=sh disable=SC2154
#
# The host's side of a certificate play. $key, $cert, $ca_cert and $crl are
# paths, of which the last two may be empty. One of inspect, make_key and
# install is called after this file. Each line of the report is NAME VALUE.
#
# A local user may own a folder on the way to a file. So a file is reached only
# from inside its folder, and is never opened through a link.

umask 077
work=$BRIDGE_JOB
# A new key waits here, in memory, for its certificate. The old pair stays usable.
waiting=/run/bridge/new-key

fail() {
	echo "$*"
	exit 1
}

report() { echo "$*" >>"$work/report"; }

# here TEST...: succeeds if the current folder passes a test of find's.
here() { [ "$(find . -maxdepth 0 \( "$@" \))" ]; }

# enter FILE [make]: changes to a file's folder and sets $name, or returns 1 if
# the folder is missing. It follows only links that no one but root could make.
enter() {
	name=./${1##*/} rest=${1%/*}/ hops=0
	cd / || exit
	while [ "$rest" ]; do
		step=${rest%%/*} rest=${rest#*/}
		next=${PWD%/}/$step
		if [ -L "./$step" ]; then
			if [ "$(stat -c %u "./$step")" != 0 ] || here ! -uid 0 -o -perm /022; then
				fail "$next is a link that a local user could have planted; remove it, or name the real folder"
			fi
			[ $((hops += 1)) -le 40 ] || fail "$next is part of a loop of links; remove it"
			rest=$(readlink "./$step")/$rest
			case $rest in /*) cd / || exit ;; esac
			continue
		elif ! [ -e "./$step" ]; then
			[ "$2" ] || return 1
			mkdir -m 755 "./$step" || exit
		fi
		cd -P "./$step" 2>/dev/null || fail "$next is not a folder; move it away"
		case $step in '' | . | ..) ;; *) [ "$PWD" = "$next" ] || fail "$next was swapped for a link; look for the local user who did it" ;; esac
	done
	[ -L "$name" ] || ! [ -e "$name" ] || [ -f "$name" ] || fail "$1 is not a file; move it away"
}

# fetch FILE COPY: copies a file, or returns 1 if it is missing, empty or a link.
fetch() {
	[ "$1" ] && enter "$1" && ! [ -L "$name" ] && [ -s "$name" ] || return 1
	dd if="$name" of="$2" iflag=nofollow,nonblock,fullblock bs=1M count=16 status=none || exit
}

# request KEY: reports a certificate request, which proves that the host has the key.
request() {
	openssl req -new -key "$1" -passin pass: -subj /CN=bridge -outform DER -out "$work/request" ||
		fail "openssl cannot use $key as a key without a passphrase; move it away to have a new one made"
	report request "$(base64 -w 0 "$work/request")"
}

inspect() {
	command -v openssl >/dev/null || fail "openssl is not installed; install it in an earlier play"
	if fetch "$key" "$work/key"; then
		here -perm -002 && [ "$(stat -c %u "$name")" != 0 ] &&
			fail "$key is not root's, in a folder where anyone can write; keep the key in another folder"
		request "$work/key"
	fi
	# Only a certificate is sent back, whatever else its file holds.
	fetch "$cert" "$work/old" && report cert "$(openssl x509 -in "$work/old" -outform DER 2>/dev/null | base64 -w 0)"
	fetch "$ca_cert" "$work/old" && report ca_cert "$(sha256sum <"$work/old")"
	fetch "$crl" "$work/old" && report crl "$(sha256sum <"$work/old")"
	report end
}

make_key() {
	openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -out $waiting || exit
	request $waiting
	report end
}

# stage SOURCE FILE MODE: writes what will replace a file, beside it. It takes
# the owner and mode of the file that is there, and otherwise MODE.
stage() {
	[ -e "$1" ] || return 0
	enter "$2" make
	owner=0:0 mode=$3
	if ! [ -L "$name" ] && [ -s "$name" ]; then
		owner=$(stat -c %u:%g "$name") && mode=$(stat -c %a "$name") || exit
	fi
	[ "$2" = "$key" ] && mode=$(printf %o $((0$mode & 0770)))
	(
		set -C # the file must be new
		exec 3>"$name$suffix"
		cat "$1" >&3 && chown "$owner" /proc/self/fd/3 && chmod "$mode" /proc/self/fd/3 && sync /proc/self/fd/3
	) || fail "cannot write beside $2; see whether its disk is full or read-only"
}

commit() {
	[ -e "$1" ] || return 0
	enter "$2" make
	mv -fT "$name$suffix" "$name" || fail "cannot replace $2; see whether it is immutable or a mount point"
}

discard() { [ "$2" ] && (enter "$2" && rm -f "$name$suffix"); }

each_file() {
	"$1" "$work/ca_cert" "$ca_cert" 644
	"$1" "$work/crl" "$crl" 644
	"$1" "$work/new-key" "$key" 600
	"$1" "$work/cert" "$cert" 644
}

# install [new-key]: puts the job's files in place. All are written before any
# is renamed, so a full disk cannot part a key from its certificate.
install() {
	if [ -e "$work/cert" ]; then
		copy=$work/${1:-key}
		if [ "$1" ]; then mv $waiting "$copy"; else fetch "$key" "$copy"; fi
		[ "$(openssl pkey -in "$copy" -passin pass: -pubout)" = "$(openssl x509 -in "$work/cert" -noout -pubkey)" ] ||
			fail "another run changed the key while this one had it signed; run again"
	fi
	suffix=.bridge-${work##*/}
	trap 'each_file discard >/dev/null' EXIT
	each_file stage
	each_file commit
	trap - EXIT
	report end
}
