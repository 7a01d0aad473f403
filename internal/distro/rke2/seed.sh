# Gives RKE2 what it would otherwise make for itself. Once it has them they are its own, so none is ever replaced.
set -eu
umask 077
seed=/etc/slipway/rke2 server=/var/lib/rancher/rke2/server
if [ -e $seed/password ] && [ ! -e /etc/rancher/node/password ]; then
	mkdir -p /etc/rancher/node
	cp $seed/password /etc/rancher/node/password.new
	mv /etc/rancher/node/password.new /etc/rancher/node/password
fi
if [ -e $seed/tls/server-ca.key ] && [ ! -e $server/tls ]; then
	mkdir -p $server
	rm -rf $server/tls.new
	cp -R $seed/tls $server/tls.new
	sync -f $server
	mv -T $server/tls.new $server/tls
fi
