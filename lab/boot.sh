# shellcheck shell=bash
# Process 1 of a lab host, in its new namespaces.
set -euo pipefail
dir=$1 name=$2 address=$3 authorized=$4 tools=$5 image=$6
root=$dir/root

mkdir -p "$dir"/{disk/root,work,root}
[[ -d $dir/disk/tmp ]] || mkdir -m 1777 "$dir/disk/tmp"
printf %s "${name:0:63}" >/proc/sys/kernel/hostname
mount -t overlay overlay -o "lowerdir=$image,upperdir=$dir/disk/root,workdir=$dir/work" "$root"
mount -t proc proc "$root/proc"
mount -t sysfs sysfs "$root/sys"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/dev/shm"
mount -t tmpfs -o mode=755,noexec,nosuid tmpfs "$root/run"
mount --bind "$dir/disk/tmp" "$root/tmp"
mkdir "$root/run/sshd"

if [[ ! -d $root/etc/lab ]]; then
	cd "$root"
	mkdir -p etc/lab/sshd.d etc/facter etc/salt/minion.d
	rm -f etc/hosts etc/resolv.conf
	printf '127.0.0.1 localhost\n%s %s %s\n' "$address" "$name" "${name%%.*}" >etc/hosts
	sed -i 's/^hosts:.*/hosts: files/' etc/nsswitch.conf
	# Facter and Salt must not look for a cloud's metadata service.
	cp /etc/facter/facter.conf etc/facter/
	printf '%s\n' 'metadata_server_grains: false' 'enable_fqdns_grains: false' >etc/salt/minion.d/lab.conf
	ln -sf "$tools/salt/bin/salt-call" usr/local/bin/
	cp "$dir/hostkey" etc/lab/
	cp "$authorized" etc/lab/authorized_keys
	printf '%s\n' 'Include /etc/lab/sshd.d/*.conf' 'HostKey /etc/lab/hostkey' 'AuthorizedKeysFile /etc/lab/authorized_keys' \
		'UsePAM no' 'PasswordAuthentication no' 'KbdInteractiveAuthentication no' 'LogLevel VERBOSE' \
		'Subsystem sftp /usr/lib/openssh/sftp-server' >etc/lab/sshd_config
	# After lab.QuickenRuby, a host's Ruby has the cache of bytecode too.
	[[ $image != / || ! -d /run/netns/.bytecode ]] || cp -r /run/netns/.bytecode/site_ruby usr/local/lib/
	# This script returns once sshd listens on new sockets, or has died of its new config.
	cat >etc/reload-sshd <<-'SCRIPT'
		sockets() { awk '$4 == "0A" { print $10 }' /proc/net/tcp; }
		pid=$(pgrep -of '^sshd: /') old=$(sockets)
		kill -HUP "$pid" || exit
		while [ -e "/proc/$pid/exe" ]; do
			new=$(sockets)
			[ -z "$new" ] || echo "$new" | grep -qxF "$old" || break
			sleep 0.05
		done
	SCRIPT
	# These files are emptied, since a workstation's would slow down every login.
	: >root/.bashrc
	: >etc/bash.bashrc
fi

cd "$root"
mkdir -p .old
pivot_root . .old
cd /
umount -l /.old
env -i /usr/sbin/sshd -D -e -f /etc/lab/sshd_config &
exec env -i /bin/bash -c 'while :; do sleep 86400; done' # reaps orphans
