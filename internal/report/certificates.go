package report

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/pki"
)

const handshakeLimit = 5 * time.Second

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

	// due is when it should be replaced.
	due time.Time
}

// Path is "NODE/NAME", or a CA's name.
func (c Certificate) Path() string { return strings.TrimPrefix(c.Node+"/"+c.Name, "/") }

func (c Certificate) isCA() bool { return c.Node == "" }

// Certificates lists the CAs and then each node's certificates, from the state alone.
func Certificates(env *ops.Env) ([]Certificate, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	st := env.Store.Read()
	list := []Certificate{
		{Name: "ca", Pair: pki.Pair{Cert: st.Secrets.Cluster.Cert}},
		{Name: "etcd-ca", Pair: pki.Pair{Cert: st.Secrets.Etcd.Cert}},
		{Name: "front-proxy-ca", Pair: pki.Pair{Cert: st.Secrets.FrontProxy.Cert}},
	}
	for _, key := range slices.Sorted(maps.Keys(st.Certificates)) {
		node, name, _ := strings.Cut(key, "/")
		list = append(list, Certificate{Node: node, Name: name, Pair: st.Certificates[key]})
	}
	for i := range list {
		if err := list[i].fillIn(); err != nil {
			return nil, fail.About("certificate "+list[i].Path(), err)
		}
	}
	return list, nil
}

// fillIn reads the other fields from Pair.
func (c *Certificate) fillIn() error {
	parsed, err := c.Pair.Certificate()
	if err != nil {
		return err
	}
	c.Subject = parsed.Subject.String()
	c.Issuer = parsed.Issuer.CommonName
	c.NotAfter = parsed.NotAfter
	c.due = pki.Due(parsed)
	c.Names = parsed.DNSNames
	for _, address := range parsed.IPAddresses {
		c.Names = append(c.Names, address.String())
	}
	return nil
}

// servedCertificates reads those of the API servers that answer, where the distribution issues them and the state has none.
func servedCertificates(ctx context.Context, env *ops.Env, s *model.Snapshot) (served []Certificate) {
	if !env.Spec.Distro.PKI().IssuesCertificates() {
		return nil
	}
	for _, name := range s.RunningAPIServers() {
		if leaf, err := servedBy(ctx, env.Remote.Host(name), env.Spec.APIAt("127.0.0.1")); err == nil {
			served = append(served, Certificate{Node: name, Name: "apiserver", NotAfter: leaf.NotAfter, due: pki.Due(leaf)})
		}
	}
	return served
}

func servedBy(ctx context.Context, machine host.Conn, address string) (*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	conn, err := machine.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	// An expired one is the one that matters, and nothing is sent.
	client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	if err := client.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return client.ConnectionState().PeerCertificates[0], nil
}
