# shellcheck shell=sh

# sum_of SIZE FILE: prints the SHA-256 of a file's first SIZE bytes. OpenSSL is
# slow to start, and then several times faster than most builds of sha256sum.
sum_of() {
	if [ "$1" -gt 16000000 ] && openssl dgst -sha256 -r </dev/null >/dev/null 2>&1; then
		sum=$(head -c "$1" "$2" | openssl dgst -sha256 -r)
	else
		sum=$(head -c "$1" "$2" | sha256sum)
	fi
	echo "${sum%% *}"
}

# entry FUNCTION ARGUMENT...: adds what it prints to the report, ending it with NUL.
entry() {
	outcome=$("$@" 2>&1) || outcome="failed $outcome"
	printf '%s\0' "$outcome" >>"$BRIDGE_JOB/report"
}
