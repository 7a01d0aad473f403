package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// readBlocks skips whatever surrounds the PEM blocks, byte order marks included.
func readBlocks(secret config.Secret, field string) ([]*pem.Block, error) {
	data, err := secret.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	var blocks []*pem.Block
	data = bytes.ReplaceAll([]byte(config.Line(string(data))), []byte("\ufeff"), nil)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func readCertificates(secret config.Secret, field string) ([]*x509.Certificate, error) {
	const next = "give a certificate in PEM; `openssl x509 -in FILE` converts other forms"
	blocks, err := readBlocks(secret, field)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for _, block := range blocks {
		if block.Type != certificateBlock {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fail.Invalid.Errorf("%s: %w", field, err).Then(next)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, fail.Invalid.Errorf("%s holds no PEM certificate", field).Then(next)
	}
	return certs, nil
}

func readKey(secret config.Secret, field string) (crypto.Signer, error) {
	blocks, err := readBlocks(secret, field)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if block.Type == "ENCRYPTED "+pkcs8Block || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
			return nil, fail.Invalid.Errorf("%s is encrypted with a passphrase", field).
				Then("decrypt it with `openssl pkey -in FILE` and give the result as {env: NAME}")
		}
		if strings.HasSuffix(block.Type, pkcs8Block) {
			return parseKey(block, field)
		}
	}
	return nil, fail.Invalid.Errorf("%s holds no PEM private key", field).
		Then("give a PKCS#1, SEC1 or PKCS#8 key in PEM; `openssl pkey -in FILE` converts other forms")
}

func parseKey(block *pem.Block, field string) (crypto.Signer, error) {
	var parsed crypto.PrivateKey
	var err error
	switch block.Type {
	case pkcs1Block:
		parsed, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case sec1Block:
		parsed, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		parsed, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if err != nil {
		// The parser's message is dropped, since it can quote bytes of the key.
		return nil, fail.Invalid.Errorf("%s is not a PKCS#1, SEC1 or PKCS#8 key that slipway can read", field).
			Then("convert it with `openssl pkey -in FILE`, or an OpenSSH key with `ssh-keygen -p -N '' -m PKCS8 -f COPY`; if neither reads it, it is damaged")
	}
	switch key := parsed.(type) {
	case *rsa.PrivateKey:
		if key.N.BitLen() >= 2048 {
			return key, nil
		}
	case *ecdsa.PrivateKey:
		if key.Params().BitSize >= 256 {
			return key, nil
		}
	}
	return nil, fail.Invalid.Errorf("%s is too weak, or of a kind that not all Kubernetes components read", field).
		Then("give a CA whose key is RSA of 2048 bits or more, or ECDSA on P-256, P-384 or P-521")
}
