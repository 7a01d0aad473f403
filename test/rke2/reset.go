//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"time"
)

const resetFlag = serverDir + "/db/reset-flag"

// reset restores a snapshot as a cluster of one. Like RKE2, it does not raise the revision.
func (n *node) reset(ctx context.Context) error {
	path := n.cfg.get("cluster-reset-restore-path")
	if path == "" {
		return errors.New("the stand-in resets only with --cluster-reset-restore-path")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:2379")
	if err != nil {
		return fmt.Errorf("etcd is still running: %w", err)
	}
	_ = listener.Close()
	snapshot, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("etcd: snapshot path does not exist: %w", err)
	}
	b, err := unseal(snapshot, n.passwords.server)
	if err != nil {
		return err
	}
	const restored = etcdDir + "-restored"
	if err := errors.Join(os.RemoveAll(restored), os.MkdirAll(serverDir+"/db", 0o700)); err != nil {
		return err
	}
	member := n.newMemberName()
	if err := command(ctx, "", binDir+"/etcdutl", "snapshot", "restore", path, "--data-dir", restored, "--name", member,
		"--initial-cluster", member+"="+n.peerURL(), "--initial-advertise-peer-urls", n.peerURL(), "--initial-cluster-token", rand.Text()); err != nil {
		return err
	}
	stop("kube-controller-manager", "kube-scheduler", "kube-apiserver")
	if exists(etcdDir) {
		if err := os.Rename(etcdDir, fmt.Sprintf("%s-old-%d", etcdDir, time.Now().Unix())); err != nil {
			return err
		}
	}
	if err := errors.Join(write(restored+"/name", []byte(member)), os.Rename(restored, etcdDir), b.reconcile(true), write(resetFlag, nil)); err != nil {
		return err
	}
	log.Print("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
		"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes")
	return nil
}
