# shellcheck shell=sh disable=SC2154
#
# Turns a root shell into an SFTP server. sshd's own subsystem would run as the
# login user, and after whatever the login shell prints. A function called
# prepare comes before this, and mark is set as for host.sh.

say() { printf '%s%s\n' "$mark" "$*"; }

# Prints the path of an SFTP server, if the host has one.
find_server() {
	for dir in /usr/lib/openssh /usr/libexec/openssh /usr/lib/ssh /usr/libexec/ssh /usr/libexec /usr/lib /usr/local/libexec; do
		[ -x $dir/sftp-server ] && echo $dir/sftp-server && return
	done
	command -v sftp-server && return
	cat /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf 2>/dev/null | while read -r keyword name path _; do
		case "$keyword $name $path" in [Ss]ubsystem\ sftp\ /*) [ -x "$path" ] && echo "$path" && break ;; esac
	done
}

main() {
	exec 2>&1
	umask 077
	PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	say hello
	server=$(find_server)
	[ "$server" ] || {
		say missing
		exit
	}
	trap 'say refused failed "cannot prepare for the transfer"' EXIT
	prepare || exit
	trap - EXIT
	say ready
	exec "$server" 2>/dev/null
}
