# Makes the ufw rules with the comment "slipway" those in the file $1.
set -euf
added=$(ufw show added)
printf '%s\n' "$added" | sed -n "s/^ufw \(.*\) comment 'slipway'\$/\1/p" | while read -r rule; do
	! grep -qxF -- "$rule" "$1" || continue
	case $rule in
	route\ *) ufw route delete ${rule#route } ;;
	*) ufw delete $rule ;;
	esac
done
sed '/^#/d' "$1" | while read -r rule; do
	# Adding a rule that the host already has would make it slipway's.
	printf '%s\n' "$added" | sed "s/ comment '.*//" | grep -qxF -- "ufw $rule" || ufw $rule comment slipway
done
