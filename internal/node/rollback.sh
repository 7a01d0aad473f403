# Puts back what install.sh saved of the service $1, and restarts the unit $2. The copies stay, so this can be repeated.
service=$1 unit=$2 saved=$previous/$1
# The unit would write its own checkpoints over those that are put back.
[ ! -e "$saved/checkpoints" ] || systemctl stop -- "$unit"
while IFS= read -r path; do
	if exists "$saved/files$path"; then
		# A file that the change gave back to the host becomes slipway's again.
		if exists "$path" && grep -qxF -- "$path" "$saved/paths" && ! written | grep -qxF -- "$path"; then keep "$path"; fi
		staged "$path" "$service"
		prepare "$path"
		cp -aT --remove-destination -- "$saved/files$path" "$staged"
		[ -L "$staged" ] || sync -- "$staged"
		mv -fT -- "$staged" "$path"
	elif [ "$(written | grep -cxF -- "$path")" -le 1 ]; then
		rm -f -- "$path"
	fi
done <"$saved/changed"
cp -- "$saved/paths" "$records/.$service.paths"
mv -f -- "$records/.$service.paths" "$records/$service.paths"
[ -n "$unit" ] || exit 0
systemctl daemon-reload
restart "$unit"
