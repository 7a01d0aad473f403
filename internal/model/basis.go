package model

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/record"
)

// Basis identifies the file and the machines that a plan is made from, for plan.Plan.Basis.
// It leaves out paths, which differ from one checkout to the next. publicKeys are the user's, as in authorized_keys.
func Basis(cfg *config.Cluster, publicKeys []string, uid string, st *record.State) (string, error) {
	file := *cfg
	file.Provider = file.Provider.Clone()
	if cloud := file.Provider.Cloud(); cloud != nil {
		cloud.SSHKeys = nil
		for _, key := range publicKeys {
			cloud.SSHKeys = append(cloud.SSHKeys, config.PublicKey{Key: key})
		}
	}
	file.State.Path = ""
	// The state and the steps say who the hosts are, and what the secrets hold.
	file.Provider.SSH, file.Provider.Kubeconfig = nil, nil
	file.PKI.CA, file.Registries, file.Proxy, file.Artifacts = nil, nil, nil, nil
	file.Addons, file.GitOps = nil, nil
	file.Pools = slices.Clone(file.Pools)
	for i := range file.Pools {
		pool := &file.Pools[i]
		pool.Hosts, pool.HostsFrom, pool.Files = nil, nil, nil
	}
	encoded, err := json.Marshal(struct {
		File     config.Cluster
		UID      string
		Machines map[string]infra.Identity
	}{file, uid, st.Infra.Machines})
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}
