# With "hold", overrides the reboot strategy in the update.conf $2; with "release", leaves only the host's own lines.
set -eu
mark='# slipway: updates.rebootsPaused is set'
# The unit also stops at shutdown, and the hold must be there at the next boot.
[ "$1" = hold ] || [ "$(systemctl is-system-running)" != stopping ] || exit 0
mkdir -p "${2%/*}"
if [ -e "$2" ]; then cp -p "$2" "$2.slipway"; fi
{
	[ ! -e "$2" ] || awk -v mark="$mark" '$0 == mark { ours = 1; next } !(ours && $0 == "REBOOT_STRATEGY=off") { print } { ours = 0 }' "$2"
	[ "$1" = release ] || printf '%s\nREBOOT_STRATEGY=off\n' "$mark"
} >"$2.slipway"
mv -f "$2.slipway" "$2"
# It reads the file only when it starts. Where the update operator is used, it is masked.
systemctl --no-block restart locksmithd.service 2>/dev/null || :
