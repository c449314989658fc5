# shellcheck shell=sh disable=SC2154
#
# Runs salt-call with this script's arguments, after these assignments:
#
#   home    Salt's private folder, which holds its configuration
#   roots   the file_roots, the one that wins last

command -v salt-call >/dev/null || exit 127
export LC_ALL=C.UTF-8
cd "$home" || exit

# What outlasts a run: the host's grains, and what states save on purpose.
kept=/var/cache/salt/minion
mkdir -p etc/layers/1 cache extmods /etc/salt $kept/file_backup $kept/archive_hash &&
	ln -s $kept/file_backup $kept/archive_hash cache || exit
[ ! -f /etc/salt/minion ] || ln -s /etc/salt/minion etc/layers/1/minion.conf || exit

# Salt would sync these only after matching the top file, which may need them.
for root in $roots; do
	for kind in beacons executors grains matchers modules output renderers returners sdb serializers states utils; do
		[ ! -d "$root/_$kind" ] || cp -RLT "$root/_$kind" "extmods/$kind" || exit
	done
done

cd / || exit
exec salt-call --local --config-dir "$home/etc" --retcode-passthrough --no-color \
	--out bridge_report --out-file "$BRIDGE_JOB/report" "$@"
