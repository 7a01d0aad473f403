package cluster

import (
	"context"
	"io"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/kubeconfig"
	"slipway/internal/lifecycle"
	"slipway/internal/ops/access"
	"slipway/internal/ops/bundle"
	"slipway/internal/ops/join"
	"slipway/internal/report"
)

// This file has the commands that use a cluster or report on it. The packages that they call have the details.

// forReport gives up early on a host whose commands hang, so that the others are still reported.
func forReport(ctx context.Context) context.Context { return host.WithReadLimit(ctx, host.ReportLimit) }

// Status inspects every machine, etcd member and Node.
func (c *Cluster) Status(ctx context.Context) (*report.Status, error) {
	return report.ReadStatus(forReport(ctx), c.env)
}

// Check runs live smoke tests.
func (c *Cluster) Check(ctx context.Context, result func(kube.Result)) error {
	return report.Check(forReport(ctx), c.env, result)
}

// Logs gathers a support archive.
func (c *Cluster) Logs(ctx context.Context, add func(report.LogFile) error) error {
	return report.Logs(forReport(ctx), c.env, add)
}

// Outputs returns the facts that other tools need.
func (c *Cluster) Outputs() (*report.Outputs, error) { return report.ReadOutputs(c.env) }

// AgentToken returns the distribution's lasting token for workers, or "".
func (c *Cluster) AgentToken() string { return report.AgentToken(c.env) }

// Certificates lists the CAs and each node's certificates.
func (c *Cluster) Certificates() ([]report.Certificate, error) { return report.Certificates(c.env) }

// Render returns every node's files, and the add-ons'.
func (c *Cluster) Render(ctx context.Context) ([]report.RenderedFile, error) {
	return report.Render(ctx, c.env)
}

// CheckAddons reads the manifests, charts and keys that are on this computer.
func (c *Cluster) CheckAddons(ctx context.Context) error {
	return c.env.Addons.Check(ctx, lifecycle.WantedVersions(c.env.Config, c.env.Store.Read()).Kubernetes)
}

// Kubeconfig issues a client certificate.
func (c *Cluster) Kubeconfig(user string, groups []string, ttl time.Duration) (kubeconfig.Access, error) {
	return access.Kubeconfig(c.env, user, groups, ttl)
}

// NeedsTunnel reports whether the endpoint is a control plane that slipway itself reaches only through another host.
func (c *Cluster) NeedsTunnel() bool { return c.env.Endpoint().NeedsTunnel }

// OpenTunnel returns a way to the API over SSH.
func (c *Cluster) OpenTunnel(ctx context.Context) (*access.Tunnel, error) {
	return access.OpenTunnel(ctx, c.env)
}

// Shell runs a command line on a node, or a login shell.
func (c *Cluster) Shell(ctx context.Context, name, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return access.Shell(ctx, c.env, name, line, stdin, stdout, stderr)
}

// JoinToken makes a token with which machines can join.
func (c *Cluster) JoinToken(ctx context.Context, ttl time.Duration) (*join.Token, error) {
	return join.NewToken(ctx, c.env, ttl)
}

// UserData makes what a blank machine needs to join a pool.
func (c *Cluster) UserData(ctx context.Context, request join.UserDataRequest) (*join.UserData, error) {
	return join.NewUserData(ctx, c.env, request)
}

// WriteBundle puts all that this cluster needs offline into the folder, and returns the versions.
func (c *Cluster) WriteBundle(ctx context.Context, dir string, arches []string, progress func(artifact.Ref)) (artifact.Versions, error) {
	return bundle.Write(ctx, c.env, dir, arches, progress)
}
