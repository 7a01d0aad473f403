package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/infra"
	"slipway/internal/kube"
)

// reviewLimit keeps a broken API from holding up the plan that repairs it.
const reviewLimit = 10 * time.Second

// reviewWorkers decides which workers that joined by themselves the plan covers. A new one is adopted if it answers
// as it says it will. An adopted one is forgotten once its Node is deleted and it no longer answers.
// None that is amiss holds up the rest of the cluster: it gets a warning.
func (c *Cluster) reviewWorkers(ctx context.Context, layout *infra.Layout) (warnings []string) {
	if c.mustExist() != nil {
		return nil
	}
	live, err := c.listNodes(ctx)
	if err != nil {
		return nil
	}
	doubtful := slices.DeleteFunc(slices.Collect(maps.Keys(c.adopted)), func(name string) bool {
		// A new machine may have joined under the name of one that has gone.
		return live[name] != nil && (published(live[name]).Pool == "" || published(live[name]) == c.adopted[name].joinedRecord)
	})
	for i, silent := range c.silent(ctx, doubtful) {
		if silent {
			delete(c.adopted, doubtful[i])
		}
	}

	var deciding sync.Mutex
	candidates, warnings := c.vet(c.withAdopted(layout), live)
	c.routeAccess(candidates)
	defer c.routeAccess(nil)
	_ = each(slices.Collect(maps.Keys(candidates)), func(name string) error {
		err := c.conn(name).Connect(ctx)
		deciding.Lock()
		defer deciding.Unlock()
		if err != nil {
			warnings = append(warnings, notAdopted(name, err))
		} else {
			c.adopted[name] = adoptee{candidates[name]}
		}
		return nil
	})
	slices.Sort(warnings)
	return warnings
}

func (c *Cluster) listNodes(ctx context.Context) (map[string]*kube.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewLimit)
	defer cancel()
	client, err := c.readyAPI(ctx, c.gateways)
	if err != nil {
		return nil, err
	}
	return client.Nodes(ctx)
}

func notAdopted(name string, why error) string {
	cause := headline(why)
	return fmt.Sprintf("%s joined by itself, and is not adopted: %s", name, cause)
}

func published(node *kube.Node) joinedRecord {
	return joinedRecord{node.Annotations[distro.PoolAnnotation], kube.InternalAddress(node), node.Annotations[distro.HostKeyAnnotation]}
}

// vet returns the Nodes that ask to be adopted and may be. Each speaks for itself, and adoption gives it a serving
// certificate for its name and address, so neither may be one under which a client expects the API or another node.
func (c *Cluster) vet(layout *infra.Layout, live map[string]*kube.Node) (candidates map[string]joinedRecord, warnings []string) {
	d := c.newDraft(layout, c.ledger.read().Versions)
	taken := base.APIServerRequest(&d.Cluster).Names
	for _, n := range d.Nodes {
		taken = append(taken, n.Name, n.Address, n.PrivateAddress)
	}
	room := len(live)
	if network := c.config.Network; network.CNI == config.CNIBuiltin {
		room = len(freePodRanges(d.Nodes, network.Pods, c.ledger.read().Nodes))
	}
	candidates = map[string]joinedRecord{}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		joined := published(live[name])
		if _, known := layout.Machines[name]; known || joined.Pool == "" {
			continue
		}
		err := c.checkPublished(name, joined, taken)
		if err == nil && len(candidates) >= room {
			err = errors.New("network.pods has no /24 left for it")
		}
		if err != nil {
			warnings = append(warnings, notAdopted(name, err))
			continue
		}
		candidates[name], taken = joined, append(taken, name, joined.Address)
	}
	return candidates, warnings
}

func (c *Cluster) checkPublished(name string, joined joinedRecord, taken []string) error {
	if _, err := c.workerPool(joined.Pool); err != nil {
		return err
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(joined.HostKey)); err != nil || strings.ContainsAny(joined.HostKey, "\r\n") {
		return errors.New("its Node has no valid host key")
	}
	address, err := netip.ParseAddr(joined.Address)
	network := c.config.Network
	if err != nil || !address.Is4() || !address.IsGlobalUnicast() || network.Pods.Contains(address) || network.Services.Contains(address) {
		return fmt.Errorf("its address %q is not one that a node can have", joined.Address)
	}
	_, parent, _ := strings.Cut(name, ".")
	if _, err := netip.ParseAddr(name); err == nil || !config.IsNodeName(name) || strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, "."+network.Domain) {
		return errors.New("its name is not one that a node can have")
	}
	for _, claimed := range []string{name, "*." + parent, joined.Address} {
		if slices.Contains(taken, claimed) {
			return fmt.Errorf("%s belongs to the API or to another node", claimed)
		}
	}
	return nil
}
