# shellcheck shell=sh disable=SC2154
#
# This is the host's side of one job. A root shell runs it, without its comments, after
# these assignments:
#
#   script   where the host keeps this script
#   source   the text of this script, if the host lacked it
#   mode     start a job, attach to one that an earlier connection started, or confirm a turn
#   id       the job's name
#   turn     the name of the job's turn, which ends in -dry for a dry run
#   run      the folder in memory for jobs and secrets
#   lock     the file of the host's lock
#   lane     the suffix of the lock and of all that it guards; empty for an apply
#   cache    the folder on disk for code
#   operator 1 for a command on the bastion, which keeps the caller's umask and
#            does not depend on the state of Puppet or Salt there
#   mark     what starts each message to the bastion; all else is output
#   idle     seconds to wait for the bastion while holding the lock
#   limit    seconds that the job may take
#   cap      bytes of output to keep
#   holder   what to tell others who find the host busy
#   bastion  the bastion's name, if the host is to record who applied it
#   locked   1 if the job takes the host's lock
#   later    1 if an earlier job of this turn has had the lock
#   keep     seconds to keep the host for the turn's next job, if one may follow
#   age      hundredths of a second since this login began, at most
#   size     bytes in the job's payload
#   set      the name of the job's set of fixed files, if it has one
#   set_size bytes in the archive of that set
#   code     the folder of the code that the job needs, if any. A folder called
#            NAME.preview starts as a copy of NAME, and is removed when the job ends
#   want     the hash of that code
#   offset   bytes of output that the bastion already has
#
# docs/architecture.md shows the exchange. Builtins are preferred throughout,
# since each process costs every host a millisecond on every run. It must work
# with dash, bash and BusyBox, and with the coreutils of GNU, uutils and BusyBox.

say() { printf '%s%s\n' "$mark" "$*"; }

# refuse STATUS REASON: ends the session. The bastion adds any error output.
refuse() {
	say refused "$@"
	exit 1
}

main() {
	exec 2>&1
	job_umask=022
	[ -z "$operator" ] || job_umask=$(umask)
	umask 077
	unset GZIP POSIXLY_CORRECT TAR_OPTIONS
	# shellcheck disable=SC3028,SC3040 # otherwise bash's ulimit counts larger blocks
	[ "$BASH_VERSION" ] && set -o posix
	PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/puppetlabs/bin
	say hello
	for tool in base64 dd flock gzip tail tar timeout; do
		command -v $tool >/dev/null || refuse failed "$tool is not installed; install it, as bridge needs it on every host"
	done
	"$mode"
	say running
	follow
}

job=$run/jobs/$id
secrets=$run/secrets$lane

# receive BYTES: copies that much of the input, unless the bastion falls silent.
# It uses dd because some builds of head read past the count. BusyBox's timeout exits
# with 143, and leaves a process behind for a second, which must not hold the lock.
receive() {
	left=$1
	while [ "$left" -gt 0 ]; do
		chunk=$((left < 524288 ? left : 524288))
		timeout "$idle" dd bs="$chunk" count=1 iflag=fullblock status=none 9>&- || {
			case $? in 124 | 143) kill -ALRM $$ ;; esac
			return 1
		}
		left=$((left - chunk))
	done
}

