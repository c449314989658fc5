# shellcheck shell=sh
#
# Installs and starts Puppet Server, PuppetDB and PostgreSQL on a lab host.
# $1 is the folder of their packages, and $2 the name of the host. If $3 is set, Puppet Server is not started.

printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
echo puppetdb puppetdb/dbconfig-install boolean false | debconf-set-selections
DEBIAN_FRONTEND=noninteractive xargs -a "$1/packages" apt-get -qq -o "Dir::Cache::archives=$1" -o Dpkg::Use-Pty=0 \
	-o Dpkg::Options::=--force-unsafe-io -o Dpkg::Options::=--force-confold install -y --no-install-recommends --no-download >/dev/null

cd /etc/puppet || exit
printf '[main]\nserver_urls = https://%s:8081\n' "$2" >puppetdb.conf
echo 'server: {facts: {terminus: puppetdb, cache: json}}' >routes.yaml
cat >puppetserver/conf.d/lab.conf <<END
product.check-for-updates: false
dropsonde.enabled: false
jruby-puppet.max-active-instances: 1
END
sed -i /analytics-service/d puppetserver/services.d/bootstrap.cfg
eyaml=$(echo /usr/share/rubygems-integration/all/gems/hiera-eyaml-*/lib)
sed -i "/ruby-load-path/s|]|, /usr/lib/ruby/vendor_ruby, $eyaml]|" puppetserver/conf.d/puppetserver.conf
eyaml createkeys
mv keys eyaml
puppetserver ca setup

cd /etc/puppetdb || exit
cp -r /var/lib/puppet/ssl .
cat >conf.d/database.ini <<END
[database]
subname = //localhost/puppetdb
username = puppetdb
password = puppetdb
[puppetdb]
disable-update-checking = true
END
cat >conf.d/jetty.ini <<END
[jetty]
port = 8080
ssl-host = 0.0.0.0
ssl-port = 8081
ssl-key = /etc/puppetdb/ssl/private_keys/$2.pem
ssl-cert = /etc/puppetdb/ssl/certs/$2.pem
ssl-ca-cert = /etc/puppetdb/ssl/certs/ca.pem
END

cd / || exit
mkdir -p /run/puppetserver /run/puppetdb /etc/puppet/code/environments/production
chown -R puppet: /etc/puppet /var/lib/puppet /run/puppetserver
chown -R puppetdb: /etc/puppetdb /run/puppetdb

pg_ctlcluster 15 main start
runuser -u postgres -- psql -c "create user puppetdb password 'puppetdb'" \
	-c 'create database puppetdb owner puppetdb encoding utf8 template template0' \
	-c '\c puppetdb' -c 'create extension pg_trgm'

# start NAME USER ARGUMENT...: runs Java as the package's unit would. The JIT's threads stay, so that their time can be read.
start() {
	name=$1 user=$2
	shift 2
	# shellcheck disable=SC1090
	. "/etc/default/$name"
	# shellcheck disable=SC2086 # it is a list
	start-stop-daemon --start --background --chuid "$user" --make-pidfile --pidfile "/run/$name.pid" \
		--output "/var/log/$name.out" --startas /usr/bin/java -- $JAVA_ARGS -XX:-UseDynamicNumberOfCompilerThreads \
		"$@" --restart-file "/run/$name/restart"
}
start puppetdb puppetdb -cp /usr/share/puppetdb/puppetdb.jar clojure.main -m puppetlabs.puppetdb.core services \
	--config /etc/puppetdb/conf.d --bootstrap-config /etc/puppetdb/bootstrap.cfg
[ $# -lt 3 ] || exit 0
start puppetserver puppet -Djruby.lib=/usr/share/jruby/lib -jar /usr/share/puppetserver/puppetserver.jar \
	--config /etc/puppet/puppetserver/conf.d --bootstrap-config /etc/puppet/puppetserver/services.d
