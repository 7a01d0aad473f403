package node

import (
	"context"
	"errors"
	"net/url"
	"time"

	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// listLogsScript sets $logs to the static pod's logs, newest first. The name of each is the number of restarts before it.
const listLogsScript = `logs=$(ls -t /var/log/pods/kube-system_"$1"-*/*/*.log 2>/dev/null || :)
`

// Each line of a log starts with the runtime's time, stream and flags. The newest is empty while a pod starts again.
// One that never started, as when its image cannot be pulled, has none, and only the kubelet can say why.
const podLogScript = `for log in $logs; do
	[ ! -s "$log" ] || { tail -n "$2" "$log" | cut -d' ' -f4- && exit; }
done
journalctl --unit kubelet --lines 2000 --output cat --no-pager | grep -F -- "$1" | tail -n "$2"`

// A kubelet that loses a manifest before it has found that pod's volumes waits two minutes for them, and only then
// stops the pod. It logs each one that it finds. In case that wording changes, it is trusted once it is 10 s old.
const removeManifestScript = `[ -e "$1" ] || exit 0
kubelet() { TZ=UTC systemctl show --property="$1" --value kubelet.service; }
if at=$(kubelet ExecMainStartTimestamp) && [ -n "$at" ] && started=$(date -d "$at" +%s 2>/dev/null); then
	while age=$(($(date +%s) - started)) && [ "$age" -ge 0 ] && [ "$age" -lt 10 ]; do
		journalctl --output cat "_SYSTEMD_INVOCATION_ID=$(kubelet InvocationID)" | grep -F 'started for volume' | grep -qF "kube-system/$2-" && break
		sleep 0.2
	done
fi
rm -f -- "$1"`

// A kubelet that has not reached the API since it started, as under expired certificates, stops no pod.
const signalPodScript = `labels=labels.\"io.kubernetes
for id in $(ctr -n k8s.io containers list --quiet "$labels.pod.namespace\"==kube-system,$labels.container.name\"==$1,$labels.pod.name\"~=^$1-"); do
	ctr -n k8s.io tasks kill --signal TERM "$id" 2>/dev/null || :
done`

// sandboxGoneScript fails while the static pod's sandbox runs. Only a sandbox carries the labels that kubeadm gives the pod.
const sandboxGoneScript = `for id in $(ctr -n k8s.io containers list --quiet "labels.component==$1,labels.tier==control-plane"); do
	if ctr -n k8s.io tasks list --quiet | grep -qxF "$id"; then echo "its sandbox still runs" >&2 && exit 1; fi
done`

// podStopTimeout is longer than any pod's graceful stop, which a second signal would cut short.
const podStopTimeout = 20 * time.Second

// comparePod compares a static pod with what was observed; made is the digest that its manifest had when last healthy.
func (d *Delta) comparePod(seen *Observed, stamped bool, made string) {
	s := d.Service
	change := plan.Change{Action: plan.Restart, Subject: "static pod " + s.Name}
	switch digest := seen.files[s.Pod].digest; {
	case !seen.Running(s):
		change.Action = plan.Start
	case stamped && digest != made:
		d.note(plan.Change{Action: plan.Update, Subject: s.Pod, Detail: "changed by hand", Basis: digest})
	case len(d.Changes) > 0:
	case !stamped:
		change.Detail = unfinished
	default:
		return
	}
	d.note(change)
}

// stopPod takes the manifest away and waits for the pod's port to close and its sandbox to stop. The kubelet would not restart
// a pod for a new key alone, and a probe could not otherwise tell the old pod from the new.
// A closed port is not enough: until the sandbox stops, the kubelet may start a crashed container again.
func (in Installer) stopPod(ctx context.Context, s *Service) error {
	if s.Pod == "" {
		return nil
	}
	probe, err := url.Parse(s.Probe)
	if err != nil {
		return err
	}
	if err := in.Conn.Run(ctx, host.Script("remove-manifest", removeManifestScript, s.Pod, s.Name)); err != nil {
		return err
	}
	deadline := time.Now().Add(podStopTimeout)
	nextSignal := deadline
	return wait.Until(ctx, "the old "+s.Name+" to stop", wait.Stretched(ctx, healthLimit), func(ctx context.Context) error {
		conn, err := in.Conn.Dial(ctx, probe.Host)
		if errors.Is(err, host.ErrClosedPort) {
			if time.Now().After(deadline) {
				// This kubelet stops no pod, so the sandbox will stay.
				return nil
			}
			return in.Conn.Run(ctx, host.Script("sandbox-gone", sandboxGoneScript, s.Name))
		}
		if err != nil {
			return err
		}
		_ = conn.Close()
		if time.Now().After(nextSignal) {
			nextSignal = time.Now().Add(podStopTimeout)
			err = in.Conn.Run(ctx, host.Script("signal-pod", signalPodScript, s.Name))
		}
		return errors.Join(errors.New("it still listens on "+probe.Host), err)
	})
}