# Sets $disables and $agents to the places of Puppet's locks. Asking Puppet takes over
# a second, so that is done only if puppet.conf moves the locks, and the answer is kept.
find_puppet_locks() {
	for dir in /var/cache/puppet /var/lib/puppet /opt/puppetlabs/puppet/cache; do
		disables="$disables $dir/state/agent_disabled.lock"
		agents="$agents $dir/state/agent_catalog_run.lock"
	done
	conf=/etc/puppetlabs/puppet/puppet.conf memo=$cache/puppet-locks elsewhere=''
	[ -f $conf ] || conf=/etc/puppet/puppet.conf
	[ -f $conf ] && command -v puppet >/dev/null || return 0
	while read -r line || [ "$line" ]; do
		case $line in vardir* | statedir* | agent_*lockfile*) elsewhere=1 ;; esac
	done <$conf
	[ "$elsewhere" ] || return 0
	# shellcheck disable=SC3013 # every sh has -nt, and POSIX.1-2024 requires it
	if ! [ "$memo" -nt $conf ] || ! [ -s "$memo" ]; then
		answer=$(puppet config print --section agent agent_disabled_lockfile agent_catalog_run_lockfile </dev/null) ||
			refuse failed "cannot tell whether Puppet is disabled here; mend $conf"
		{ mkdir -p "$cache" && echo "$answer" >"$memo"; } || refuse failed "cannot write $memo; free some space"
	fi
	while read -r key _ path; do
		case $key in
		agent_disabled_lockfile) disables="$disables $path" ;;
		agent_catalog_run_lockfile) agents="$agents $path" ;;
		esac
	done <"$memo"
}

# Refuses the job if Puppet or Salt has been disabled on the host. Neither puppet apply
# nor a named Salt state would check that itself.
refuse_if_disabled() {
	for file in $disables; do
		[ -e "$file" ] || continue
		line=${file##*/}
		read -r line <"$file"
		line=${line#*\"disabled_message\":*\"}
		refuse disabled "on the host, by puppet agent --disable: ${line%\"*}"
	done
	[ -z "$operator" ] && [ -f /etc/salt/grains ] || return 0
	listed=''
	while read -r line || [ "$line" ]; do
		case $line in
		state_runs_disabled:*) listed=1 ;;
		-*) ;;
		*) listed='' ;;
		esac
		case $listed$line in 1*[!a-z._]highstate | 1*[!a-z._]highstate[!a-z._]*)
			refuse disabled "on the host, by salt-call state.disable highstate" ;;
		esac
	done </etc/salt/grains
}

make_run_dir() {
	[ -d "$run/jobs" ] && return
	mkdir -p "$run" && chmod 700 "$run" || return
	case $(stat -f -c %T "$run") in
	tmpfs | ramfs) ;;
	*) mount -t tmpfs -o mode=700 bridge "$run" || return ;;
	esac
	mkdir -p "$run/jobs"
}

# Sets $now to the seconds since boot, and $moment to the hundredths.
clock() { IFS='. ' read -r now moment _ </proc/uptime && moment=$now$moment; }

# Succeeds if the job $1 has ended but its turn has not. The job's session stays
# open until the turn is over, and its file "kept" says how long that may take.
# It also succeeds if this login began before a guarded job ended. Such a login would
# otherwise confirm the turn, although it never came through the changed way in.
turn_goes_on() {
	[ -s "$1/kept" ] && read -r kept ended <"$1/kept" && read -r session _ <"$1.pids" && alive "$session" && clock &&
		{ [ "$now" -lt "$kept" ] || [ $((moment - age)) -lt "${ended:-0}" ]; }
}

# Takes the host's lock on descriptor 9. The kernel frees it when the last process
# with that descriptor ends. $lock.turn says which turn, job and operator had it last.
take_lock() {
	exec 9>"$lock"
	free=1
	# Between two jobs of a turn, another run can hold the lock only for the moment
	# that it takes to be refused. So a later job waits for it.
	flock -n 9 || { [ "$later" ] && timeout 5 flock 9; } || free=''
	owner=$turn previous=$job
	[ -s "$lock.turn" ] && { read -r owner who && read -r previous; } <"$lock.turn"
	if [ "$owner" != "$turn" ]; then
		[ "$later" ] && refuse failed "another run took the host while bridge was away between two jobs; run again"
		case $owner in *-dry) held='dry-run' ;; *) held=busy ;; esac
		[ "$free" ] && turn_goes_on "$previous" && refuse $held "$who"
		[ -z "$free" ] && in_use "$previous" && refuse $held "$who"
	fi
	[ "$free" ] || refuse busy "another process holds $lock; lslocks names it"
	[ "$later$lane" ] || refuse_if_agent_runs
	printf '%s\n' "$turn $holder" "$job" >"$lock.turn" || refuse failed "cannot write $lock.turn; free some space"
}

