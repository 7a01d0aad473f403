//go:build linux

// Command rke2 stands in for RKE2 in tests. It takes RKE2's configuration, paths, ports and tokens, and runs the real
// etcd, Kubernetes and containerd. It exits on much that RKE2 only warns of or retries, so that mistakes show.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

const (
	configDir = "/etc/rancher/rke2"
	rootDir   = "/var/lib/rancher/rke2"
	binDir    = rootDir + "/bin"
	agentDir  = rootDir + "/agent"
	serverDir = rootDir + "/server"
	tlsDir    = serverDir + "/tls"
	credDir   = serverDir + "/cred"
	etcdDir   = serverDir + "/db/etcd"
)

func main() {
	log.SetFlags(0)
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := dispatch(ctx, os.Args[1:])
	stopped := ctx.Err() != nil
	cancel()
	if err != nil && !stopped {
		log.Fatalf("level=fatal msg=%q", err)
	}
}

func dispatch(ctx context.Context, args []string) error {
	switch line := strings.Join(args, " "); {
	case line == "--version" || line == "-v":
		fmt.Printf("rke2 version %s (stand-in)\ngo version %s\n", version(), runtime.Version())
		return nil
	case line == "certificate rotate":
		return removeLeaves()
	case len(args) > 1 && args[0] == "secrets-encrypt":
		return secretsEncrypt(ctx, args[1], args[2:])
	case len(args) == 0 || args[0] != "server" && args[0] != "agent":
		return fmt.Errorf("the stand-in has no command %q", line)
	}
	cfg, err := loadConfig(configDir, args[0] == "server", args[1:])
	if err != nil {
		return err
	}
	n, err := newNode(cfg, args[0] == "server")
	if err != nil {
		return err
	}
	log.Printf("Starting rke2 %s %s (stand-in)", args[0], version())
	if cfg.on("cluster-reset") {
		return n.reset(ctx)
	}
	return n.run(ctx)
}

// version reads what the harness appended to this program.
func version() string {
	const marker, tailSize, unknown = "\nrke2-version=", 64, "v0.0.0+unpublished"
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return unknown
	}
	defer func() { _ = self.Close() }()
	if _, err := self.Seek(-tailSize, io.SeekEnd); err != nil {
		return unknown
	}
	tail, _ := io.ReadAll(self)
	if _, found, ok := bytes.Cut(tail, []byte(marker)); ok {
		return string(bytes.TrimSpace(found))
	}
	return unknown
}
