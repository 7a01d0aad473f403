package gitops

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/kubeobj"
)

func TestWhatHarmsSomebodyElsesSync(t *testing.T) {
	const (
		root       = "{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {namespace: config-management-system, name: root-sync}, "
		repository = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: flux-system, name: flux-system}, "
		applied    = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: flux-system}, "
		login      = "{apiVersion: v1, kind: Secret, metadata: {namespace: flux-system, name: flux-system}, "
		manager    = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, "
	)
	wanted := map[string]string{
		root:       "spec: {sourceType: git, sourceFormat: hierarchy, git: {repo: 'https://example.com/a.git', branch: master, dir: .}}}",
		repository: "spec: {url: 'ssh://git@example.com/a.git', ref: {branch: main}}}",
		applied:    "spec: {path: ./a/, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}}",
		login:      "data: {identity: CANARYours}}",
		manager:    "image: 'a:2', env: [{name: CLUSTER_NAME, value: new}]}]}}}}",
	}
	for _, test := range []struct{ kind, live, harm string }{
		{root, "spec: {git: {repo: 'https://example.com/a'}}}", ""},
		{root, "spec: {git: {repo: 'https://CANARY@example.com/b'}}}", "from https://example.com/b (branch master"},
		{root, "spec: {git: {repo: 'https://me:CANARY%@example.com/b'}}}", "from example.com/b"},
		{root, "spec: {git: {repo: 'https://example.com/a', branch: prod}}}", "branch prod"},
		{root, "spec: {git: {repo: 'https://example.com/a', dir: prod}}}", "folder /prod"},
		{root, "spec: {sourceFormat: unstructured, git: {repo: 'https://example.com/a'}}}", "format unstructured"},
		{root, "spec: {sourceType: oci, git: {repo: 'https://example.com/a'}}}", "type oci"},
		{repository, "spec: {url: 'ssh://git@example.com/a', ref: {branch: main}}}", ""},
		{repository, "spec: {url: 'ssh://git@example.com/b', ref: {branch: main}}}", "will be deleted"},
		{repository, "spec: {url: 'ssh://git@example.com/a'}}", "branch master"},
		{applied, "spec: {path: a, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}}", ""},
		{applied, "spec: {path: b, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}}", "from folder /b"},
		{applied, "spec: {path: a, prune: false, sourceRef: {kind: GitRepository, name: flux-system}}}", "without pruning"},
		{applied, "spec: {path: a, prune: true, sourceRef: {kind: OCIRepository, name: flux-system}}}", "OCIRepository"},
		{login, "data: {identity: CANARYours, other: CANARY}}", ""},
		{login, "data: {identity: CANARYtheirs}}", "lose its values for identity"},
		{manager, "image: 'a:2'}]}}}}", ""},
		{manager, "image: 'a:3'}]}}}}", "from the image a:3 to a:2"},
		{manager, "image: 'a:2', env: [{name: CLUSTER_NAME, value: old}]}]}}}}", "new in place of old"},
	} {
		objects, err := kubeobj.Decode([]byte(test.kind + wanted[test.kind] + "\n---\n" + test.kind + test.live))
		assert.NilError(t, err)
		harm := Setup{}.Harm(objects[0], objects[1])
		assert.Check(t, (harm == "") == (test.harm == ""), "%s: %q", test.live, harm)
		assert.Check(t, cmp.Contains(harm, test.harm))
		assert.Check(t, !strings.Contains(harm, "CANARY"), harm)
	}
}
