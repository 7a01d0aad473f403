// Package acme is the driver of a toy cloud, whose API the simulator serves.
package acme

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/cloudchart"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	network         = "infra/network"
	balancerAddress = "198.51.100.1"
)

// ProviderID returns what the cloud's controller knows a server by.
func ProviderID(id, region string) string { return "acme://" + region + "/" + id }

// Charts returns the cloud's controller and its storage driver.
func Charts() cloudchart.Charts {
	chart := func(name string) func(cloudchart.Cluster) cloudchart.Chart {
		return func(cloudchart.Cluster) cloudchart.Chart {
			return cloudchart.Chart{Repo: "https://charts.acme.test", Name: name, Version: "1.0.0"}
		}
	}
	return cloudchart.Charts{Controller: chart("acme-controller"), Storage: chart("acme-storage")}
}

type driver struct{ cloud.Account }

// New contacts nothing.
func New(account cloud.Account) cloud.Driver { return driver{account} }

// call sends the request as JSON, and decodes the answer into result unless that is nil.
func (d driver) call(ctx context.Context, method, path string, body, result any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://api.acme.test/"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	response, err := d.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}

func (d driver) Properties() cloud.Properties {
	return cloud.Properties{GroupSize: 4, MTU: 1450, Range: func(string, bool) netip.Prefix { return d.Config.Provider.Acme.Network }}
}

func (driver) Resolve(_ context.Context, shape cloud.Shape) (cloud.Image, error) {
	return cloud.Image{ID: shape.Image, Arch: "amd64", Family: hostinfo.Debian}, nil
}

func (driver) MachinePrice(context.Context, cloud.Shape) (cloud.Price, error) {
	return cloud.Price{Amount: 3, Currency: "XTS"}, nil
}

func (driver) BalancerPrice(context.Context) (cloud.Price, error) {
	return cloud.Price{Amount: 1, Currency: "XTS"}, nil
}

func (driver) BalancerAddress(context.Context) (string, error) { return balancerAddress, nil }

func (d driver) Launch(ctx context.Context, m *cloud.Machine, userData []byte) (server cloud.Server, err error) {
	order := struct {
		Machine  *cloud.Machine
		UserData []byte
	}{m, userData}
	err = d.call(ctx, http.MethodPut, "servers/"+m.Slot, order, &server)
	return server, err
}

// Update finds nothing, since no setting of a toy server can change in place.
func (driver) Update(*cloud.Machine) ([]plan.Change, func(context.Context) error) { return nil, nil }

func (d driver) Remove(ctx context.Context, m *cloud.Machine) error {
	return d.call(ctx, http.MethodDelete, "servers/"+m.Slot, m, nil)
}

type snapshot struct {
	driver
	inventory cloud.Inventory
	// resources holds the content of the network, the firewalls and the load balancer, by the IDs of their steps.
	resources map[string]string
}

func (d driver) Observe(ctx context.Context) (cloud.Snapshot, error) {
	s := &snapshot{driver: d}
	if err := d.call(ctx, http.MethodGet, "servers", nil, &s.inventory.Servers); err != nil {
		return nil, err
	}
	err := d.call(ctx, http.MethodGet, "resources", nil, &s.resources)
	if _, exists := s.resources[infra.BalancerStep]; exists {
		s.inventory.Balancer = balancerAddress
	}
	return s, err
}

func (s *snapshot) Inventory() *cloud.Inventory { return &s.inventory }

func (s *snapshot) Plan(_ context.Context, desired *cloud.Desired) (*cloud.SharedSteps, error) {
	steps := &cloud.SharedSteps{Prerequisites: s.ensure(network, nil)}
	for _, firewall := range desired.Firewalls {
		steps.Prerequisites = append(steps.Prerequisites, s.ensure("infra/firewall/"+firewall.Name, cloud.Lines(firewall.Rules...))...)
	}
	if desired.Balancer != nil {
		var targets []string
		for _, target := range desired.Balancer.Targets {
			targets = append(targets, target.Address.String())
		}
		steps.Balancer = s.ensure(infra.BalancerStep, targets)
	}
	return steps, nil
}

// ensure returns the step, if any, that makes the resource hold those lines.
func (s *snapshot) ensure(id string, lines []string) []plan.Step {
	wanted := strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	put := func(ctx context.Context) error { return s.call(ctx, http.MethodPut, "resources/"+id, wanted, nil) }
	have, exists := s.resources[id]
	if !exists {
		return []plan.Step{cloud.Create(id, id, "", put)}
	}
	return cloud.Repair(id, id, cloud.LineChanges(id, strings.Split(have, "\n"), strings.Split(wanted, "\n")), put)
}

func (s *snapshot) Teardown(context.Context) (*cloud.TeardownSteps, error) {
	steps := &cloud.TeardownSteps{}
	for _, id := range slices.Sorted(maps.Keys(s.resources)) {
		step := cloud.Delete(id, id, func(ctx context.Context) error { return s.call(ctx, http.MethodDelete, "resources/"+id, nil, nil) })
		if id == infra.BalancerStep {
			steps.Balancer = append(steps.Balancer, step)
		} else {
			steps.Rest = append(steps.Rest, step)
		}
	}
	return steps, nil
}
