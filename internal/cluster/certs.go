package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/pki"
)

// Certificate describes a CA's certificate or one that slipway issued to a node.
type Certificate struct {
	// Node is empty for a CA.
	Node     string    `json:"node,omitempty"`
	Name     string    `json:"name"`
	Subject  string    `json:"subject"`
	Issuer   string    `json:"issuer"`
	Names    []string  `json:"names,omitempty"`
	NotAfter time.Time `json:"notAfter"`
	// Pair has no key for a CA: those leave the state only for control planes.
	Pair pki.Pair `json:"-"`
}

// Certificates lists the CAs and then each node's certificates, from the state alone.
func (c *Cluster) Certificates() ([]Certificate, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	r := c.ledger.read()
	list := []Certificate{
		{Name: "ca", Pair: pki.Pair{Cert: r.Secrets.Cluster.Cert}},
		{Name: "etcd-ca", Pair: pki.Pair{Cert: r.Secrets.Etcd.Cert}},
		{Name: "front-proxy-ca", Pair: pki.Pair{Cert: r.Secrets.FrontProxy.Cert}},
	}
	for _, key := range slices.Sorted(maps.Keys(r.Certificates)) {
		node, name, _ := strings.Cut(key, "/")
		list = append(list, Certificate{Node: node, Name: name, Pair: r.Certificates[key]})
	}
	for i := range list {
		entry := &list[i]
		parsed, err := entry.Pair.Certificate()
		if err != nil {
			return nil, fmt.Errorf("certificate %s: %w", entry.Path(), err)
		}
		entry.Subject, entry.Issuer, entry.NotAfter = parsed.Subject.String(), parsed.Issuer.CommonName, parsed.NotAfter
		entry.Names = parsed.DNSNames
		for _, address := range parsed.IPAddresses {
			entry.Names = append(entry.Names, address.String())
		}
	}
	return list, nil
}

// Path is "NODE/NAME", or a CA's name.
func (c Certificate) Path() string { return strings.TrimPrefix(c.Node+"/"+c.Name, "/") }
