//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	serverRoute = "/v1-rke2/server-bootstrap"
	agentRoute  = "/v1-rke2/agent-config"
	cachePath   = agentDir + "/etc/rke2-agent-load-balancer.json"
)

type joinRequest struct {
	Name, Password, Version string
	Addresses               []string
}

type joinReply struct {
	Settings settings
	// Servers get these.
	Sealed        []byte
	EtcdEndpoints []string
	// Agents get these.
	Files      map[string][]byte
	APIServers []string
}

// serverCache holds for only as long as the configured server is the same.
type serverCache struct {
	ServerURL   string
	Supervisors []string
}

// join asks the first of the supervisors that answers.
func (n *node) join(ctx context.Context, route, user string, supervisors []string) (reply joinReply, _ error) {
	t, err := parseToken(n.cfg.get("token"), user)
	if err != nil {
		return reply, err
	}
	turn := 0
	err = until(ctx, "a server to join", func(ctx context.Context) error {
		base := supervisors[turn%len(supervisors)]
		turn++
		if err := n.ask(ctx, base, route, t, &reply); err != nil {
			return fmt.Errorf("failed to get configuration from %s: %w", base, err)
		}
		return nil
	})
	return reply, err
}

func (n *node) ask(ctx context.Context, base, route string, t token, reply *joinReply) error {
	// Only the token's hash can vouch for this answer.
	var ca []byte
	if err := newClient(base, &tls.Config{InsecureSkipVerify: true}).get(ctx, "/cacerts", &ca); err != nil {
		return err
	}
	if err := t.trusts(ca); err != nil {
		return err
	}
	c := newClient(base, clientTLS(ca, kubeletClient))
	if c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(t.user+":"+t.password)); t.bootstrap {
		c.authorization = "Bearer " + t.password
	}
	err := c.do(ctx, http.MethodPost, route, "json", joinRequest{n.name, n.password, version(), n.addresses()}, reply)
	if hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden) {
		return rejection{err}
	}
	return err
}

// joinAsServer fetches the bootstrap data and the members of etcd.
func (n *node) joinAsServer(ctx context.Context) error {
	reply, err := n.join(ctx, serverRoute, "server", []string{n.cfg.get("server")})
	if err != nil {
		return err
	}
	if err := n.settings.match(reply.Settings); err != nil {
		return err
	}
	b, err := unseal(reply.Sealed, n.passwords.server)
	if err != nil {
		return err
	}
	if !bytes.Equal(b.Files[passwdPath].Content, n.passwords.file()) {
		return errors.New("critical configuration value mismatch between servers: agent-token")
	}
	n.etcdEndpoints = reply.EtcdEndpoints
	return b.reconcile(!exists(passwdPath))
}

// joinAsAgent gets new certificates at every start, as RKE2's agents do.
func (n *node) joinAsAgent(ctx context.Context) error {
	supervisors := []string{n.cfg.get("server")}
	var cache serverCache
	if json.Unmarshal(read(cachePath), &cache) == nil && cache.ServerURL == supervisors[0] {
		supervisors = append(supervisors, cache.Supervisors...)
	}
	reply, err := n.join(ctx, agentRoute, "node", supervisors)
	if err != nil {
		return err
	}
	n.settings = reply.Settings
	if err := writeAll(reply.Files); err != nil {
		return err
	}
	if n.balancer, err = startBalancer(n.withConfiguredServer(reply.APIServers)); err != nil {
		return err
	}
	return n.startRuntime(ctx)
}

func (n *node) withConfiguredServer(hosts []string) []string {
	if u, err := url.Parse(n.cfg.get("server")); err == nil && !slices.Contains(hosts, u.Hostname()) {
		return append(hosts, u.Hostname())
	}
	return hosts
}

func (n *node) learnServers(nodes []corev1.Node) error {
	var apiServers []string
	cache := serverCache{ServerURL: n.cfg.get("server")}
	for _, other := range nodes {
		ip := internalIP(other)
		_, hasAPI := other.Labels[roleAPI]
		if _, hasEtcd := other.Labels[roleEtcd]; ip == "" || !hasAPI && !hasEtcd {
			continue
		}
		cache.Supervisors = append(cache.Supervisors, "https://"+net.JoinHostPort(ip, "9345"))
		if hasAPI {
			apiServers = append(apiServers, ip)
		}
	}
	if len(apiServers) == 0 {
		return nil
	}
	n.balancer.set(n.withConfiguredServer(apiServers))
	content, err := json.Marshal(cache)
	return errors.Join(err, write(cachePath, content))
}
