package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// Adoptable returns the Nodes that ask to be adopted and may be, and a warning for each that may not.
// A Node's name and address are its own unverified claims, and adoption gives it a serving certificate for both.
// So neither may be one under which a client expects the API or another node.
func Adoptable(spec *model.Spec, inv *model.Inventory) (candidates map[string]record.SelfJoined, warnings []string) {
	layout := inv.Layout(spec)
	var asking []string
	for _, name := range slices.Sorted(maps.Keys(inv.APINodes)) {
		if _, known := layout.Machines[name]; !known && model.Published(inv.APINodes[name]).Pool != "" {
			asking = append(asking, name)
		}
	}
	if len(asking) == 0 {
		return nil, nil
	}

	draft := model.NewDraft(spec, inv, model.Stage{Layout: layout, Versions: inv.State.Versions})
	taken := base.APIServerRequest(&draft.Cluster).Names
	for _, n := range draft.Nodes {
		taken = append(taken, n.Name, n.Address, n.PrivateAddress)
	}
	room := len(asking)
	if network := spec.Config.Network; network.CNI == config.CNIBuiltin {
		room = len(model.FreePodRanges(draft.Nodes, network.Pods, inv.State))
	}

	candidates = map[string]record.SelfJoined{}
	for _, name := range asking {
		worker := model.Published(inv.APINodes[name])
		err := checkPublished(spec, name, worker, taken)
		if err == nil && len(candidates) >= room {
			err = errors.New("network.pods has no /24 left for it")
		}
		if err != nil {
			warnings = append(warnings, NotAdopted(name, err))
			continue
		}
		candidates[name] = worker
		taken = append(taken, name, worker.Address)
	}
	return candidates, warnings
}

// NotAdopted is the warning for a worker that cannot be adopted.
func NotAdopted(name string, why error) string {
	return fmt.Sprintf("%s joined by itself, and is not adopted: %s", name, fail.Headline(why))
}

func checkPublished(spec *model.Spec, name string, worker record.SelfJoined, taken []string) error {
	if _, err := spec.WorkerPool(worker.Pool); err != nil {
		return err
	}
	network := spec.Config.Network
	switch {
	case !pki.IsSSHPublicKey(worker.HostKey):
		return errors.New("its Node has no valid host key")
	case !isNodeAddress(worker.Address, network):
		return fmt.Errorf("its address %q is not one that a node can have", worker.Address)
	case !isNodeName(name, network):
		return errors.New("its name is not one that a node can have")
	}
	_, parent, _ := strings.Cut(name, ".")
	for _, claimed := range []string{name, "*." + parent, worker.Address} {
		if slices.Contains(taken, claimed) {
			return fmt.Errorf("%s belongs to the API or to another node", claimed)
		}
	}
	return nil
}

func isNodeAddress(text string, network config.Network) bool {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() || !address.IsGlobalUnicast() {
		return false
	}
	return !network.Pods.Contains(address) && !network.Services.Contains(address)
}

func isNodeName(name string, network config.Network) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return false
	}
	return config.IsNodeName(name) && !strings.HasSuffix(name, ".svc") && !strings.HasSuffix(name, "."+network.Domain)
}
