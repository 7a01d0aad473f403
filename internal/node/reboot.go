package node

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/host"
)

// A container shares its host's boot ID, so the start time of the first process goes with it.
const bootScript = `boot=$(cat /proc/sys/kernel/random/boot_id)/$(sed 's/.*) //' /proc/1/stat | cut -d ' ' -f 20)
`

const requiredScript = `required=false
if [ -e /run/reboot-required ]; then
	required=true
elif has update_engine_client; then
	case $(update_engine_client -status 2>/dev/null) in *UPDATE_STATUS_UPDATED_NEED_REBOOT*) required=true ;; esac
elif has needs-restarting; then
	case $(LC_ALL=C needs-restarting -r 2>/dev/null) in *'Reboot is required'*) required=true ;; esac
fi
`

// Boot is one run of a machine, from power on.
type Boot struct {
	// ID differs after every reboot.
	ID string
	// Stale is set if the system's updates wait for a reboot.
	Stale bool
}

// ReadBoot reads the machine's boot ID, and whether it needs a reboot.
func ReadBoot(ctx context.Context, conn host.Conn) (boot Boot, _ error) {
	out, err := host.Output(ctx, conn, script("boot", bootScript+requiredScript+`echo "slipway-boot $boot $required"`))
	if err != nil {
		return boot, err
	}
	_, out, _ = strings.Cut(out, "slipway-boot ")
	if _, err := fmt.Sscanf(out, "%s %t", &boot.ID, &boot.Stale); err != nil {
		return boot, fmt.Errorf("reading the boot ID: %w", err)
	}
	return boot, nil
}

// Reboot asks systemd to end the boot with that ID. It does nothing to any other, so it can be repeated.
func Reboot(ctx context.Context, conn host.Conn, id string) error {
	const text = `stopping() { [ "$(systemctl is-system-running)" = stopping ]; }
[ "$boot" != "$1" ] || stopping || systemctl reboot || stopping`
	return conn.Run(ctx, script("reboot", bootScript+text, id))
}
