package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	balancerType = "lb11"
	// A dead control plane is dropped after two checks.
	checkInterval = 3 * time.Second
	checkTimeout  = 2 * time.Second
	checkRetries  = 2
)

func (d *driver) balancerName() string { return d.Name("api") }

func (d *driver) planBalancer(p *draft, after []string) {
	have, name := d.seen.balancer, d.balancerName()
	if p.Balancer == nil {
		if have != nil {
			p.warn("load balancer %s is no longer needed, and costs money until you delete it or destroy the cluster", have.Name)
		}
		return
	}
	if !p.Balancer.Open() {
		p.warn("allow.api cannot be enforced on the load balancer, which takes no firewall on Hetzner: the API is open to all through it")
	}
	ports := p.Balancer.Forwarded()
	address, err := d.balancerAddress()
	p.refuse(err)
	if have == nil {
		_, err := named(d, d.seen.balancers, d.balancer, name)
		p.refuse(err)
		detail := balancerType + " in " + d.file.Location
		for _, port := range ports {
			detail += fmt.Sprintf(", port %d", port)
		}
		p.steps.Balancer = []plan.Step{cloud.Create(infra.BalancerStep, balancerKind+" "+name, detail, func(ctx context.Context) error {
			return d.createBalancer(ctx, address, ports)
		}, after...)}
	} else {
		d.ids.Set(ref{balancerKind, name}, have.ID)
		changes := d.balancerChanges(have, ports)
		p.steps.Balancer = cloud.Repair(infra.BalancerStep, d.balancer(have).String(), changes, func(ctx context.Context) error {
			return d.finishBalancer(ctx, have, address, ports)
		}, after...)
	}
	d.planTargets(p)
}

// balancerAddress is one of those left to the driver. Hetzner's own choice could be one that is meant for a machine.
func (d *driver) balancerAddress() (netip.Addr, error) {
	if b := d.seen.balancer; b != nil && d.seen.network != nil && b.PrivateNetFor(d.seen.network) != nil {
		return addrOf(b.PrivateNetFor(d.seen.network).IP), nil
	}
	taken, address := d.seen.taken(), lastOf(d.file.Network)
	for _, s := range d.seen.servers {
		taken = append(taken, addressOn(s, d.seen.networkID()))
	}
	for range 7 {
		address = address.Prev()
		if !slices.Contains(taken, address) {
			return address, nil
		}
	}
	return address, fail.Refused.Errorf("the load balancer needs one of the last addresses of %s, and all are in use",
		d.file.Network).
		Then("free %s", address)
}

func (d *driver) balancerChanges(b *hcloud.LoadBalancer, ports []int) []plan.Change {
	subject := d.balancer(b).String()
	changes := cloud.LabelChanges(subject, b.Labels, d.labels())
	if b.PrivateNetFor(&hcloud.Network{ID: d.seen.networkID()}) == nil {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "attach to the network"})
	}
	if !b.PublicNet.Enabled {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "enable the public interface"})
	}
	var have, want []string
	for _, service := range b.Services {
		have = append(have, serviceLine(service))
	}
	for _, port := range ports {
		want = append(want, serviceLine(tcpService(port)))
	}
	return append(changes, cloud.LineChanges(subject, have, want)...)
}

func tcpService(port int) hcloud.LoadBalancerService {
	const tcp = hcloud.LoadBalancerServiceProtocolTCP
	return hcloud.LoadBalancerService{
		Protocol: tcp, ListenPort: port, DestinationPort: port,
		HealthCheck: hcloud.LoadBalancerServiceHealthCheck{
			Protocol: tcp, Port: port, Interval: checkInterval, Timeout: checkTimeout, Retries: checkRetries,
		},
	}
}

func serviceLine(s hcloud.LoadBalancerService) string {
	c := s.HealthCheck
	line := fmt.Sprintf("%d/%s to %d, checked on %d/%s every %s for %s, %d times",
		s.ListenPort, s.Protocol, s.DestinationPort, c.Port, c.Protocol, c.Interval, c.Timeout, c.Retries)
	if s.Proxyprotocol {
		line += ", with the PROXY protocol"
	}
	return line
}

