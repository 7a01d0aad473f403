package node

import (
	"context"
	"strconv"
	"strings"
	"time"

	"slipway/internal/host"
)

// The pause belongs to a unit of its own, whose end lifts it. So it ends in time even if slipway is killed.
const pauseScript = `unit=slipway-pause-${1%.service}.service
systemctl stop -- "$unit" 2>/dev/null || :
pid=$(processes "$1") && pid=${pid#process } && pid=${pid%%:*}
[ "$pid" != 0 ] || exit 0
systemd-run --quiet --collect --unit="$unit" --property="ExecStopPost=-/bin/sh -c 'kill -$2 $pid'" sleep "$3"
kill -STOP "$pid" 2>/dev/null || :`

// Pause freezes a daemon, if it runs, until Unpause or the limit. With restart it is then killed, and so started afresh.
func Pause(ctx context.Context, conn host.Conn, daemon string, limit time.Duration, restart bool) error {
	signal := "CONT"
	if restart {
		signal = "KILL"
	}
	return conn.Run(ctx, host.Script("pause", processesScript+pauseScript, daemon, signal, strconv.Itoa(int(limit.Seconds()))))
}

// Unpause ends a Pause, if there is one.
func Unpause(ctx context.Context, conn host.Conn, daemon string) error {
	return conn.Run(ctx, script("unpause", unitsScript+`stop "slipway-pause-${1%.service}.service"`, daemon))
}

// Paused reports whether the daemon is known to be under a Pause.
func Paused(ctx context.Context, conn host.Conn, daemon string) bool {
	return conn.Run(ctx, script("paused", `systemctl is-active --quiet -- "slipway-pause-${1%.service}.service"`, daemon)) == nil
}

// Hostname returns the kernel's name for the machine, under which its components hold their leases.
func Hostname(ctx context.Context, conn host.Conn) (string, error) {
	out, err := host.Output(ctx, conn, host.Script("hostname", `echo "uname-says $(uname -n)"`))
	_, name, _ := strings.Cut(out, "uname-says ")
	return strings.TrimSpace(name), err
}
