package base

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

//go:embed join.sh
var joinScript string

//go:embed enrol.sh
var enrolScript string

// NewcomerServices renders a worker whose name and address are not known.
type NewcomerServices func(*distro.Cluster, *distro.Node) ([]node.Service, error)

// Enrolment is a distribution's part of the script that joins.
type Enrolment struct {
	// Script sets $identity and $identity_key to where the kubelet's credentials will be, and defines enrol.
	// That writes the Paths from $name, $address, $server and $token.
	Script string
	Paths  []string
}

// JoinFiles returns the files with which a blank machine installs those services, and joins by the kubelet's TLS bootstrap.
func JoinFiles(c *distro.Cluster, request distro.JoinRequest, render NewcomerServices) ([]node.File, error) {
	return Enrolment{enrolScript, []string{joinDir + "/node.env", KubeletKubeconfig}}.Files(c, request, render)
}

// Files is JoinFiles for any way of joining.
func (e Enrolment) Files(c *distro.Cluster, request distro.JoinRequest, render NewcomerServices) ([]node.File, error) {
	c, err := withoutLogins(c)
	if err != nil {
		return nil, err
	}
	services, err := newcomerOn(c, request, render, false)
	if err != nil {
		return nil, err
	}
	// Flatcar is never a container, and Ignition has no bytes to spare.
	inContainer, err := newcomerOn(c, request, render, request.Expected.OS.Family != hostinfo.Flatcar)
	if err != nil {
		return nil, err
	}
	files := filesOf(services)
	if i := slices.IndexFunc(files, node.File.IsSecret); i >= 0 {
		return nil, fail.Refused.Errorf("a worker cannot start without %s, which is a secret, and user data holds none", files[i].Path).
			Then("give that file as content, or take it out of the kubelet's settings")
	}
	programs, programsErr := downloadList(c, services, request.Digest)
	overlay, err := node.Archive(slices.DeleteFunc(filesOf(inContainer), func(f node.File) bool {
		return slices.ContainsFunc(files, func(same node.File) bool { return same.Path == f.Path && bytes.Equal(same.Content, f.Content) })
	}))
	if err := errors.Join(programsErr, err); err != nil {
		return nil, err
	}
	own := node.Service{Name: joinService, Files: []node.File{
		node.Text(joinDir+"/join.sh", e.Script+joinScript),
		node.Text(joinDir+"/programs", programs),
		{Path: joinDir + "/container.tar.gz", Mode: 0o644, Content: overlay},
		node.Secret(joinDir+"/token", "Authorization: Bearer "+request.Token+"\n", "join token"),
		joinUnit(c, request, services),
	}}
	// One record for all, so that adoption takes what it needs for slipway's own, and removes the rest.
	paths := append(own.Paths(), e.Paths...)
	for _, s := range slices.Concat(services, inContainer) {
		paths = append(paths, s.Paths()...)
	}
	return slices.Concat(files, own.Files, []node.File{node.Record(own.Name, slices.Compact(slices.Sorted(slices.Values(paths))))}), nil
}

const joinService = "join"

// JoinLeftovers stands for what joining leaves on a machine, for slipway to remove.
func JoinLeftovers() node.Service {
	return node.Service{Name: joinService, Files: []node.File{node.Text(joinDir+"/join.sh", joinScript)}}
}

// withoutLogins leaves out the passwords, which arrive with adoption. Pods can often read user data.
func withoutLogins(c *distro.Cluster) (*distro.Cluster, error) {
	cfg, cluster := *c.Config, *c
	cluster.Config, cfg.Registries = &cfg, slices.Clone(cfg.Registries)
	for i := range cfg.Registries {
		cfg.Registries[i].Login = config.Login{}
	}
	switch guarded := cfg.Proxy != nil && cfg.Proxy.Password != nil; {
	case cfg.Artifacts != nil && cfg.Artifacts.Password != nil, cfg.Artifacts == nil && guarded:
		return nil, fail.Refused.Errorf("a worker would need a password to download its programs, and user data holds none").
			Then("set artifacts.mirror to one that workers reach directly and without a password")
	case guarded:
		cfg.Proxy = nil
	}
	return &cluster, nil
}

func newcomerOn(c *distro.Cluster, request distro.JoinRequest, render NewcomerServices, container bool) ([]node.Service, error) {
	n := &distro.Node{Node: config.Node{Pool: request.Pool}, Facts: request.Expected, KubeletOnEveryNode: c.KubeletOnEveryNode}
	n.Facts.Container, n.Facts.CgroupV1 = container, true
	services, err := render(c, n)
	if err == nil {
		services, err = WithPoolFiles(c, n, services)
	}
	// Only the pool's files that a service names are needed before adoption.
	return slices.DeleteFunc(services, func(s node.Service) bool { return s.Name == filesService }), err
}

func filesOf(services []node.Service) []node.File {
	var files []node.File
	for _, s := range services {
		for _, f := range s.Files {
			if !slices.ContainsFunc(files, func(earlier node.File) bool { return earlier.Path == f.Path }) {
				files = append(files, f)
			}
		}
	}
	return files
}

func joinUnit(c *distro.Cluster, request distro.JoinRequest, services []node.Service) node.File {
	argv := []string{
		"/bin/sh", joinDir + "/join.sh", request.Pool.Name, request.Expires.UTC().Format(time.RFC3339),
		strings.Join(c.JoinEndpoints(), " "), c.With(config.ControlPlane)[0].PrivateAddress,
	}
	for _, s := range services {
		if s.Unit != "" {
			argv = append(argv, s.Unit)
		}
	}
	return Unit{Name: distro.JoinUnit, Description: "Join the Kubernetes cluster", Settings: []string{
		"Type=oneshot", "StandardOutput=journal+console", "EnvironmentFile=-" + proxyPath,
		// The script deletes the token once it has joined.
		Exec("ExecCondition=", "test", "-e", joinDir+"/token"), Exec("ExecStart=", argv...),
	}}.File()
}

// downloadList has a line "from URL KIND" for each asset, and then "DIGEST MEMBER PATH" for each program in it.
func downloadList(c *distro.Cluster, services []node.Service, digestOf func(artifact.Ref) (string, error)) (string, error) {
	var list strings.Builder
	previous := ""
	for _, s := range services {
		for _, program := range s.Programs {
			digest, err := digestOf(program.Ref)
			if err != nil {
				return "", err
			}
			url, member := artifact.Origin(program.Ref)
			if c.Edition != nil {
				url, member, _ = c.Edition.Origin(program.Ref)
			}
			if c.Config.Artifacts != nil {
				url = strings.TrimRight(c.Config.Artifacts.Mirror, "/") + "/" + strings.TrimPrefix(url, "https://")
			}
			kind := "archive"
			if member == "" {
				kind, member = "program", "-"
			}
			if url != previous {
				fmt.Fprintln(&list, "from", url, kind)
			}
			fmt.Fprintln(&list, digest, member, program.Path)
			previous = url
		}
	}
	return list.String(), nil
}
