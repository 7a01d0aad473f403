package pki

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// CheckOwnCAs checks the CAs that cfg names, and generates nothing.
// Given an existing cluster's secrets, it also refuses a CA that the cluster neither has nor is moving to.
func CheckOwnCAs(cfg config.PKI, have *Secrets, now time.Time) error {
	own, err := readOwnCAs(cfg.CA, now)
	if err != nil || have == nil {
		return err
	}
	var problems []error
	for _, src := range sources(cfg.CA) {
		if !Holds(have.Known(src.signer), encodePEM(certificateBlock, own[src.signer].cert.Raw)) {
			problems = append(problems, fail.Refused.
				Errorf("%s is not the %s CA that this cluster has", src.field, src.signer).
				Then("give that CA, or remove %s to go on using the one in the state; slipway rotate ca moves to another", src.field))
		}
	}
	return errors.Join(problems...)
}

// source is one of the user's CAs, and its place in the cluster file.
type source struct {
	config.KeyPair
	signer Signer
	field  string
}

func sources(ca *config.CA) []source {
	if ca == nil {
		return nil
	}
	all := []source{{config.KeyPair{Cert: ca.Cert, Key: ca.Key}, ClusterCA, "pki.ca"}}
	if ca.Etcd != nil {
		all = append(all, source{*ca.Etcd, EtcdCA, "pki.ca.etcd"})
	}
	if ca.FrontProxy != nil {
		all = append(all, source{*ca.FrontProxy, FrontProxyCA, "pki.ca.frontProxy"})
	}
	return all
}

func readOwnCAs(cfg *config.CA, now time.Time) (map[Signer]keyed, error) {
	own := map[Signer]keyed{}
	var problems []error
	var earlier []source
	for _, src := range sources(cfg) {
		ca, err := src.read()
		if err == nil {
			err = checkCA(ca.cert, src.field+".cert", now)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		for _, other := range earlier {
			problems = append(problems, checkApart(own[other.signer].cert, ca.cert, other.field, src.field))
		}
		own[src.signer] = ca
		earlier = append(earlier, src)
	}
	return own, errors.Join(problems...)
}

// read keeps only the certificate that belongs to the key. The rest of a chain is dropped: components
// that trusted the root would admit any client certified by any of the root's other intermediates.
func (src source) read() (keyed, error) {
	certs, certErr := readCertificates(src.Cert, src.field+".cert")
	key, keyErr := readKey(src.Key, src.field+".key")
	if err := errors.Join(certErr, keyErr); err != nil {
		return keyed{}, err
	}
	for _, cert := range certs {
		if sameKey(key.Public(), cert.PublicKey) {
			return keyed{cert, key}, nil
		}
	}
	return keyed{}, fail.Invalid.Errorf("%[1]s.key does not match %[1]s.cert (%[2]s)", src.field, certs[0].Subject).
		Then("give the key that this certificate was made for")
}

func checkCA(cert *x509.Certificate, field string, now time.Time) error {
	if !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0 {
		return fail.Invalid.Errorf("%s (%s) is not a CA", field, cert.Subject).
			Then("give a certificate with the basic constraint CA:TRUE and the key usage keyCertSign")
	}
	if !permits(cert, x509.ExtKeyUsageServerAuth) || !permits(cert, x509.ExtKeyUsageClientAuth) {
		return fail.Invalid.Errorf("%s (%s) may not sign for both servers and clients", field, cert.Subject).
			Then("give a CA with no extended key usage, or with both serverAuth and clientAuth")
	}
	if err := checkDates(cert, now); err != nil {
		return fail.Invalid.Errorf("%s (%s) %w", field, cert.Subject, err).
			Then("give a CA that is valid now, or correct this computer's clock")
	}
	return nil
}

func permits(ca *x509.Certificate, usage x509.ExtKeyUsage) bool {
	return len(ca.ExtKeyUsage)+len(ca.UnknownExtKeyUsage) == 0 ||
		slices.Contains(ca.ExtKeyUsage, usage) || slices.Contains(ca.ExtKeyUsage, x509.ExtKeyUsageAny)
}

// checkApart keeps one CA's clients from passing for another's, which would let a kubelet read etcd.
func checkApart(a, b *x509.Certificate, fieldA, fieldB string) error {
	const next = "give each purpose a CA of its own, or remove %s and slipway generates one"
	if sameKey(a.PublicKey, b.PublicKey) {
		return fail.Invalid.Errorf("%s and %s are the same CA, so each would admit the other's clients", fieldA, fieldB).
			Then(next, fieldB)
	}
	if signedBy(a, b) || signedBy(b, a) {
		return fail.Invalid.Errorf("one of %s and %s signed the other, so it would admit the other's clients", fieldA, fieldB).
			Then(next, fieldB)
	}
	return nil
}