refuse_if_agent_runs() {
	for file in $agents; do
		[ -f "$file" ] || continue
		read -r pid <"$file"
		grep -qas puppet "/proc/$pid/cmdline" &&
			refuse busy "puppet agent is running, as process $pid, since $(date -ur "$file" +%FT%TZ)"
	done
}

# alive PID...: succeeds if any of the processes exists.
alive() {
	for pid; do kill -0 "$pid" 2>/dev/null && return; done
	return 1
}

# Succeeds while the job $1 has a session or a supervisor, which JOB.pids lists.
in_use() {
	[ -s "$1.pids" ] && read -r session supervisor <"$1.pids" && alive "$session" "${supervisor:-$session}"
}

# Sets $applier to the bastion that applied the host last, and tells this bastion if that was another.
compare_bastions() {
	applier=''
	[ -s "$cache/.applied-by" ] && read -r applier <"$cache/.applied-by" && [ "$applier" != "$bastion" ] && say other "$applier"
}

# Removes what earlier jobs left.
sweep() {
	[ -e "$secrets" ] && rm -rf "$secrets"
	[ "$code" ] && [ -e "$live.preview" ] && rm -rf "$live.preview"
	for file in "$run"/jobs/*"$lane".pids; do
		[ -s "$file" ] || continue
		in_use "${file%.pids}" || rm -rf "${file%.pids}" "$file"
	done
}

# Keeps this script for later jobs. If there is no room, each job sends it again.
keep_script() {
	mkdir -p "$run/scripts" && find "$run/scripts" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} + &&
		printf %s "$source" >"$script.$$" && mv "$script.$$" "$script" && return
	rm -f "$script.$$"
} 2>/dev/null

# Asks the bastion for the job's fixed files. The payload has only hard links to them.
keep_set() {
	say lacks
	receive "$set_size" | tar -xzm --no-same-owner -f - -C "$run" && : >"$run/scripts/$set/whole"
}

# Makes $code/tree the bastion's tree. The marker is removed first and written
# last, so it vouches for a whole tree; anything changed after it is a hand edit.
sync_code() {
	have=none
	# shellcheck disable=SC3013 # a marker from the future would hide edits
	if [ -f "$live/marker" ] && ! [ "$live/marker" -nt "$job.pids" ] &&
		edited=$(find "$live/tree" -cnewer "$live/marker" -print -quit 2>/dev/null) && [ -z "$edited" ]; then
		read -r have <"$live/marker"
		[ -z "$preview" ] || cp -a "$live" "$preview" || return
	fi
	[ "$have" = "$want" ] && return
	say have "$have"
	# shellcheck disable=SC2046 # the header is three numbers
	set -- $(receive 48)
	[ $# = 3 ] || exit 1
	whole=$1 removals=$2 archive=$3
	rm -f "$code/marker" || return
	if [ "$whole" = 1 ]; then
		rm -rf "$code/tree" && mkdir -p "$code/tree" || return
	elif [ "$removals" != 0 ]; then
		receive "$removals" | (cd "$code/tree" && xargs -0 rm -rf --) || return
	fi
	receive "$archive" | tar -xzpm --no-same-owner -f - -C "$code/tree" || return
	# An archive that is cut between two files is still valid, so the hash follows as an end mark.
	[ "$(receive ${#want})" = "$want" ] || exit 1
	echo "$want" >"$code/marker" || return
	refuse_if_disabled
}

# Runs the command, and writes its exit status to a pipe that the supervisor reads.
# The pipe closes once all of the output is stored. Nothing here holds the lock,
# so a daemon that the command leaves behind cannot keep it.
launch() {
	exec 5>&1 >/dev/null 2>&1 9>&-
	{
		umask "$job_umask"
		# This timeout acts only if the supervisor fails to. It also gives the command its own
		# process group and the default handling of signals. BusyBox's timeout needs setsid for that.
		# shellcheck disable=SC2016,SC2086 # the inner shell expands these
		BRIDGE_JOB=$job timeout -s KILL $((limit + 60)) ${not_gnu:+setsid} sh -c 'echo $PPID $$ >"$BRIDGE_JOB/pid"; . "$BRIDGE_JOB/command"' 5>&-
		echo $? >&5
	} 2>&1 | {
		trap '' XFSZ
		(ulimit -f $((cap / 512)) && exec cat >>"$job/output") || exec tail -c 65536 >"$job/tail"
		: >"$job/stored"
	}
}

# Adds to $family every process that descends from one in it, or shares its
# group or session. Puppet gives each exec a session of its own. A process that started
# after $since may have lost its parent already, so it is recognised by its environment.
find_family() {
	grown=1
	while [ "$grown" ]; do
		grown=''
		for file in /proc/[0-9]*/stat; do
			read -r line <"$file" || continue
			pid=${line%% *}
			# shellcheck disable=SC2086 # state, parent, group and session come first, and the start time is the 20th
			set -- ${line##*) }
			case " $family " in
			*" $pid "*) continue ;;
			*" $2 "* | *" $3 "* | *" $4 "*) ;;
			*) { [ "${20}" -ge "$since" ] && grep -qasF "BRIDGE_JOB=$job" "/proc/$pid/environ"; } || continue ;;
			esac
			kill -STOP "$pid"
			family="$family $pid" grown=1
		done
	done
}