func (d *driver) createBalancer(ctx context.Context, address netip.Addr, ports []int) error {
	var result hcloud.LoadBalancerCreateResult
	b, err := create(ctx, d, balancerKind, d.balancerName(), d.balancer, d.api.LoadBalancer.GetByName, func() (_ *hcloud.LoadBalancer, err error) {
		result, _, err = d.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
			Name: d.balancerName(), Labels: d.labels(), PublicInterface: new(true),
			LoadBalancerType: &hcloud.LoadBalancerType{Name: balancerType}, Location: &hcloud.Location{Name: d.file.Location},
		})
		return result.LoadBalancer, err
	})
	if err == nil {
		err = d.await(ctx, "create load balancer "+b.Name, result.Action)
	}
	if err != nil {
		return err
	}
	return d.finishBalancer(ctx, b, address, ports)
}

func (d *driver) finishBalancer(ctx context.Context, b *hcloud.LoadBalancer, address netip.Addr, ports []int) error {
	r, api := d.balancer(b), &d.api.LoadBalancer
	err := r.relabel(ctx, d.labels())
	if err == nil && b.PrivateNetFor(d.clusterNetwork()) == nil {
		err = d.attach(ctx, "attach "+r.String()+" to the network", func() ([]*hcloud.Action, error) {
			return one(api.AttachToNetwork(ctx, b, hcloud.LoadBalancerAttachToNetworkOpts{
				Network: d.clusterNetwork(), IP: address.AsSlice(),
			}))
		}, hcloud.ErrorCodeLoadBalancerAlreadyAttached)
	}
	if err == nil && !b.PublicNet.Enabled {
		err = d.act(ctx, "enable the public interface of "+r.String(), func() ([]*hcloud.Action, error) {
			return one(api.EnablePublicInterface(ctx, b))
		})
	}
	if err != nil {
		return err
	}
	return d.setServices(ctx, b, ports)
}

func (d *driver) setServices(ctx context.Context, b *hcloud.LoadBalancer, ports []int) error {
	doing, missing := "set the service of load balancer "+b.Name, slices.Clone(ports)
	for _, have := range b.Services {
		if i := slices.Index(missing, have.ListenPort); i >= 0 && serviceLine(have) == serviceLine(tcpService(have.ListenPort)) {
			missing = slices.Delete(missing, i, i+1)
		} else if err := d.act(ctx, doing, func() ([]*hcloud.Action, error) {
			return one(d.api.LoadBalancer.DeleteService(ctx, b, have.ListenPort))
		}, hcloud.ErrorCodeNotFound); err != nil {
			return err
		}
	}
	for _, port := range missing {
		if err := d.addService(ctx, doing, b, tcpService(port)); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) addService(ctx context.Context, doing string, b *hcloud.LoadBalancer, want hcloud.LoadBalancerService) error {
	check := want.HealthCheck
	return d.act(ctx, doing, func() ([]*hcloud.Action, error) {
		return one(d.api.LoadBalancer.AddService(ctx, b, hcloud.LoadBalancerAddServiceOpts{
			Protocol:        want.Protocol,
			ListenPort:      &want.ListenPort,
			DestinationPort: &want.DestinationPort,
			Proxyprotocol:   &want.Proxyprotocol,
			HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
				Protocol: check.Protocol,
				Port:     &check.Port,
				Interval: &check.Interval,
				Timeout:  &check.Timeout,
				Retries:  &check.Retries,
			},
		}))
	}, hcloud.ErrorCodeSourcePortAlreadyUsed)
}

func (d *driver) BalancerAddress(ctx context.Context) (address string, _ error) {
	if b := d.seen.balancer; b != nil && publicAddress(b) != "" {
		return publicAddress(b), nil
	}
	id := d.ids.Get(ref{balancerKind, d.balancerName()})
	if id == 0 {
		return "", errors.New("the cluster has no load balancer")
	}
	err := wait.Paced(ctx, "the load balancer's address", actionLimit, lookPause, func(ctx context.Context) error {
		b, err := call(ctx, "read the load balancer", func() (*hcloud.LoadBalancer, *hcloud.Response, error) {
			return d.api.LoadBalancer.GetByID(ctx, id)
		})
		if err == nil && b == nil {
			err = errors.New("it has been deleted")
		}
		if err != nil {
			return wait.Permanent(err)
		}
		address = publicAddress(b)
		if address == "" {
			return errors.New("it has none")
		}
		return nil
	})
	return address, err
}

func publicAddress(b *hcloud.LoadBalancer) string {
	if address := addrOf(b.PublicNet.IPv4.IP); address.IsValid() {
		return address.String()
	}
	return ""
}
