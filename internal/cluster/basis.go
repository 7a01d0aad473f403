package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
)

// basis identifies the file and the state, leaving out paths that differ from one checkout to the next.
func (c *Cluster) basis(uid string, before *record) (string, error) {
	file := *c.config
	keys, err := file.PublicKeys()
	if err != nil {
		return "", err
	}
	file.State.Path, file.PKI.CA, file.Provider.SSH = "", nil, nil
	file.Provider = file.Provider.Clone()
	if cloud := file.Provider.Cloud(); cloud != nil {
		cloud.SSHKeys = nil
		for _, key := range keys {
			cloud.SSHKeys = append(cloud.SSHKeys, config.PublicKey{Key: host.KeyLine(key)})
		}
	}
	// The record and the steps say who the hosts are, and what the secrets hold.
	file.Registries, file.Proxy, file.Artifacts = nil, nil, nil
	file.Addons, file.GitOps, file.Provider.Kubeconfig = nil, nil, nil
	file.Pools = slices.Clone(file.Pools)
	for i := range file.Pools {
		file.Pools[i].Hosts, file.Pools[i].HostsFrom, file.Pools[i].Files = nil, nil, nil
	}
	inputs := struct {
		File     config.Cluster
		UID      string
		Machines map[string]infra.Identity
	}{file, uid, before.Infra.Machines}
	encoded, err := json.Marshal(inputs)
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}
