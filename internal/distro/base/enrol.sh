identity=/var/lib/kubelet/pki/kubelet-client-current.pem
identity_key=$identity
enrol() {
resolver=/etc/resolv.conf
if grep -qs '^nameserver 127.0.0.53' $resolver; then resolver=/run/systemd/resolve/resolv.conf; fi
printf 'NAME=%s\nADDRESS=%s\nRESOLVER=%s\n' "$name" "$address" $resolver >node.env
(umask 077 && cat >bootstrap.conf) <<END
apiVersion: v1
kind: Config
clusters: [{name: default, cluster: {server: "https://$server", certificate-authority: /etc/kubernetes/pki/ca.crt}}]
users: [{name: default, user: {token: "$token"}}]
contexts: [{name: default, context: {cluster: default, user: default}}]
current-context: default
END
}
