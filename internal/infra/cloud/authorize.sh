# Arguments: a user, the keys that may log in as that user, and those that may log in no more, each a line.
user=$1 allowed=$2 revoked=$3
home=$(getent passwd "$user" | cut -d : -f 6)
# rewrite FILE COMMAND... keeps the file's owner and mode, and never leaves it half written.
rewrite() {
	file=$1 && shift
	cp -p "$file" "$file.slipway"
	"$@" >"$file.slipway"
	sync "$file.slipway"
	mv -f "$file.slipway" "$file"
}
without() { grep -vF -e "$revoked" "$1" || [ $? = 1 ]; }
with() { cat "$1" && printf '\n%s\n' "$2"; }

# The cloud gave the same keys to root or to the image's own user.
for path in /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys /home/*/.ssh/authorized_keys.d/*; do
	if [ -n "$revoked" ] && grep -qsF -e "$revoked" "$path"; then rewrite "$path" without "$path"; fi
done
own=$home/.ssh/authorized_keys
[ -e "$own" ] || install -m 600 -o "$user" /dev/null "$own"
printf '%s\n' "$allowed" | while read -r key; do
	grep -qF -e "$key" "$own" || rewrite "$own" with "$own" "$key"
done
