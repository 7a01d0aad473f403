package node

import (
	"context"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/host"
)

// RuntimeEndpoint is containerd's CRI socket.
const RuntimeEndpoint = "unix:///run/containerd/containerd.sock"

// Pull has containerd fetch the images through the CRI, with the mirrors and logins that the kubelet's pulls use.
// It disturbs nothing that runs.
func (in Installer) Pull(ctx context.Context, images []artifact.Ref) error {
	// crictl tells of a failure twice.
	const pull = `said=$(crictl --timeout 30s --runtime-endpoint ` + RuntimeEndpoint + ` pull "$1" 2>&1) ||
	{ printf '%s\n' "$said" | tail -n 1 >&2 && exit 1; }`
	for _, image := range images {
		if err := in.Conn.Run(ctx, host.Script("pull", pull, image.Image())); err != nil {
			return err
		}
	}
	return nil
}

// comparePulls lists the images of which the machine holds another version.
// It skips one that the machine has never had, because this run may be what corrects its registry settings.
func (d *Delta) comparePulls(seen *Observed) {
	if len(d.Changes) == 0 {
		return
	}
	for _, image := range d.Service.Pulls {
		if !seen.images[image.Image()] && seen.hasAnyVersionOf(image) {
			d.Pulls = append(d.Pulls, image)
		}
	}
}

func (o *Observed) hasAnyVersionOf(image artifact.Ref) bool {
	repository, _, _ := strings.Cut(image.Image(), ":")
	for name := range o.images {
		if strings.HasPrefix(name, repository+":") {
			return true
		}
	}
	return false
}
