package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"log/slog"
	"time"

	"slipway/internal/config"
	"slipway/internal/wait"
)

const (
	caYears = 10
	// backdate lets a node whose clock is behind ours accept a new certificate.
	backdate = time.Hour
)

// Signer names one of the cluster's certificate authorities.
type Signer string

// The signers.
const (
	ClusterCA    Signer = "cluster"
	EtcdCA       Signer = "etcd"
	FrontProxyCA Signer = "front-proxy"
)

// Signers lists them all.
func Signers() []Signer { return []Signer{ClusterCA, EtcdCA, FrontProxyCA} }

// Secrets is a cluster's key material, which only a rotation replaces. Printing or logging it shows none of it.
type Secrets struct {
	Cluster              Pair   `json:"cluster"`
	Etcd                 Pair   `json:"etcd"`
	FrontProxy           Pair   `json:"frontProxy"`
	ServiceAccountKey    string `json:"serviceAccountKey"`
	ServiceAccountPublic string `json:"serviceAccountPublic"`
	// EncryptionKey is 32 bytes in base64, for encrypting Secrets at rest.
	EncryptionKey string `json:"encryptionKey"`
	// ServerToken and AgentToken are for a distribution whose nodes join with a password. No rotation replaces them.
	ServerToken string `json:"serverToken,omitempty"`
	AgentToken  string `json:"agentToken,omitempty"`
	// DecryptOnlyKeys may have encrypted Secrets that a restore brought back.
	DecryptOnlyKeys []string `json:"decryptOnlyKeys,omitempty"`
	// RetiredKeys once encrypted Secrets. They are kept for older snapshots, and no API server gets them.
	RetiredKeys []string `json:"retiredKeys,omitempty"`
	// Bridges lead from the cluster CA back to those that it replaced, newest first, in PEM.
	// Servers send them, so that a client that knows only an earlier CA can still verify them.
	Bridges  string    `json:"bridges,omitempty"`
	Rotation *Rotation `json:"rotation,omitempty"`
}

// NewSecrets takes the CAs that cfg names and generates everything else.
func NewSecrets(cfg config.PKI, now time.Time) (*Secrets, error) {
	s := &Secrets{EncryptionKey: newEncryptionKey(), ServerToken: rand.Text(), AgentToken: rand.Text()}
	var group wait.Group
	group.Go(func() error { return s.fillCAs(cfg, "", now) })
	group.Go(func() (err error) {
		s.ServiceAccountKey, s.ServiceAccountPublic, err = newServiceAccountKey(cfg.Algorithm)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s, nil
}

// fillCAs ends the name of each CA that it generates with suffix.
func (s *Secrets) fillCAs(cfg config.PKI, suffix string, now time.Time) error {
	own, err := readOwnCAs(cfg.CA, now)
	if err != nil {
		return err
	}
	var group wait.Group
	fill := func(pair *Pair, signer Signer, commonName string) {
		group.Go(func() (err error) {
			ca, given := own[signer]
			if !given {
				if ca, err = newCA(commonName+suffix, cfg, now); err != nil {
					return err
				}
			}
			*pair, err = ca.encode()
			return err
		})
	}
	fill(&s.Cluster, ClusterCA, "kubernetes")
	fill(&s.Etcd, EtcdCA, "etcd-ca")
	fill(&s.FrontProxy, FrontProxyCA, "front-proxy-ca")
	return group.Wait()
}

// CA returns the authority that signer names.
func (s *Secrets) CA(signer Signer) Pair {
	switch signer {
	case ClusterCA:
		return s.Cluster
	case EtcdCA:
		return s.Etcd
	case FrontProxyCA:
		return s.FrontProxy
	}
	return Pair{}
}

func (Secrets) String() string { return "cluster secrets (hidden)" }

// GoString keeps the keys out of %#v.
func (s Secrets) GoString() string { return s.String() }

// LogValue keeps the keys out of logs.
func (s Secrets) LogValue() slog.Value { return slog.StringValue(s.String()) }

func newCA(commonName string, cfg config.PKI, now time.Time) (keyed, error) {
	key, err := newKey(cfg.Algorithm)
	if err != nil {
		return keyed{}, err
	}
	template := &x509.Certificate{
		Subject:               subject(commonName, cfg.Subject, cfg.Subject.Organization),
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	return keyed{template, key}.sign(template, key)
}

func newServiceAccountKey(algorithm string) (private, public string, err error) {
	key, err := newKey(algorithm)
	if err != nil {
		return "", "", err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", "", err
	}
	private, err = encodeKey(key)
	return private, encodePEM(publicKeyBlock, der), err
}

func newEncryptionKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}
