identity=/var/lib/rancher/rke2/agent/client-kubelet.crt
identity_key=${identity%.crt}.key
enrol() {
	parts=/etc/rancher/rke2/config.yaml.d/40-slipway
	printf 'node-ip: %s\nnode-name: "%s"\n' "$address" "$name" >$parts-node.yaml
	echo "server: https://${server%:*}:9345" >$parts-server.yaml
	hash=$(sha256sum </etc/kubernetes/pki/ca.crt)
	(umask 077 && echo "token: K10${hash%% *}::$token" >$parts-token.yaml)
}
