// Package local makes machines from Docker or Podman containers that run systemd and sshd.
package local

import (
	"cmp"
	"context"
	"sync"
	"time"

	"slipway/internal/infra"
)

const (
	sshPort     = 22
	engineLimit = 20 * time.Second
)

// Provider implements infra.Provider.
type Provider struct {
	infra.Cluster
	conns infra.ConnPool
	// justRunning holds, by machine, a container that was running a moment ago. Each saves the next dial an inspection.
	justRunning sync.Map
}

// New contacts nothing.
func New(cluster infra.Cluster) *Provider { return &Provider{Cluster: cluster} }

// Attach implements infra.Provider. Nothing can be dialled before the engine says which containers run.
func (p *Provider) Attach(ctx context.Context) (infra.Connector, error) {
	return p.Observe(ctx, infra.Query{Record: p.Store.Read()})
}

// Close implements infra.Provider.
func (p *Provider) Close() { p.conns.Close() }

func (p *Provider) containerName(machine string) string { return p.Config.Name + "-" + machine }
func (p *Provider) networkName() string                 { return "slipway-" + p.Config.Name }
func (p *Provider) owns(labels map[string]string) bool  { return labels[uidLabel] == p.UID }

func (p *Provider) labelFlags() []string {
	return []string{"--label", uidLabel + "=" + p.UID, "--label", clusterLabel + "=" + p.Config.Name}
}

// engineFor returns the recorded engine, or else the file's, or else the first that answers.
func (p *Provider) engineFor(ctx context.Context, record infra.Record) (*engine, error) {
	return findEngine(ctx, cmp.Or(record.Engine, p.Config.Provider.Local.Engine), p.Log)
}
