# shellcheck shell=sh disable=SC2154
#
# Runs puppet apply. It follows setting.sh, and these assignments:
#
#   $@        the settings that the bastion has decided, and last the manifest
#   noop      true for a dry run
#   expected  the default environment, if nothing chose another; otherwise empty

export LC_ALL=C.UTF-8
cd / || exit

[ "$noop" = true ] || { own_setting noop && noop=$value; }
case $noop in
'' | [Ff][Aa][Ll][Ss][Ee]) set -- --no-noop "$@" ;;
*) set -- --noop "$@" ;;
esac

if [ "$expected" ] && own_setting environment && [ "${value:-$expected}" != "$expected" ]; then
	echo "Warning: its puppet.conf asks for the environment $value, and gets puppet.code; set puppet.environments in bridge.yaml, or remove that line"
fi

for name in tags skip_tags use_cached_catalog; do
	own_setting $name
	[ "${value#[Ff]alse}" ] && echo "Warning: $name in its puppet.conf is ignored, so the whole of today's catalog applies; remove that line, and use the play's tags or skip_tags, or noop"
done

# The plugins that an agent once took from its master stay in $vardir/lib, and would
# win over the modules. So libdir is in the job's folder, and factpath leaves them out.
own_setting factpath
# shellcheck disable=SC2016 # Puppet expands it
[ "$value" ] || set -- '--factpath=$vardir/facts' "$@"

[ -f "$BRIDGE_JOB/enc" ] && set -- --node_terminus=exec "--external_nodes=/bin/sh $BRIDGE_JOB/enc" "$@"
[ -f "$BRIDGE_JOB/version" ] && set -- "--config_version=/bin/cat $BRIDGE_JOB/version" "$@"

# A routes.yaml, as on a host that used PuppetDB, would override the termini.
set -- --route_file="$BRIDGE_JOB/no-routes.yaml" "$@"

export RUBYOPT="$RUBYOPT -r$BRIDGE_JOB/lib/bridge/speed.rb"
exec puppet apply --environmentpath="$BRIDGE_JOB/environments" --libdir="$BRIDGE_JOB/lib" \
	--hiera_config="$BRIDGE_JOB/hiera.yaml" --pluginfactdest="$BRIDGE_JOB/facts.d" \
	--lastrunreport="$BRIDGE_JOB/report" "$@"
