# kube-proxy empties the chain of an endpoint that has gone, and deletes it later. Since 1.33, one that starts in
# between takes the chain to be right, so an endpoint that is back gets no traffic. Under another name it is only stale.
as_proxy nft --terse list table ip kube-proxy 2>/dev/null |
	sed -n '/^[[:space:]]*chain endpoint-/{N;s/^[[:space:]]*chain \([^ ]*\) {[[:space:]]*}$/\1/p;}' |
	while read -r chain; do as_proxy nft rename chain ip kube-proxy "$chain" "$chain-$$" || :; done
