# shellcheck shell=sh disable=SC2154
#
# Puts back what wayin.sh has set aside. guard.sh decides when.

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
		# If the table cannot be restored with other programs' rules in it, it is restored as it was saved.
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
		elif [ -d "$1" ]; then # The folder may hold data, so it is renamed and not removed.
			mv "$1" "${1%/*}/..${1##*/}.$turn"
		fi
		case $2 in
		a*) replace "$1" ln -s -- "$(described link "$1" | tr -d ' ' | base64 -d)" ;;
		*) replace "$1" cp -a "$way/copy$1" ;;
		esac
		;;
	esac
}

# replace FILE COMMAND...: replaces a file atomically. The command gets one more argument,
# which is the path at which to make the new file.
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
		# systemd loses track of a running service whose alias comes back, so it is stopped first.
		for unit in $ssh_units; do systemctl stop "$unit" && systemctl reset-failed "$unit"; done 2>/dev/null
		systemctl daemon-reload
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
