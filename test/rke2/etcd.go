//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"path"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	localEtcd = "https://127.0.0.1:2379"
	walDir    = etcdDir + "/member/wal"
	// foundersPath keeps the initial cluster, so that etcd's arguments are the same at every start.
	foundersPath = etcdDir + "/initial-cluster"
)

func dialEtcd(endpoints ...string) (*clientv3.Client, error) {
	retry := backoff.DefaultConfig
	retry.MaxDelay = retry.BaseDelay
	return clientv3.New(clientv3.Config{
		Endpoints: endpoints, TLS: clientTLS(read(etcdCA+".crt"), etcdClient), Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 5 * retry.BaseDelay})},
	})
}

func (n *node) peerURL() string { return "https://" + net.JoinHostPort(n.ip, "2380") }

func (n *node) newMemberName() string { return n.name + "-" + digest([]byte(rand.Text()))[:8] }

func (n *node) startEtcd(ctx context.Context) (err error) {
	if n.cfg.on("disable-etcd") {
		n.db, err = dialEtcd(n.etcdEndpoints...)
		return err
	}
	if n.member, err = remember(etcdDir+"/name", n.newMemberName()); err != nil {
		return err
	}
	if !exists(walDir) && n.cfg.get("server") != "" {
		if err := until(ctx, "a seat in etcd", n.addLearner); err != nil {
			return err
		}
	}
	founders, err := remember(foundersPath, n.member+"="+n.peerURL())
	if err != nil {
		return err
	}
	state := "new"
	if strings.Contains(founders, ",") {
		state = "existing"
	}
	clientURL := "https://" + net.JoinHostPort(n.ip, "2379")
	args := flags{
		"name": n.member, "data-dir": etcdDir, "initial-cluster": founders, "initial-cluster-state": state,
		"listen-client-urls": clientURL + "," + localEtcd, "advertise-client-urls": clientURL, "listen-metrics-urls": "http://127.0.0.1:2381",
		"cert-file": etcdServing + ".crt", "key-file": etcdServing + ".key", "trusted-ca-file": etcdCA + ".crt", "client-cert-auth": "true",
		"listen-peer-urls": n.peerURL(), "initial-advertise-peer-urls": n.peerURL(), "peer-client-cert-auth": "true",
		"peer-cert-file": etcdPeer + ".crt", "peer-key-file": etcdPeer + ".key", "peer-trusted-ca-file": peerCA + ".crt",
		"snapshot-count": "10000", "heartbeat-interval": "500", "election-timeout": "5000",
	}.with(n.cfg["etcd-arg"])
	if err := n.keep(ctx, process{name: "etcd", args: args}); err != nil {
		return err
	}
	if n.db, err = dialEtcd(localEtcd); err != nil {
		return err
	}
	return until(ctx, "etcd", func(ctx context.Context) error { return n.promote(ctx, founders) })
}

func (n *node) addLearner(ctx context.Context) error {
	db, err := dialEtcd(n.etcdEndpoints...)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	list, err := db.MemberList(ctx)
	if err != nil {
		return err
	}
	founders, seated := []string{n.member + "=" + n.peerURL()}, false
	for _, member := range list.Members {
		switch ours := slices.Contains(member.PeerURLs, n.peerURL()); {
		case ours && member.Name == "":
			seated = true
		case ours || nodeOf(member) == n.name:
			return reject("etcd cluster join failed: duplicate node name found, please use a unique name for this node: member %s is at %s", member.Name, member.PeerURLs[0])
		case member.IsLearner:
			return reject("etcd cluster join failed: etcdserver: too many learner members in cluster: %s is still joining", member.PeerURLs[0])
		default:
			founders = append(founders, member.Name+"="+member.PeerURLs[0])
		}
	}
	if !seated {
		if _, err := db.MemberAddAsLearner(ctx, []string{n.peerURL()}); err != nil {
			return err
		}
	}
	return write(foundersPath, []byte(strings.Join(founders, ",")))
}

func nodeOf(member *etcdserverpb.Member) string {
	return member.Name[:max(0, strings.LastIndex(member.Name, "-"))]
}

// promote succeeds once the local member votes. A learner cannot pass the request on, so it goes to the founders.
func (n *node) promote(ctx context.Context, founders string) error {
	status, err := n.db.Status(ctx, localEtcd)
	if err != nil || !status.IsLearner {
		return err
	}
	var voters []string
	for _, founder := range strings.Split(founders, ",")[1:] {
		_, peer, _ := strings.Cut(founder, "=")
		voters = append(voters, strings.TrimSuffix(peer, "2380")+"2379")
	}
	db, err := dialEtcd(voters...)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err := db.MemberPromote(ctx, status.Header.MemberId); err != nil {
		return err
	}
	return errors.New("the member has only just been promoted")
}

// apiServers reads the leases that API servers hold on their addresses, which needs no API.
func (n *node) apiServers(ctx context.Context) (hosts []string, _ error) {
	reply, err := n.db.Get(ctx, "/registry/masterleases/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	for _, entry := range reply.Kvs {
		hosts = append(hosts, path.Base(string(entry.Key)))
	}
	return hosts, nil
}
