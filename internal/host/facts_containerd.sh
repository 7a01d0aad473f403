# shellcheck shell=sh
# Prints each setting of containerd's root, of which the last one counts, the runtimes in its main file, and whether it uses drop-ins.
containerd_config=/etc/containerd/config.toml
roots() { sed -n '/^[[:space:]]*\[/,$d; s/^[[:space:]]*root[[:space:]]*=[[:space:]]*\(.*\)/containerd-root \1\n/p' "$@"; }
if [ -f $containerd_config ]; then
	roots $containerd_config
	sed -n "s/^[[:space:]]*\[.*\.runtimes\.[\"']\{0,1\}\([^].\"']*\).*/containerd-runtime \1\n/p" $containerd_config
fi
if grep -qs '^imports = .*/conf\.d/' $containerd_config; then echo containerd-drop-ins; fi
for file in /etc/containerd/conf.d/*.toml; do
	[ -f "$file" ] || continue
	echo containerd-drop-ins
	roots "$file"
done
# Until slipway takes it over, it may also have its root from another file or from its unit.
if command -v containerd >/dev/null && ! grep -qs '^# Written by slipway' $containerd_config; then
	containerd config dump 2>/dev/null | roots | grep -v '^containerd-root ./var/lib/containerd.$' || :
	systemctl show --property=ExecStart containerd.service 2>/dev/null | sed -n "s/.* --root[= ]\([^ ]*\) .*/containerd-root '\1'/p"
fi
