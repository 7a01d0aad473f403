//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// node is this machine, as a server or an agent.
type node struct {
	cfg      config
	server   bool
	name, ip string
	// password proves that a later join under this name comes from the same machine.
	password string
	settings settings
	payload  payload
	balancer *balancer
	keepers  sync.WaitGroup

	// Only servers have these.
	passwords     passwords
	db            *clientv3.Client
	etcdEndpoints []string
	member        string
	admin         client
}

func newNode(cfg config, server bool) (n *node, err error) {
	n = &node{cfg: cfg, server: server, name: cfg.nodeName()}
	if n.ip, _, _ = strings.Cut(strings.Join(cfg.items("node-ip"), ","), ","); n.ip == "" {
		return nil, errors.New("the stand-in needs node-ip")
	}
	if server {
		n.passwords = cfg.passwords()
		if n.settings, err = cfg.settings(); err != nil {
			return nil, err
		}
	}
	if n.password, err = remember("/etc/rancher/node/password", rand.Text()); err != nil {
		return nil, err
	}
	n.payload, err = unpack(server)
	return n, err
}

func (c config) nodeName() string {
	hostname, _ := os.Hostname()
	return strings.ToLower(cmp.Or(c.get("node-name"), hostname))
}

func (n *node) addresses() []string {
	return append(n.cfg.items("node-ip"), n.cfg.items("node-external-ip")...)
}

func (n *node) advertised() string {
	return cmp.Or(n.cfg.get("advertise-address"), append(n.cfg.items("node-external-ip"), n.ip)[0])
}

func (n *node) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer n.keepers.Wait()
	defer cancel()
	begin := n.joinAsAgent
	if n.server {
		begin = n.startServer
	}
	if err := inTurn(ctx, begin, n.startKubelet, n.register, n.startProxy, n.followNodes); err != nil {
		return err
	}
	if err := errors.Join(n.payload.removeOthers(), notifyReady()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func notifyReady() error {
	log.Print("rke2 is up and running")
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return fmt.Errorf("notifying systemd: %w", err)
	}
	_, err = conn.Write([]byte("READY=1"))
	return errors.Join(err, conn.Close())
}

// followNodes keeps the pod network and the balancer in step with the cluster. A kubelet may not list Nodes; kube-proxy may.
func (n *node) followNodes(ctx context.Context) error {
	api, pods := apiAs(proxyClient), &network{node: n}
	repeat(ctx, "following the Nodes", func(ctx context.Context) error {
		var through string
		if n.balancer != nil {
			through = n.balancer.current()
		}
		nodes, err := api.nodes(ctx)
		if err != nil {
			if n.balancer != nil {
				n.balancer.shun(through)
			}
			return err
		}
		if !n.server {
			err = n.learnServers(nodes)
		}
		return errors.Join(err, pods.sync(ctx, nodes))
	})
	return nil
}
