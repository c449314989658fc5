# shellcheck shell=sh disable=SC2154,SC2034
#
# Finds the places that bridge's login depends on. The bastion joins this file to host.sh.
#
# Each place belongs to a part, which tells the bastion how it could shut a login out:
#
#   config   sshd's configuration
#   sshd     sshd's other files
#   filter   the packet filter
#   boot     the files that set up the packet filter at boot
#   login    the account, its keys, PAM and sudo
#   folder   the modes of the folders above the account's keys

ssh_units='ssh.socket sshd.socket ssh.service sshd.service'
nl='
'
# shellcheck disable=SC2086 # it is four words
read_connection() { set -- $SSH_CONNECTION && peer=$1 address=$3 port=$4; }

# place PART PATTERN...: prints a line for each pattern, with its part.
place() {
	part=$1
	shift
	for pattern; do printf '%s %s\n' "$part" "$pattern"; done
}

# Sets $listener to the process of the sshd that took this login.
find_listener() {
	pid=$$ listener=''
	while [ "$pid" -gt 0 ] && read -r line <"/proc/$pid/stat"; do
		case $line in *' (sshd'*) listener=$pid ;; esac
		# shellcheck disable=SC2086 # state, parent
		set -- ${line##*) }
		pid=$2
	done
}

# Sets $life to a text that changes when $listener is restarted or reloaded. It holds the
# process's start time and the address of its stack.
find_life() {
	line=''
	[ "$listener" ] && [ -e "/proc/$listener" ] && read -r line <"/proc/$listener/stat"
	# shellcheck disable=SC2086 # its fields from the third on
	set -- ${line##*) }
	life=${20}:${26}
}

# Sets $sshd to the command of $listener. There is no listener if sshd is started for each connection.
find_command() {
	sshd=''
	[ "$listener" ] && sshd=$(tr '\0' '\n' <"/proc/$listener/cmdline")
	title=${sshd%%"$nl"*}
	case $title in
	/*) sshd=$(echo "$sshd" | tr '\n' ' ') ;;
	'sshd: /'*' ['*) title=${title#sshd: } sshd=${title%% \[*} ;;
	'sshd: /'*' '*) # With a small environment, sshd has no room for the end of its title.
		title=${title#sshd: } sshd=${title% *}
		for file in "${title##* }"*; do [ -f "$file" ] && sshd="$sshd $file" && break; done
		;;
	*) listener='' sshd=$(command -v sshd) ;;
	esac
}

# Prints the files that sshd says it reads for this login, and the folders whose modes it checks.
ask_sshd() {
	account=$(getent passwd "$login" || awk -F: '$1 == ENVIRON["login"]' /etc/passwd)
	# shellcheck disable=SC2086 # $sshd is a command
	${sshd:-true} -T -ddd -C "user=$login,host=$peer,addr=$peer,laddr=$address,lport=$port" 2>&1 | account=$account awk -v pidfile="$way/pidfile" '
		function expand(path, out, at, token) {
			while (at = index(path, "%")) {
				token = substr(path, at + 1, 1)
				out = out substr(path, 1, at - 1) (token == "h" ? row[6] : token == "u" ? row[1] : token == "U" ? row[3] : token)
				path = substr(path, at + 2)
			}
			return (out path) ~ /^\// ? out path : row[6] "/" out path
		}
		function keys(path) {
			print "login", path = expand(path)
			while (sub(/\/[^\/]*$/, "", path) && path != "") print "folder", path
		}
		BEGIN { split(ENVIRON["account"], row, ":") }
		{ sub(/\r$/, "") }
		$2 == "none" { next }
		/^debug2: (load_server_config: filename|.* new include) \// { print "config", $NF }
		$1 ~ /^(hostkey|hostcertificate|trustedusercakeys|revokedkeys|authorized(keys|principals)command)$/ && $2 !~ /^\/usr\/s?bin\// { print "sshd", $2 }
		$1 ~ /^authorized(keys|principals)file$/ { for (i = 2; i <= NF; i++) keys($i) }
		$1 == "pidfile" { print $2 >pidfile }
		$1 == "port" { answered = 1 }
		END {
			if (answered) exit
			print "sshd /etc/ssh/ssh_host_*"
			keys(".ssh/authorized_keys")
		}'
}

usual_places() {
	set -f
	units=/etc/systemd/system
	place sshd /etc/default/ssh /etc/sysconfig/sshd /etc/ssh/sshd_not_to_be_run /etc/hosts.allow /etc/hosts.deny
	for unit in $ssh_units; do place sshd $units/"$unit" $units/"$unit".d $units/*.wants/"$unit"; done
	place login /etc/pam.d/sshd /etc/pam.d/other /etc/pam.d/common-* /etc/pam.d/*-auth /etc/pam.d/postlogin /etc/nologin \
		/etc/security/access.* /etc/security/limits.* /etc/security/time.conf /etc/nsswitch.conf /etc/ssh/sshrc
	[ "$login" = root ] || place login /etc/sudoers /etc/sudoers.d /etc/sudo.conf /etc/pam.d/sudo
	place boot /etc/nftables.conf /etc/nftables.d /etc/sysconfig/nftables.conf /etc/sysconfig/iptables /etc/sysconfig/ip6tables /etc/default/ufw
	for name in nftables netfilter-persistent iptables ip6tables ufw firewalld ferm shorewall shorewall6; do
		place boot /etc/$name $units/*.wants/$name.service
	done
	set +f
}
