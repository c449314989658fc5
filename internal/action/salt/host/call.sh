# shellcheck shell=sh disable=SC2154
#
# Runs salt-call with this script's arguments, after these assignments:
#
#   home    Salt's private folder, which holds its configuration
#   lane    the suffix of the job's lane
#   roots   the file_roots, of which later ones override earlier ones

command -v salt-call >/dev/null || exit 127
export LC_ALL=C.UTF-8
cd "$home" || exit

# What outlasts a run: the host's grains, and what states save on purpose.
kept=/var/cache/salt/minion
mkdir -p cache extmods sock /etc/salt $kept/file_backup $kept/archive_hash &&
	ln -s $kept/file_backup $kept/archive_hash cache || exit
[ -d /etc/salt/pki/minion ] || (umask 077 && mkdir -p /etc/salt/pki/minion)

# Salt copies each salt:// file before it uses it. Those are not secret, so the
# copies go on the disk, and a large one does not have to fit in memory.
copies=$kept/bridge_files$lane
rm -rf "$copies" && mkdir -m 700 "$copies" && ln -s "$copies" cache/files || exit
trap 'rm -rf "$copies"' EXIT

# If minion.d replaces the main file's module_dirs, bridge's are added again.
! grep -qs '^[^#]*module_dirs' /etc/salt/minion.d/*.conf || cp etc/main/modules.conf etc/layers/3 || exit

# Salt would sync these only after matching the top file, which may need them.
for root in $roots; do
	for kind in beacons executors grains matchers modules output renderers returners sdb serializers states utils; do
		[ ! -d "$root/_$kind" ] || cp -RLT "$root/_$kind" "extmods/$kind" || exit
	done
done

cd / || exit
# Unlike --config-dir, this leaves config_dir the host's own, and reaches a salt-call that a state starts.
export SALT_MINION_CONFIG="$home/etc/minion"
unset SALT_CONFIG_DIR BRIDGE_IN_SALT
salt-call --config-dir /etc/salt --retcode-passthrough --no-color --out bridge_report --out-file "$BRIDGE_JOB/report" "$@"
