package node

import (
	"encoding/json"
	"slices"

	"slipway/internal/plan"
)

// Checkpoint is a file in which one of the kubelet's resource managers keeps what it has given to containers.
// The kubelet exits if it finds one that was written under other settings.
type Checkpoint struct {
	Path string
	// Policy is the manager's, which the file names too.
	Policy string
	// Settings describes all else that the file depends on. It is empty under a policy that gives nothing out.
	Settings string
}

// note is slipway's record of the settings under which the checkpoint is written. It is not among the service's files,
// so that its absence restarts nothing.
func (c Checkpoint) note() File { return Text(c.Path+".slipway", c.Policy+"\n"+c.Settings+"\n") }

// NeedsDrain reports whether a kubelet or runtime may change only on an empty node.
func (d Delta) NeedsDrain() bool { return len(d.Programs) > 0 || len(d.stale) > 0 }

// compareCheckpoints adds the removal of those that would keep the service from starting, if it is to start at all.
func (d *Delta) compareCheckpoints(seen *Observed) {
	if len(d.Changes) == 0 {
		return
	}
	edited := !d.Fresh && slices.ContainsFunc(d.files, func(f File) bool { return f.Masked == "" })
	onlyKeys := len(d.files) > 0 && !edited
	for _, c := range d.Service.Checkpoints {
		note := c.note()
		held, exists := seen.files[c.Path]
		otherPolicy := policyOf(held.content) != c.Policy
		var stale bool
		switch seen.files[note.Path].digest {
		case note.digest():
			// The policy was set by hand. New keys would not undo that.
			stale = otherPolicy && !onlyKeys
		case "":
			// Only the policy is known, so any edit may be to one of its settings.
			stale = otherPolicy || c.Settings != "" && edited
			d.files = append(d.files, note)
		default:
			stale = true
			d.files = append(d.files, note)
		}
		if exists && stale {
			d.stale = append(d.stale, c.Path)
			d.note(plan.Change{Action: plan.Delete, Subject: c.Path, Detail: "the kubelet refuses a checkpoint from other settings"})
		}
	}
}

// policyOf returns the policy that a checkpoint names, or "" for a damaged one, which the kubelet refuses too.
func policyOf(checkpoint string) string {
	var fields struct {
		PolicyName string `json:"policyName"`
	}
	_ = json.Unmarshal([]byte(checkpoint), &fields)
	return fields.PolicyName
}
