package cloud

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/infra"
)

// Sketch implements infra.Provider.
func (p *Provider) Sketch(record infra.Record) *infra.Layout {
	return p.match(record, recordedInventory(record, p.UID), p.driver.Properties()).layout()
}

// Observe implements infra.Provider. Query.Keep changes nothing, since a name here always means its recorded machine.
func (p *Provider) Observe(ctx context.Context, query infra.Query) (infra.Observation, error) {
	o, err := p.readCloud(ctx, query.Record)
	if err != nil {
		return nil, err
	}
	if err := o.resolveImages(ctx); err != nil {
		return nil, err
	}
	return o, nil
}

// readCloud takes a snapshot of the account, and matches its servers with the file and the record.
func (p *Provider) readCloud(ctx context.Context, record infra.Record) (*observed, error) {
	if err := p.refuseMove(record); err != nil {
		return nil, err
	}
	read := func() (*observed, error) {
		snapshot, err := p.driver.Observe(ctx)
		if err != nil {
			return nil, err
		}
		o := p.match(record, snapshot.Inventory(), snapshot.Properties())
		o.snapshot = snapshot
		return o, nil
	}
	o, err := read()
	// A list can pass over a server while another is deleted, and one that is taken for gone loses its host key.
	if err == nil && slices.ContainsFunc(o.machines, (*machine).vanished) {
		return read()
	}
	return o, err
}

// refuseMove refuses another region or network. In another region nothing of the cluster would be found,
// and destroy would delete the only copy of its keys.
func (p *Provider) refuseMove(record infra.Record) error {
	if !record.Network.IsValid() || record.Region == p.file.Region && record.Network == p.file.Network {
		return nil
	}
	from := describeNetwork(record.Region, record.Network.String())
	to := describeNetwork(p.file.Region, p.file.Network.String())
	return fail.Refused.Errorf("the cluster's region and network cannot change from %s to %s", from, to).
		Then("undo the edit; to move the cluster without its volumes, then run slipway backup --out FILE and slipway destroy, " +
			"make the edit again, and run slipway restore FILE")
}

func describeNetwork(region, network string) string {
	if region == "" {
		return network
	}
	return network + " in " + region
}

// resolveImages finds the image of each machine that is to be made or replaced.
func (o *observed) resolveImages(ctx context.Context) error {
	for _, m := range o.machines {
		toBeMade := m.status == infra.Absent || m.outdated != ""
		if !m.inFile() || !toBeMade {
			continue
		}
		image, err := o.driver.Resolve(ctx, m.wanted)
		switch {
		case fail.KindOf(err) == fail.Refused:
			o.problems = append(o.problems, err)
		case err != nil:
			return err
		case m.outdated == "" || m.isBastion():
			m.Boot = image
		default:
			m.newArch = image.Arch
		}
	}
	return nil
}

// CanMake implements infra.Observation.
func (o *observed) CanMake(ctx context.Context, machine string) error {
	_, err := o.driver.Resolve(ctx, o.machine(machine).wanted)
	if err != nil && fail.KindOf(err) != fail.Refused {
		return err
	}
	return refusal(append(slices.Clone(o.problems), err)...)
}

// Reboot implements infra.Observation. A server comes back from a reboot by itself.
func (o *observed) Reboot(context.Context, string) error { return errors.ErrUnsupported }
