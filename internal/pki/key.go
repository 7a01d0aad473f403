package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
)

const (
	ecdsaP256 = "ecdsa-p256"
	rsa2048   = "rsa-2048"
	rsa4096   = "rsa-4096"
)

const (
	certificateBlock = "CERTIFICATE"
	publicKeyBlock   = "PUBLIC KEY"
	sec1Block        = "EC PRIVATE KEY"
	pkcs1Block       = "RSA PRIVATE KEY"
	pkcs8Block       = "PRIVATE KEY"
)

// NewSSHKey makes an Ed25519 private key in OpenSSH's format.
func NewSSHKey() (private string, err error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return "", err
	}
	return encodeSSHKey(key)
}

// NewRSASSHKey generates an SSH key for a server that takes only RSA.
func NewRSASSHKey() (private string, err error) {
	key, err := newKey(rsa4096)
	if err != nil {
		return "", err
	}
	return encodeSSHKey(key)
}

func encodeSSHKey(key crypto.Signer) (string, error) {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(block)), nil
}

func newKey(algorithm string) (crypto.Signer, error) {
	switch algorithm {
	case ecdsaP256:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case rsa2048:
		return rsa.GenerateKey(rand.Reader, 2048)
	case rsa4096:
		return rsa.GenerateKey(rand.Reader, 4096)
	}
	return nil, fail.Invalid.Errorf("pki.algorithm: unknown algorithm %q", algorithm).
		Then("use %s, %s or %s", ecdsaP256, rsa2048, rsa4096)
}

// algorithmOf names a key's algorithm as pki.algorithm does.
func algorithmOf(public crypto.PublicKey) string {
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		return fmt.Sprintf("ecdsa-p%d", key.Params().BitSize)
	case *rsa.PublicKey:
		return fmt.Sprintf("rsa-%d", key.N.BitLen())
	}
	return ""
}

func sameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// encodeKey writes SEC1 or PKCS#1, as kubeadm does, because every component reads those.
func encodeKey(key crypto.Signer) (string, error) {
	switch key := key.(type) {
	case *ecdsa.PrivateKey:
		der, err := x509.MarshalECPrivateKey(key)
		return encodePEM(sec1Block, der), err
	case *rsa.PrivateKey:
		return encodePEM(pkcs1Block, x509.MarshalPKCS1PrivateKey(key)), nil
	}
	return "", fmt.Errorf("cannot encode a key of type %T", key)
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
