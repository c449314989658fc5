# shellcheck shell=sh
# Lets $key log in as $user, and that user become root. Runs as root on a new server.
set -eu
: "${user:?}" "${key:?}"
umask 077

# sshd takes the default "!" for a locked account, whereas "*" only has no password.
id "$user" >/dev/null 2>&1 || useradd --create-home --shell /bin/sh --password '*' "$user"
home=$(getent passwd "$user" | cut -d: -f6)
keys=$home/.ssh/authorized_keys
mkdir -p "$home/.ssh"
# cloud-init lists the same key with a forced command that refuses the login.
{
	grep -svF "${key#* }" "$keys" || true
	printf '%s bridge\n' "$key"
} >"$keys.new"
mv "$keys.new" "$keys"
chown "$user:" "$home/.ssh" "$keys"
if command -v restorecon >/dev/null; then restorecon -R "$home/.ssh"; fi

if [ "$user" != root ]; then
	printf '"%s" ALL=(ALL) NOPASSWD: ALL\n' "$user" >/etc/sudoers.d/bridge
	chmod 440 /etc/sudoers.d/bridge
elif grep -qsiE '^\s*PermitRootLogin[[:space:]=]+(no|forced)' /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf; then
	sed -i '1i PermitRootLogin prohibit-password' /etc/ssh/sshd_config # the first value wins
	if [ -s /run/sshd.pid ]; then kill -HUP "$(cat /run/sshd.pid)"; else systemctl reload sshd; fi
fi
