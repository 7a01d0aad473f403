# Has the program $1 encrypt every Secret with a new key, unless an earlier run has begun to.
status() { "$1" secrets-encrypt status; }
said=$(status "$1")
case $said in
*'Stage: reencrypt_request'* | *'Stage: reencrypt_active'*) ;;
# Where the servers' keys differ, only their restarts are left.
*'All hashes match'*)
	# The command gives up after 90 seconds, and the server goes on.
	"$1" secrets-encrypt rotate-keys >&2 || status "$1" | grep -Eq 'Stage: reencrypt_(request|active)'
	;;
esac
# RKE2 writes about five Secrets a second.
deadline=$(($(date +%s) + 3000))
until said=$(status "$1") && case $said in *'Stage: reencrypt_finished'*) ;; *) false ;; esac; do
	[ "$(date +%s)" -lt $deadline ] || { echo "the Secrets are still being written: $said" >&2 && exit 1; }
	sleep 1
done
