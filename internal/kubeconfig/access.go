// Package kubeconfig writes, merges and loads users' kubeconfigs.
package kubeconfig

import (
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/homedir"

	"slipway/internal/pki"
)

// marker names the extension on every entry that slipway writes, and so may overwrite.
const marker = "slipway"

// Access is one user's way into one cluster.
type Access struct {
	// Cluster is the cluster's name, Server the API's URL, and CA the PEM that verifies it.
	Cluster, Server, CA string
	User                string
	Credentials         pki.Pair
}

// Context is the name of the kubeconfig context.
func (a Access) Context() string {
	if a.User == "admin" {
		return a.Cluster
	}
	return a.userEntry()
}

// YAML renders a self-contained kubeconfig.
func (a Access) YAML() ([]byte, error) { return clientcmd.Write(a.config()) }

// userEntry includes the cluster, because all clusters in a file share one list of users.
func (a Access) userEntry() string { return a.User + "@" + a.Cluster }

func (a Access) config() api.Config {
	ours := map[string]runtime.Object{marker: &runtime.Unknown{Raw: []byte(`{"managed":true}`)}}
	return api.Config{
		Clusters: map[string]*api.Cluster{
			a.Cluster: {Server: a.Server, CertificateAuthorityData: []byte(a.CA), Extensions: ours},
		},
		AuthInfos: map[string]*api.AuthInfo{
			a.userEntry(): {
				ClientCertificateData: []byte(a.Credentials.Cert),
				ClientKeyData:         []byte(a.Credentials.Key),
				Extensions:            ours,
			},
		},
		Contexts: map[string]*api.Context{
			a.Context(): {Cluster: a.Cluster, AuthInfo: a.userEntry(), Extensions: ours},
		},
		CurrentContext: a.Context(),
	}
}

// DefaultPath is the file that kubectl reads first.
func DefaultPath() string {
	for _, path := range filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if path != "" {
			return path
		}
	}
	return filepath.Join(homedir.HomeDir(), clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
}
