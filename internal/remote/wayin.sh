# shellcheck shell=sh disable=SC2154,SC2030,SC2031
#
# Copies the way in, which is all that bridge's login depends on, and says what has
# changed since. The bastion joins this file to host.sh after places.sh.

way=$run/way-in$lane

# Sets $paths to every path that exists at the places, one a line, and $files and $links to
# the files and the symlinks among them. $folders gets the folders of which only the mode
# counts. Symlinks to those are followed.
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

# Sets $part and $pattern to those of the place that holds a path.
part_of() {
	while read -r part pattern; do
		# shellcheck disable=SC2254
		case $part:$1 in *:$pattern) return ;; folder:*) ;; *:$pattern/*) return ;; esac
	done <"$way/places"
}

# Prints the mode, the hash or the link target of each path. Each line ends in the path.
describe_paths() {
	{
		on_lines "$paths" stat -c 'mode:%f:%a:%u:%g %n'
		on_lines "$folders" stat -L -c 'mode:%f:%a:%u:%g %n'
		on_lines "$files" sha256sum
		printf %s "$links" | while read -r link; do printf 'link:%s %s\n' "$(readlink "$link" | base64 -w 0)" "$link"; done
	} | sort -u
}

# described KIND PATH: prints the fields of the line that describe_paths gave when the copy was made.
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

# Prints the packet filter. iptables keeps its rules in nftables or in the kernel's older
# tables, so it is run only if one of those has any.
dump_filter() {
	ruleset=''
	command -v nft >/dev/null && ruleset=$(nft -s list ruleset) || ruleset=unknown
	printf '%s\n' 'tool nft' "${ruleset#unknown}"
	for tool in ip ip6; do
		older=''
		[ -e /proc/net/${tool}_tables_names ] && read -r older </proc/net/${tool}_tables_names
		echo tool ${tool}tables
		case ${older:+unknown}$ruleset in unknown* | *"table $tool "*) command -v ${tool}tables-save >/dev/null && ${tool}tables-save ;; esac
		echo tool ${tool}tables-legacy
		[ "$older" ] && ${tool}tables-legacy-save
	done
	return 0
} 2>/dev/null

# Sets $stamp to a text that changes whenever a path in $watched does. This takes one process.
find_stamp() {
	IFS=$nl
	set -f
	# shellcheck disable=SC2086 # a path a line
	stamp="$login $port $life $(exec stat -L -c '%z %i %s' $watched 2>/dev/null)"
	set +f
	unset IFS
}

# Prints what a stamp must cover: all that is at the places, and each folder in which more could appear.
paths_to_watch() {
	printf %s "$paths" && printf '%s\n' /etc/passwd /etc/shadow /etc/group /etc/gshadow
	while read -r _ pattern; do
		while pattern=${pattern%/*} && [ "$pattern" ]; do
			IFS=$nl
			for path in $pattern; do [ ! -d "$path" ] || printf '%s\n' "$path"; done
			unset IFS
		done
	done <"$way/places"
}

# assignment NAME VALUE: prints a shell assignment, which can be read back without starting a process.
assignment() { printf "%s='%s'\n" "$1" "$(printf %s "$2" | sed "s/'/'\\\\''/g")"; }

# Sets the way in aside. Files are copied again only if one has changed since the last turn.
set_aside() {
	read_connection && export login
	find_listener
	find_life
	stamp=none last_stamp=''
	# shellcheck disable=SC1091 # it sets $watched and $last_stamp
	[ -s "$way/stamp" ] && . "$way/stamp" && find_stamp
	[ "$stamp" = "$last_stamp" ] || copy_way_in || return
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
	list_paths
	watched=$(paths_to_watch | sort -u)
	find_stamp
	{ assignment watched "$watched" && assignment last_stamp "$stamp"; } >"$way/stamp.new" || return
	describe_paths >"$way/paths" && (cd / && on_lines "$(printf %s "$files" | cut -c 2- | sort -u)$nl$way/copy" cp -a --parents) || return
	for file in passwd shadow group gshadow; do own_rows $file >"$way/$file" || return; done
	: >"$way/whole"
	# BusyBox's stat gives whole seconds, and a file can change twice in one. So no stamp is kept there.
	[ "$not_gnu" ] || mv "$way/stamp.new" "$way/stamp"
}

read_sshd() { { read -r active && read -r listener && read -r sshd && read -r first_life; } <"$way/sshd"; }

# Succeeds if the copy in $1 is complete, and sshd has not been restarted or reloaded since it was made.
is_of_this_life() { [ "$listener" ] && [ -e "$1/whole" ] && (way=$1 && read_sshd && [ "$first_life" = "$life" ]); }

# Empties $way. One turn may write sshd's config and a later turn reload it. So the first copy
# that was made since sshd last loaded its config is kept, in $way/loaded. A lane that has
# no such copy takes the one of lane 0.
renew_folder() {
	rm -rf "$way.old" && if [ -d "$way" ]; then mv "$way" "$way.old"; fi && mkdir "$way" || return
	if [ "$lane" ] && ! is_of_this_life "$way.old" && is_of_this_life "$run/way-in"; then
		rm -rf "$way.old"
		cp -a "$run/way-in" "$way.old" || rm -rf "$way.old"
	fi
	if is_of_this_life "$way.old"; then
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

# changed_tables ALL: prints the tables of the packet filter that have changed. Unless ALL is
# set, the rules that other programs keep there are ignored. See filter.awk.
changed_tables() { dump_filter | awk -v all="$1" -v peer="$peer" -v folder="$way/tables" "$filter_awk" "$way/filter" -; }

# Succeeds if $pattern is new and belongs to a firewall's package. Such a path is left in place,
# because the package would not create it again. It is harmless, since putting back
# disables the firewall's unit.
is_new_firewall() {
	[ "$part" = boot ] && [ -d /run/systemd/system ] && [ -z "$(described mode "$pattern")" ] &&
		{ dpkg-query -S "$pattern" || rpm -qf "$pattern"; } </dev/null >/dev/null 2>&1
}
