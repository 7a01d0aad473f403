//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (n *node) startServer(ctx context.Context) error {
	return inTurn(ctx, n.obtainAuthorities, n.startRuntime, n.startEtcd, n.writeCredentials, n.serve, n.startAPIServer, n.startControllers, n.claimName, n.deployCharts, n.tend)
}

func (n *node) obtainAuthorities(ctx context.Context) error {
	if n.passwords.server == "" {
		return errors.New("the stand-in makes no token: set token")
	}
	if n.cfg.on("disable-etcd") || n.cfg.get("server") != "" && !exists(walDir) {
		if err := n.joinAsServer(ctx); err != nil {
			return err
		}
	}
	for _, path := range authorityFiles() {
		if !exists(path) {
			return fmt.Errorf("the stand-in makes no CAs or keys: place %s before the first start", path)
		}
	}
	return ensureLeaves(n.etcdLeaves())
}

func (n *node) writeCredentials(ctx context.Context) error {
	if err := until(ctx, "the bootstrap data in etcd", n.syncBootstrap); err != nil {
		return err
	}
	signer, err := loadPair(clientCA)
	if err := errors.Join(err, ensureLeaves(n.serverLeaves()), writeAll(agentAuthorities())); err != nil {
		return err
	}
	mode, err := strconv.ParseUint(cmp.Or(n.cfg.get("write-kubeconfig-mode"), "600"), 8, 32)
	if err != nil {
		return fmt.Errorf("write-kubeconfig-mode: %w", err)
	}
	prefix := "K10" + caHash(read(serverCA+".crt")) + "::"
	serverToken := []byte(prefix + "server:" + n.passwords.server + "\n")
	n.admin = apiAs(adminClient)
	return errors.Join(writeAll(map[string][]byte{
		serverDir + "/token": serverToken, serverDir + "/node-token": serverToken,
		serverDir + "/agent-token":         []byte(prefix + "node:" + n.passwords.node + "\n"),
		clientCA + ".nochain.crt":          certificatePEM(signer.Leaf.Raw),
		configDir + "/rke2.yaml":           kubeconfig(adminClient),
		credDir + "/controller.kubeconfig": kubeconfig(controllerClient),
		credDir + "/scheduler.kubeconfig":  kubeconfig(schedulerClient),
	}), os.Chmod(configDir+"/rke2.yaml", os.FileMode(mode)))
}

func (n *node) startAPIServer(ctx context.Context) error {
	if n.cfg.on("disable-apiserver") {
		return n.awaitOtherAPIServer(ctx)
	}
	endpoints := []string{localEtcd}
	if n.cfg.on("disable-etcd") {
		endpoints = slices.Sorted(slices.Values(n.etcdEndpoints))
	}
	issuer := "https://kubernetes.default.svc." + n.settings["cluster-domain"]
	f := flags{
		"advertise-address": n.advertised(), "secure-port": "6443", "service-cluster-ip-range": n.settings["service-cidr"],
		"tls-cert-file": apiServing + ".crt", "tls-private-key-file": apiServing + ".key", "client-ca-file": clientCA + ".crt",
		"anonymous-auth": "false", "enable-bootstrap-token-auth": "true", "authorization-mode": "Node,RBAC",
		"enable-admission-plugins": "NodeRestriction", "allow-privileged": "true", "profiling": "false",
		"etcd-servers": strings.Join(endpoints, ","), "etcd-cafile": etcdCA + ".crt", "etcd-certfile": etcdClient + ".crt", "etcd-keyfile": etcdClient + ".key",
		"kubelet-client-certificate": apiClient + ".crt", "kubelet-client-key": apiClient + ".key",
		"kubelet-certificate-authority": serverCA + ".crt", "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
		"service-account-issuer": issuer, "api-audiences": issuer + ",rke2", "service-account-key-file": serviceKey, "service-account-signing-key-file": serviceKey,
		"proxy-client-cert-file": headerClient + ".crt", "proxy-client-key-file": headerClient + ".key",
		"requestheader-client-ca-file": headerCA + ".crt", "requestheader-allowed-names": "system:auth-proxy",
		"requestheader-username-headers": "X-Remote-User", "requestheader-group-headers": "X-Remote-Group", "requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"encryption-provider-config": encryptionPath, "service-node-port-range": n.cfg.get("service-node-port-range"),
		"shutdown-send-retry-after": "true", "shutdown-watch-termination-grace-period": "2s",
	}
	for file, flag := range map[string]string{"authentication-config": "anonymous-auth", "authorization-config": "authorization-mode"} {
		if n.cfg.argument("kube-apiserver-arg", file) != "" {
			delete(f, flag)
		}
	}
	if err := n.keep(ctx, process{name: "kube-apiserver", args: f.with(n.cfg["kube-apiserver-arg"]), env: n.cfg["kube-apiserver-extra-env"]}); err != nil {
		return err
	}
	return n.admin.await(ctx, "the API server", "/readyz")
}

