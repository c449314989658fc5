# shellcheck shell=sh disable=SC2154,SC2030,SC2031
#
# The way in: sets aside what bridge's login depends on, says what has changed since,
# and puts that back. It follows host.sh, and guard.sh decides when to use it.
#
# Each thing belongs to a part, which tells the bastion how it could shut a login out: config
# and sshd (its other files), filter, boot (the filter's files), login (the account, its keys,
# PAM and sudo) or folder (the modes above its keys).

way=$run/way-in
ssh_units='ssh.socket sshd.socket ssh.service sshd.service'
nl='
'
# shellcheck disable=SC2086 # it is four words
read_connection() { set -- $SSH_CONNECTION && peer=$1 address=$3 port=$4; }

# place PART PATTERN...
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

# Sets $life to what differs once $listener has been restarted or reloaded: its start, and its stack's address.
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

# Sets $paths to all that is at the places now, a line each, and $files and $links to some of
# those. Sets $folders apart, since only their modes count, and wherever a link leads to them.
list_paths() {
	paths='' files='' links='' folders=''
	while read -r part pattern; do
		IFS=$nl
		for path in $pattern; do add_path "$path"; done
		unset IFS
	done <"$way/places"
}

add_path() {
	if [ "$part" = folder ]; then
		[ ! -d "$1" ] || folders=$folders$1$nl
		return
	elif [ -L "$1" ]; then
		links=$links$1$nl
	elif [ -f "$1" ]; then
		files=$files$1$nl
	elif [ -d "$1" ]; then
		for inner in "$1"/* "$1"/.[!.]*; do add_path "$inner"; done
	else
		return
	fi
	paths=$paths$1$nl
}

# on_lines LINES COMMAND...: runs a command with each line as one more argument.
on_lines() (
	[ "$1" ] || exit 0
	lines=$1 IFS=$nl
	shift
	set -f
	# shellcheck disable=SC2086
	exec "$@" $lines
)

# Sets $part to that of a path.
part_of() {
	while read -r part pattern; do
		# shellcheck disable=SC2254
		case $part:$1 in *:$pattern) return ;; folder:*) ;; *:$pattern/*) return ;; esac
	done <"$way/places"
}

# Prints lines that end in a path, and differ if it does.
describe_paths() {
	{
		on_lines "$paths" stat -c 'mode:%f:%a:%u:%g %n'
		on_lines "$folders" stat -L -c 'mode:%f:%a:%u:%g %n'
		on_lines "$files" sha256sum
		printf %s "$links" | while read -r link; do printf 'link:%s %s\n' "$(readlink "$link" | base64 -w 0)" "$link"; done
	} | sort -u
}

# described KIND PATH: prints the fields of such a line of the copy.
described() {
	path=$2 awk -v kind="$1" '$1 ~ "^" kind ":" && substr($0, length($1) + 2) == ENVIRON["path"] { gsub(/^[a-z]*:|:/, " ", $1); print $1 }' "$way/paths"
}

# own_rows FILE: prints what an account file says of the login user, and of no one else.
own_rows() {
	[ ! -f "/etc/$1" ] || awk -F: -v file="$1" 'BEGIN { user = ENVIRON["login"] }
		FNR == NR { if ($1 == user) gid = $4; next }
		file !~ /^g/ { if ($1 == user) print; next }
		index("," $4 ",", "," user ",") { print $1 ":" $2 ":" $3 ":" user; next }
		gid != "" && $3 == gid { print $1 ":" $2 ":" $3 ":" }' /etc/passwd "/etc/$1"
}

dump_filter() {
	echo tool nft
	command -v nft >/dev/null && nft -s list ruleset
	for tool in ip ip6; do
		echo tool ${tool}tables
		command -v ${tool}tables-save >/dev/null && ${tool}tables-save
		echo tool ${tool}tables-legacy
		[ -e /proc/net/${tool}_tables_names ] && read -r _ </proc/net/${tool}_tables_names && ${tool}tables-legacy-save
	done
	return 0
} 2>/dev/null

# Prints what shows whether the copy still holds, at the cost of one process.
stamp() {
	list_paths
	echo "$login $port $life $links"
	on_lines "$paths$folders/etc/passwd$nl/etc/shadow$nl/etc/group$nl/etc/gshadow" stat -L -c '%z %i %s %n' 2>/dev/null
}

# Sets the way in aside. Files are copied again only if one has changed since the last turn.
set_aside() {
	read_connection && export login
	find_listener
	find_life
	if ! [ -s "$way/stamp" ] || [ "$(stamp)" != "$(cat "$way/stamp")" ]; then
		copy_way_in || return
	fi
	dump_filter >"$way/filter"
}

copy_way_in() {
	command -v awk >/dev/null || { echo awk is not installed && return 1; }
	find_command
	renew_folder && mkdir "$way/copy" "$way/tables" && mkfifo "$way/wake" || return
	active=''
	[ -d /run/systemd/system ] && for unit in $ssh_units; do systemctl -q is-active "$unit" && active="$active $unit"; done
	printf '%s\n' "$active" "$listener" "$sshd" "$life" >"$way/sshd" && { ask_sshd && usual_places; } >"$way/found" || return
	while read -r part pattern; do
		if [ "$part" != folder ] || [ -e "$pattern" ]; then place "$part" "$pattern"; fi
	done <"$way/found" >"$way/places"
	list_paths
	printf %s "$links" | while read -r link; do
		target=$(readlink -f "$link") && part_of "$link" && case $target in /dev/* | /lib/* | /usr/*) ;; *) place "$part" "$target" ;; esac
	done >"$way/found"
	cat "$way/found" >>"$way/places" || return
	stamp >"$way/stamp.new"
	describe_paths >"$way/paths" && (cd / && on_lines "$(printf %s "$files" | cut -c 2- | sort -u)$nl$way/copy" cp -a --parents) || return
	for file in passwd shadow group gshadow; do own_rows $file >"$way/$file" || return; done
	: >"$way/whole"
	# BusyBox's stat gives whole seconds, in which a file can change twice.
	[ "$not_gnu" ] || mv "$way/stamp.new" "$way/stamp"
}

read_sshd() { { read -r active && read -r listener && read -r sshd && read -r first_life; } <"$way/sshd"; }

# Empties $way. One turn may write sshd's config and a later one reload it, so the first
# copy that was made in the listener's life stays, in $way/loaded.
renew_folder() {
	rm -rf "$way.old" && if [ -d "$way" ]; then mv "$way" "$way.old"; fi && mkdir "$way" || return
	if [ "$listener" ] && [ -e "$way.old/whole" ] && (way=$way.old && read_sshd && [ "$first_life" = "$life" ]); then
		if [ -d "$way.old/loaded" ]; then mv "$way.old/loaded" "$way"; else mv "$way.old" "$way/loaded"; fi
	fi
	rm -rf "$way.old"
}

# Sets $config_way to the copy whose config for sshd is known to work.
find_config_way() {
	config_way=$way
	read_sshd && find_life
	[ "$life" = "$first_life" ] || [ ! -d "$way/loaded" ] || config_way=$way/loaded
}

listens() { [ -z "$port" ] || grep -qsi ":$(printf %04X "$port") [0:]* 0A " /proc/net/tcp /proc/net/tcp6; }

# Prints "PART WHAT" for each thing that is not as it was.
differences() {
	read_connection && export login
	find_config_way
	changed_paths | grep -v '^config '
	(way=$config_way && changed_paths | grep '^config ')
	for file in passwd shadow group gshadow; do
		[ "$(own_rows $file)" = "$(cat "$way/$file")" ] || place login "the rows of $login in /etc/$file"
	done
	changed_tables ''
	listens || place sshd "the sshd on port $port"
}

changed_paths() {
	list_paths
	describe_paths | sort - "$way/paths" | uniq -u | sed 's/^[^ ]* *//' | sort -u | while read -r path; do
		part_of "$path"
		is_new_firewall || place "$part" "$path"
	done
}

