# shellcheck shell=sh disable=SC2154
#
# Puts the way in back unless a new login confirms the turn in time. The bastion joins
# this file to host.sh after putback.sh. It needs these assignments too:
#
#   guard    seconds that the host waits for that login; empty if it does not
#   login    the user that bridge logs in as
#   dry      1 for a dry run
#
# $way/armed names the turn that is not yet confirmed, and $way/due says when its
# time is up. $run/put-back.TURN lists what was put back after a turn.

is_armed() { [ -s "$way/armed" ] && read -r armed_for <"$way/armed" && [ "$armed_for" = "$turn" ]; }

set_due() { clock && echo $((now + guard)) >"$way/due"; }

arm() {
	is_armed && return
	set_due && echo "$turn" >"$way/armed" || return
	watch &
}

disarm() {
	: >"$way/armed"
	echo 1<>"$way/wake"
}

# exclusively COMMAND...: runs a command under a lock, so that a turn is never
# confirmed while the way in is being put back.
exclusively() { { flock 7 && "$@"; } 7>"$run/way-in.lock"; }

# undo COMMAND...: puts back the differences that the command prints. It does so twice, because
# the first pass can uncover more, such as a config that sshd had not loaded yet. A turn in
# another lane may have made the change, so each unconfirmed turn gets a copy of the list.
undo() {
	is_armed || return 0
	{ put_back "$@" && put_back "$@"; } >>"$run/put-back.$turn"
	for file in "$run"/way-in*/armed; do
		read -r other <"$file" && [ "$other" != "$turn" ] && cat "$run/put-back.$turn" >>"$run/put-back.$other"
	done
	return 0
}

# A host that is shutting down refuses logins, which does not count as a lock-out.
is_going_down() {
	[ "$login" != root ] && [ -e /run/nologin ] && [ -e /run/systemd/shutdown/scheduled ] && return
	[ -d /run/systemd/system ] && [ "$(systemctl is-system-running)" = stopping ]
}

# Succeeds if a job of the turn is running. It fails if that job has been waiting for the same
# answer from the bastion since the last call, because the bastion may be shut out.
is_at_work() {
	{ read -r _ && read -r current; } <"$lock.turn" && read -r _ supervisor <"$current.pids" &&
		! [ -e "$current/status" ] && alive "$supervisor" || return
	running=1
	set -- "$current"/question.*
	[ -e "$1" ] && [ "$1" = "$waiting" ] && return 1
	waiting=$1
}

# This is the timer. It outlives the connection, and ends as soon as the turn is confirmed.
watch() {
	# These are set with exec. As redirections of the call, they would make the shell
	# keep copies of the lock and the connection.
	exec </dev/null >/dev/null 2>&1 9>&- 8<>"$way/wake"
	trap : HUP
	[ "$own_unit" ] || trap leave_session TERM
	waiting='' due=0
	while is_armed; do
		clock
		[ "$due" -gt "$now" ] || read -r due <"$way/due"
		running=''
		if [ "$due" -gt "$now" ]; then
			timeout $((due - now)) head -n 1 <&8
		elif is_at_work || is_going_down; then
			due=$((now + guard))
		elif read -r due <"$way/due" && [ "$due" -le "$now" ]; then
			exclusively time_out
			due=$((now + guard))
		fi
	done
}

time_out() {
	undo differences
	[ "$running" ] || ! is_armed || : >"$way/armed"
}

# Moves the timer to a unit of its own, when systemd ends all that the login started.
leave_session() {
	[ -d /run/systemd/system ] || return
	systemd-run -q --collect -E "run=$run" -E "lock=$lock" -E "lane=$lane" -E "turn=$turn" -E "guard=$guard" -E "login=$login" -E "PATH=$PATH" \
		-E "SSH_CONNECTION=$SSH_CONNECTION" -E own_unit=1 -p UMask=077 -p KillMode=process sh -c ". $script; watch" && exit
	is_going_down && exit
}

# obey ORDER: does what the bastion asks over the old connection, when it cannot make a new one.
obey() {
	case $1 in
	look) differences && is_going_down && echo going-down ;;
	wait) set_due ;;
	put-back) exclusively undo differences ;;
	put-back-filter) exclusively undo changed_tables all ;;
	esac 2>/dev/null
	[ "$1" = look ] || cat "$run/put-back.$turn" 2>/dev/null
	say obeyed
}

# Confirms the turn, from a new login. If that login has come too late, it tells the
# bastion what has been put back.
confirm() {
	[ -d "$way" ] && exclusively confirm_turn
	[ -s "$run/put-back.$turn" ] && cat "$run/put-back.$turn"
	say confirmed
	[ -s "$run/put-back.$turn" ] && read -r _ && : >"$run/told.$turn"
	exit
}

confirm_turn() { ! is_armed || disarm; }

# Confirms the turns, in every lane, whose job has ended and whose bastion has gone.
# This login shows that they left the way in open.
confirm_abandoned() {
	own_way=$way
	for way in "$run/way-in" "$run"/way-in.lane?; do
		[ -s "$way/armed" ] || continue
		{ [ "$locked" ] && [ "$way" = "$own_way" ]; } ||
			{ { read -r _ && read -r current; } <"$run/lock${way#"$run/way-in"}.turn" && ! in_use "$current"; } && exclusively disarm
	done
	way=$own_way
}

# Tells the bastion what was put back after earlier turns, unless a bastion has heard it already.
tell_earlier() {
	for file in "$run"/put-back.*; do
		if ! [ -s "$file" ] || [ -e "$run/told.${file##*.}" ]; then continue; fi
		while read -r line; do say earlier "$line"; done <"$file"
		told="$told $run/told.${file##*.}"
	done
}
