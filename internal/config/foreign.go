package config

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Another tool's file is named in one message, since a list of its unknown keys would help nobody.

const startAfresh = "name slipway's file with -f PATH, or write one with `slipway init -f NEW.yaml`"

// foreignFile is a kind of file that is easily taken for a cluster file.
type foreignFile struct {
	// what completes "this is".
	what string
	// note says what slipway can do with such a file, if anything.
	note string
}

// foreignGroups knows a file by the group in its apiVersion.
var foreignGroups = map[string]foreignFile{
	"k0sctl.k0sproject.io":    {what: "a k0sctl file"},
	"k0s.k0sproject.io":       {what: "a k0s configuration"},
	"kubeone.k8c.io":          {what: "a KubeOne manifest"},
	"kubeone.io":              {what: "a KubeOne manifest"},
	"kops.k8s.io":             {what: "a kOps manifest"},
	"kops":                    {what: "a kOps manifest"},
	"kind.x-k8s.io":           {what: "a kind configuration"},
	"kind.sigs.k8s.io":        {what: "a kind configuration"},
	"k3d.io":                  {what: "a k3d configuration"},
	"kubeadm.k8s.io":          {what: "a kubeadm configuration", note: "slipway writes kubeadm's itself, with kubernetes.distribution: kubeadm"},
	"kubelet.config.k8s.io":   {what: "a kubelet configuration", note: "its fields go under kubernetes.kubelet"},
	"eksctl.io":               {what: "an eksctl file"},
	"cluster.x-k8s.io":        {what: "a Cluster API manifest"},
	"kubekey.kubesphere.io":   {what: "a KubeKey file"},
	"kustomize.config.k8s.io": {what: "a kustomization", note: "list its folder under addons"},
}

// foreignKeys knows a file by its top-level keys. The first entry whose keys are all there decides.
var foreignKeys = []struct {
	keys []string
	foreignFile
}{
	{[]string{"clusters", "contexts"}, foreignFile{"a kubeconfig", "to give that cluster add-ons, name it as provider.kubeconfig.path"}},
	{[]string{"machine", "cluster"}, foreignFile{what: "a Talos machine configuration"}},
	{[]string{"machine", "version"}, foreignFile{what: "a Talos machine configuration"}},
	{[]string{"context", "contexts"}, foreignFile{what: "a talosconfig"}},
	{[]string{"clusterName", "nodes", "endpoint"}, foreignFile{what: "a talhelper file for Talos"}},
	{[]string{"masters_pool"}, foreignFile{what: "a hetzner-k3s file"}},
	{[]string{"kube_control_plane"}, ansibleInventory},
	{[]string{"terraform_version"}, foreignFile{"a Terraform state or plan", useOutputs}},
}

// rke2Keys are common in the config.yaml of RKE2 and K3s, which have no key that must be there.
var rke2Keys = []string{
	"server", "token", "token-file", "tls-san", "write-kubeconfig-mode", "cluster-cidr", "service-cidr", "cluster-init",
	"node-name", "node-ip", "node-label", "node-taint", "kube-apiserver-arg", "kubelet-arg", "disable", "cni", "profile",
}

const useOutputs = "a pool's hostsFrom reads what `terraform output -json` writes"

var (
	ansibleInventory = foreignFile{"an Ansible inventory, as Kubespray has", "its hosts go under pools, with provider.ssh"}

	// These two formats are not YAML. Each pattern matches a line that no cluster file starts with.
	inventoryStart = regexp.MustCompile(`^(\[[\w:-]+\]\s*(#.*)?$|\S+\s.*\bansible_\w+=)`)
	terraformStart = regexp.MustCompile(`^(terraform|locals|(resource|provider|module|variable|output|data)( +"[^"]+")+) *\{`)
)

// rejectForeign reports the file as another tool's.
func (r *report) rejectForeign(file foreignFile) {
	r.add(fileStart(), "%s", strings.TrimSuffix("this is "+file.what+", not a slipway cluster file; "+file.note, "; "))
	r.next = startAfresh
}

// foreignText recognises a file that is not YAML by its first line that is no comment.
func foreignText(text string) (foreignFile, bool) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case line == "", strings.HasPrefix(line, "#"), strings.HasPrefix(line, ";"):
			continue
		case inventoryStart.MatchString(line):
			return ansibleInventory, true
		case terraformStart.MatchString(line):
			return foreignFile{"a Terraform configuration", useOutputs}, true
		}
		break
	}
	return foreignFile{}, false
}

// foreignDocument recognises another tool's YAML. One that claims to be slipway's, or has its provider or pools, never is.
func foreignDocument(root *yaml.Node) (foreignFile, bool) {
	has := func(key string) bool { return valueOf(root, key) != nil }
	lacks := func(key string) bool { return !has(key) }
	group, _, _ := strings.Cut(strings.ToLower(textOf(root, "apiVersion")), "/")
	if group == "slipway" || has("pools") || has("provider") {
		return foreignFile{}, false
	}
	if file, known := foreignGroups[group]; known {
		return file, true
	}
	for _, entry := range foreignKeys {
		if !slices.ContainsFunc(entry.keys, lacks) {
			return entry.foreignFile, true
		}
	}
	switch all := valueOf(root, "all"); {
	case has("apiVersion") && has("kind"):
		return foreignFile{"a Kubernetes manifest", "list it under addons, or give it to kubectl"}, true
	case valueOf(all, "hosts") != nil, valueOf(all, "children") != nil:
		return ansibleInventory, true
	case listsRKENodes(root):
		return foreignFile{"an RKE cluster.yml", "its nodes go under pools, with provider.ssh"}, true
	case holdsOutputs(root):
		return foreignFile{"a set of Terraform outputs", "name it under a pool's hostsFrom"}, true
	case lacks("apiVersion") && lacks("name") && slices.ContainsFunc(rke2Keys, has):
		return foreignFile{"an RKE2 or K3s config.yaml", "slipway writes RKE2's itself, with kubernetes.distribution: rke2"}, true
	}
	return foreignFile{}, false
}

func listsRKENodes(root *yaml.Node) bool {
	nodes := valueOf(root, "nodes")
	if nodes == nil || len(nodes.Content) == 0 {
		return false
	}
	return valueOf(nodes.Content[0], "address") != nil && valueOf(nodes.Content[0], "role") != nil
}

func holdsOutputs(root *yaml.Node) bool {
	if root.Kind != yaml.MappingNode || len(root.Content) == 0 {
		return false
	}
	first := root.Content[1]
	return valueOf(first, "value") != nil && valueOf(first, "type") != nil
}

// textOf returns the text of a mapping's key, or "".
func textOf(mapping *yaml.Node, key string) string {
	if value := valueOf(mapping, key); value != nil {
		return deref(value).Value
	}
	return ""
}
