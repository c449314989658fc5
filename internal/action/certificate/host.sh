# shellcheck shell=sh disable=SC2154
#
# The host's side of a certificate play. $key, $cert, $ca_cert and $crl are
# paths, of which the last two may be empty. It follows place.sh, and a call to
# inspect, make_key or install follows it. Each line of the report is NAME VALUE.

work=$BRIDGE_JOB
# A new key waits here, in memory, for its certificate. The old pair stays usable.
waiting=/run/bridge/new-key

report() { echo "$*" >>"$work/report"; }

# reach FILE [MAKE]: calls enter, and fails unless FILE is a file, a link or missing.
reach() {
	enter "$@" || return
	[ -L "./$name" ] || ! [ -e "./$name" ] || [ -f "./$name" ] || fail "$1 is not a file; move it away"
}

# Succeeds unless $name is missing, empty or a link.
filled() { ! [ -L "./$name" ] && [ -s "./$name" ]; }

# fetch FILE COPY: copies a file, or returns 1 unless it is filled.
fetch() {
	[ "$1" ] && reach "$1" && filled || return 1
	contents 256 >"$2" && return
	need_contents
	fail "cannot read $1; see whether /run is full, and who can write beside it"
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
		[ "$(find . -maxdepth 0 -perm -002)" ] && [ "$(stat -c %u "./$name")" != 0 ] &&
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

# stage SOURCE FILE MODE: writes what will replace a file, beside it, and notes
# where in SOURCE.stage. It takes the owner and mode of the file that is there,
# and otherwise MODE.
stage() {
	[ -e "$1" ] || return 0
	reach "$2" make
	owner=0:0 mode=$3
	if filled; then
		owner=$(stat -c %u:%g "./$name") && mode=$(stat -c %a "./$name") || exit
	fi
	[ "$2" = "$key" ] && mode=$(printf %o $((0$mode & 0770)))
	chown "$owner" "$1" && chmod "$mode" "$1" || exit
	{ new_stage >"$1.stage" && fill_stage "$(cat "$1.stage")" "$1"; } ||
		fail "cannot write beside $2; see whether its disk is full or read-only, and who can write there"
}

commit() {
	[ -e "$1" ] || return 0
	{ reach "$2" && commit_stage "$(cat "$1.stage")"; } || fail "cannot replace $2; see whether it is immutable or a mount point"
}

discard() { [ -s "$1.stage" ] && (enter "$2" && drop_stage "$(cat "$1.stage")"); }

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
	trap 'each_file discard >/dev/null || :' EXIT
	trap 'exit 1' HUP TERM
	each_file stage
	each_file commit
	report end
}