# changed_tables ALL: unless ALL is set, what other programs keep in the packet filter does not count. See filter.awk.
changed_tables() { dump_filter | awk -v all="$1" -v peer="$peer" -v folder="$way/tables" "$filter_awk" "$way/filter" -; }

# Succeeds if $pattern has come with a firewall's package, which would not bring it again. That
# can stay, since the firewall does not start at boot once its unit is no longer enabled.
is_new_firewall() {
	[ "$part" = boot ] && [ -d /run/systemd/system ] && [ -z "$(described mode "$pattern")" ] &&
		{ dpkg-query -S "$pattern" || rpm -qf "$pattern"; } </dev/null >/dev/null 2>&1
}

# put_back COMMAND...: undoes the differences that a command prints. It prints them too, or
# "failed WHAT: WHY" in the place of one.
put_back() {
	read_connection && export login
	find_config_way
	"$@" | while read -r part what; do
		case $part in limited) continue ;; sshd | config) : >"$way/reload" ;; esac
		attempt "$part" "$what" put_back_one "$what" </dev/null
	done
	[ ! -e "$way/reload" ] || attempt '' sshd reload_sshd
}

attempt() {
	part=$1 what=$2
	shift 2
	said=$("$@" 2>&1) || { place failed "$what: ${said%%"$nl"*}" && return 1; }
	[ -z "$part" ] || place "$part" "$what"
}