# Ends the job and all that it started, first with TERM and then with KILL.
# shellcheck disable=SC2086 # $family is a list
expire() {
	read -r family <"$job/pid" || return
	# This is one second ago, in the ticks of a start time. A daemon that the job started before then is left alone.
	since=$(read -r line </proc/self/stat && set -- ${line##*) } && echo $((${20} - 100)))
	find_family
	kill -TERM $family
	kill -CONT $family
	for _ in 1 2 3 4 5 6 7 8 9 10; do alive $family && sleep 0.3; done
	find_family
	kill -KILL $family
}

# The supervisor outlives the connection. It enforces the time limit, removes the
# secrets and writes the job's status. The lock is freed when it ends.
supervise() {
	exec >/dev/null 2>&1
	trap : HUP TERM # logind may send these, and the secrets must still be removed
	clock && due=$((now + limit))
	status=$(timeout "$limit" head -n 1 9>&-)
	[ -z "$status" ] && clock && [ "$now" -ge "$due" ] && status=timeout
	case $status in timeout | '') expire ;; esac
	[ -e "$job/stored" ] || timeout 2 cat 9>&-
	[ "$locked" ] && [ -e "$secrets" ] && rm -rf "$secrets"
	[ "$preview" ] && rm -rf "$preview"
	[ "$guard" ] && set_due
	[ "$keep$guard" ] && clock && echo $((now + ${keep:-0})) ${guard:+"$moment"} >"$job/kept"
	[ "$status" ] && echo "$status" >"$job/status"
}

# Sets $not_gnu unless tail is GNU's. Only that one follows a file to its very end.
find_tools() {
	case $(tail --version 2>&1) in *'GNU coreutils'*) not_gnu='' ;; *) not_gnu=1 ;; esac
}

# Copies its input from $offset, as it grows, until the supervisor ends.
stream() {
	if [ -z "$not_gnu" ] && ! [ -e "$job/status" ]; then
		tail -c "+$((offset + 1))" -f -s 0.01 "--pid=$supervisor"
		return
	fi
	[ "$offset" = 0 ] || dd bs="$offset" count=1 iflag=fullblock >/dev/null || return
	while ! [ -e "$job/status" ] && alive "$supervisor"; do
		cat || return
		sleep 0.1
	done
	cat
}

