package node

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/host"
)

// Pull has containerd fetch the images through the CRI, with the mirrors and logins that the kubelet's pulls use.
// It disturbs nothing that runs.
func (in Installer) Pull(ctx context.Context, images []artifact.Ref) error {
	const pull = `crictl --timeout 30s --runtime-endpoint unix:///run/containerd/containerd.sock pull "$1"`
	for _, image := range images {
		if err := in.Conn.Run(ctx, host.Script("pull", pull, image.Image())); err != nil {
			return fmt.Errorf("pulling %s: %w", image.Image(), err)
		}
	}
	return nil
}

// comparePulls finds the images that take the place of another version on the machine.
// One of which it has no version is left to the kubelet, since the run may be what repairs the way to its registry.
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
