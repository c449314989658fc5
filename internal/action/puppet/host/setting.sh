# shellcheck shell=sh

# What parts a name from its value, and after the comma a byte order mark.
marks=$(printf ' \t\r=,\357\273\277')
blanks=${marks%,*} bom=${marks#*,}

# own_setting NAME sets $value to what the host's puppet.conf gives a setting, as
# its agent would read it. Asking Puppet would cost over a second.
own_setting() {
	conf=/etc/puppetlabs/puppet/puppet.conf section=main value='' best=0
	[ -f $conf ] || conf=/etc/puppet/puppet.conf
	[ -f $conf ] || return 0
	while IFS=$blanks read -r key text _ || [ "$key" ]; do
		key=${key#"$bom"}
		case $key in
		\[) section=${text%\]} ;;
		\[*)
			section=${key#\[}
			section=${section%\]}
			;;
		"$1")
			case $section in main) rank=1 ;; user) rank=2 ;; agent) rank=3 ;; *) continue ;; esac
			[ "$rank" -ge "$best" ] || continue
			best=$rank value=${text#[\"\']}
			value=${value%[\"\']}
			;;
		esac
	done <$conf
}