# Streams the output, sends the result, and removes both once the bastion says
# that it has them.
follow() {
	stream <"$job/output" 2>/dev/null || exit 1
	if [ -e "$job/tail" ]; then
		say cut
		tail -n +2 "$job/tail"
	fi
	[ -s "$job/status" ] || refuse unknown "the job ended without a result; it was killed, or $run is full"
	read -r status <"$job/status"
	say ended "$status"
	[ -f "$job/report" ] && cat "$job/report"
	[ -f "$job/inputs" ] && say inputs && cat "$job/inputs"
	say fetched
	while :; do
		read -r order || exit 1
		case $order in
		'') break ;;
		unchanged) confirm_turn && break ;;
		*) obey "$order" ;;
		esac
	done
	: >"$job/output" # a daemon may still hold it open
	rm -rf "$job" "$job.pids"
	say removed
}

# Prepares the host, receives the job and starts it.
start() {
	[ "$later" ] && clock && began=$now
	disables='' agents='' live=${code%.preview} preview='' told='' applier=$bastion
	[ "$live" = "$code" ] || preview=$code
	[ "$operator" ] || find_puppet_locks
	refuse_if_disabled
	make_run_dir || refuse failed "cannot keep $run in memory; mount a tmpfs on /run"
	if [ "$locked" ]; then
		take_lock
		sweep
	fi
	[ "$later" ] || { confirm_abandoned; tell_earlier; }
	[ -z "$bastion" ] || [ "$later$lane$operator" ] || compare_bastions
	echo $$ >"$job.pids" || refuse failed "cannot write to $run; free some space there"
	trap 'rm -rf "$job" ${locked:+"$secrets"} ${preview:+"$preview"}' EXIT
	trap 'exit 1' HUP PIPE TERM
	trap 'refuse unreachable "the upload stalled for ${idle}s; raise ssh.connect_timeout, or lower forks"' ALRM
	[ "$source" ] && [ -z "$operator" ] && keep_script
	[ -z "$set" ] || [ -e "$run/scripts/$set/whole" ] || keep_set || refuse failed "cannot unpack bridge's scripts in $run; if that is full, free some space"
	[ -z "$code" ] || sync_code || refuse failed "cannot update the code in $code; if its disk is full, free some space"
	[ "$later" ] && clock && limit=$((limit > now - began ? limit - now + began : 1))
	say ready
	find_tools # here, because the host would otherwise only wait for the payload
	[ -z "$guard" ] || [ "$later" ] || set_aside || refuse failed "cannot set aside the way in, to undo a lock-out; if $run is full, free some space"
	receive "$size" | tar -xzm --no-same-owner -f - -C "$run" || refuse failed "cannot unpack the job in $run; if that is full, free some space"
	[ -s "$job/command" ] || exit 1
	[ -z "$guard" ] || arm || refuse failed "cannot write to $run; free some space there"
	[ "$locked" ] && [ -z "$dry" ] && for file in $told; do : >"$file"; done
	[ "$dry" ] || [ "$applier" = "$bastion" ] || { mkdir -p "$cache" && echo "$bastion" >"$cache/.applied-by"; } 2>/dev/null
	launch </dev/null | supervise &
	supervisor=$!
	trap - EXIT HUP PIPE TERM ALRM
	exec 9>&-
	echo $$ $supervisor >"$job.pids"
}

# Finds a job that an earlier connection started, so that this one can follow it.
attach() {
	[ -s "$job.pids" ] || refuse unknown "its result is gone from the host, which has rebooted or had a later run"
	read -r session supervisor <"$job.pids"
	if [ -z "$supervisor" ]; then
		alive "$session" && exit 1 # the job may still start, so the bastion must ask again
		refuse unreachable "the connection was lost before the job started"
	fi
	echo $$ "$supervisor" >"$job.pids"
	find_tools
}