// awaitOtherAPIServer reports ready first, because no API exists until a control-plane server joins this one.
func (n *node) awaitOtherAPIServer(ctx context.Context) (err error) {
	stop("kube-apiserver")
	if n.balancer, err = startBalancer(nil); err != nil {
		return err
	}
	repeat(ctx, "looking for API servers", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		hosts, err := n.apiServers(ctx)
		if len(hosts) > 0 {
			n.balancer.set(hosts)
		}
		return err
	})
	if err := notifyReady(); err != nil {
		return err
	}
	return n.admin.await(ctx, "an API server", "/readyz")
}

func (n *node) startControllers(ctx context.Context) error {
	var probes []func(context.Context) error
	for _, c := range []struct {
		name, kubeconfig, port string
		flags                  flags
	}{
		{"controller-manager", credDir + "/controller.kubeconfig", "10257", flags{
			"allocate-node-cidrs": "true", "cluster-cidr": n.settings["cluster-cidr"], "service-cluster-ip-range": n.settings["service-cidr"],
			"controllers": "*,tokencleaner", "root-ca-file": serverCA + ".crt", "flex-volume-plugin-dir": volumePlugins,
			"cluster-signing-cert-file": clientCA + ".nochain.crt", "cluster-signing-key-file": clientCA + ".key",
			"service-account-private-key-file": serviceKey, "use-service-account-credentials": "true",
		}},
		{"scheduler", credDir + "/scheduler.kubeconfig", "10259", flags{}},
	} {
		f, program := c.flags, "kube-"+c.name
		if n.cfg.on("disable-" + c.name) {
			stop(program)
			continue
		}
		f["kubeconfig"], f["authentication-kubeconfig"], f["authorization-kubeconfig"] = c.kubeconfig, c.kubeconfig, c.kubeconfig
		f["bind-address"], f["secure-port"], f["profiling"] = "127.0.0.1", c.port, "false"
		f["tls-cert-file"], f["tls-private-key-file"] = apiServing+".crt", apiServing+".key"
		if err := n.keep(ctx, process{name: program, args: f.with(n.cfg[program+"-arg"])}); err != nil {
			return err
		}
		local := newClient("https://127.0.0.1:"+c.port, clientTLS(read(agentServerCA), ""))
		probes = append(probes, func(ctx context.Context) error { return local.await(ctx, program, "/healthz") })
	}
	return inTurn(ctx, probes...)
}

// claimName is a server's own password check, which has to wait for an API.
func (n *node) claimName(ctx context.Context) error {
	return until(ctx, "the node password check", func(ctx context.Context) error {
		if exists(resetFlag) {
			if err := n.admin.delete(ctx, secretsPath+"/"+n.name+passwordSuffix); err != nil {
				return err
			}
			if err := os.Remove(resetFlag); err != nil {
				return err
			}
		}
		return n.checkPassword(ctx, n.name, n.password)
	})
}