put_back_one() {
	[ "$part" != config ] || way=$config_way
	case $1 in
	/*) put_back_path "$1" ;;
	'the rows '*) replace "/etc/${1##*/}" write_rows "${1##*/}" ;;
	'the sshd '*) reload_sshd ;;
	'the nft '*) nft -f "$way/tables/$1" ;;
	'the ip'*)
		# If what others keep there no longer fits, the way in comes first.
		restore=${1#the } restore=${restore%% *}-restore
		"$restore" <"$way/tables/$1" || { changed_tables all >/dev/null && "$restore" <"$way/tables/$1"; }
		;;
	esac
}

put_back_path() {
	# shellcheck disable=SC2046 # type, mode, owner, group
	set -- "$1" $(described mode "$1")
	if [ -z "$2" ]; then
		[ "$part" = folder ] || rm -rf "$1"
		return
	fi
	(umask 022 && mkdir -p "${1%/*}/") || return
	case $2 in
	4*)
		if ! [ -d "$1" ] || { [ -L "$1" ] && [ "$part" != folder ]; }; then rm -f "$1" && mkdir "$1"; fi
		chown "$4:$5" "$1/." && chmod "$3" "$1/."
		;;
	*)
		if [ -L "$1" ] && [ -d "$1" ]; then
			rm "$1"
		elif [ -d "$1" ]; then # It may hold anything, so it only gets a name that nothing reads.
			mv "$1" "${1%/*}/..${1##*/}.$turn"
		fi
		case $2 in
		a*) replace "$1" ln -s -- "$(described link "$1" | tr -d ' ' | base64 -d)" ;;
		*) replace "$1" cp -a "$way/copy$1" ;;
		esac
		;;
	esac
}

# replace FILE COMMAND...: replaces a file at once by the one that a command makes at its last argument.
replace() {
	file=$1 new=${1%/*}/.bridge-new
	shift
	rm -f "$new" && "$@" "$new" && mv -f "$new" "$file" && return
	rm -f "$new"
	return 1
}

# write_rows NAME TO: writes an account file with the login user's rows as they were, and all others as they are.
write_rows() {
	cp -a "/etc/$1" "$2" && awk -F: -v OFS=: -v file="$1" -v saved="$way/$1" 'BEGIN {
			user = ENVIRON["login"]
			while ((getline row <saved) > 0) { split(row, field); rows[field[1]] = row; id[field[1]] = field[3]; member[field[1]] = field[4] == user }
		}
		file !~ /^g/ && $1 == user { if (!($1 in rows)) next; $0 = rows[$1] }
		file ~ /^g/ && NF {
			list = "," $4 ","
			at = index(list, "," user ",")
			if (at && !member[$1]) list = substr(list, 1, at) substr(list, at + length(user) + 2)
			if (!at && member[$1]) list = list user
			gsub(/^,+|,+$/, "", list)
			$4 = list
			if ($1 in rows) $3 = id[$1]
		}
		{ delete rows[$1]; print }
		END { for (name in rows) print rows[name] }' "/etc/$1" >"$2"
}

reload_sshd() {
	rm -f "$way/reload"
	read_sshd
	if [ "$active" ]; then
		systemctl daemon-reload
		for unit in $ssh_units; do systemctl stop "$unit" && systemctl reset-failed "$unit"; done 2>/dev/null
		# shellcheck disable=SC2086 # it is a list
		systemctl start $active
		return
	fi
	[ -s "$way/pidfile" ] && read -r file <"$way/pidfile" && [ -s "$file" ] && read -r pid <"$file" && listener="$pid $listener"
	for pid in $listener; do
		grep -qsx sshd "/proc/$pid/comm" && kill -HUP "$pid" && sleep 1 && break
	done
	listens && return
	# shellcheck disable=SC2086 # $sshd is a command
	(umask 022 && cd / && exec env -i "PATH=$PATH" setsid $sshd) </dev/null >/dev/null 2>&1 7>&- 8>&- 9>&- &
	for _ in 1 2 3 4 5; do sleep 1 && listens && return; done
	echo "nothing listens on port $port after $sshd was started"
	return 1
}
