package pki

import (
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
)

type inputs struct {
	have Pair
	req  Request
	cfg  config.PKI
	now  time.Time
}

func TestStaleGivesTheReason(t *testing.T) {
	s := newSecrets(t, defaults())
	leaf := issue(t, s, kubelet(), defaults())
	for _, tt := range []struct {
		want   string
		change func(*inputs)
	}{
		{"", func(in *inputs) { in.now = in.now.Add(year*2/3 - time.Minute) }},
		{"", func(in *inputs) { in.now = in.now.Add(-10 * time.Minute) }},
		{"", func(in *inputs) { in.req.Names = []string{"10.0.0.1", "CP-1", "cp-1"} }},
		{"", func(in *inputs) { in.cfg.Subject.Organization = "not in client certificates" }},
		{"missing", func(in *inputs) { in.have = Pair{} }},
		{"unreadable", func(in *inputs) { in.have.Key = s.Etcd.Key }},
		{"signed by another CA", func(in *inputs) { in.req.Signer = EtcdCA }},
		{"signed by another CA", func(in *inputs) { in.have = issue(t, newSecrets(t, in.cfg), in.req, in.cfg) }},
		{"names changed", func(in *inputs) { in.req.Names = append(in.req.Names, "10.0.0.11") }},
		{"names changed", func(in *inputs) { in.req.Names = in.req.Names[:1] }},
		{"usage changed", func(in *inputs) { in.req.Server = false }},
		{"subject changed", func(in *inputs) { in.req.CommonName = "other" }},
		{"subject changed", func(in *inputs) { in.req.Groups = nil }},
		{"subject changed", func(in *inputs) { in.cfg.Subject.Unit = "Ops" }},
		{"algorithm changed", func(in *inputs) { in.cfg.Algorithm = rsa2048 }},
		{"validity changed", func(in *inputs) { in.cfg.Validity.Duration += time.Hour }},
		{"validity changed", func(in *inputs) { in.cfg.Validity.Duration -= time.Hour }},
		{"in the last third of its lifetime", func(in *inputs) { in.now = in.now.Add(year*2/3 + time.Minute) }},
		{"expired", func(in *inputs) { in.now = in.now.Add(year) }},
		{"not yet valid", func(in *inputs) { in.now = in.now.Add(-2 * time.Hour) }},
	} {
		in := inputs{leaf, kubelet(), defaults(), epoch()}
		tt.change(&in)
		assert.Equal(t, s.Stale(in.have, in.req, in.cfg, in.now), tt.want)
	}
}

func TestBackdatingIsNotPartOfTheLifetime(t *testing.T) {
	cfg := defaults()
	cfg.Validity.Duration = 2 * time.Minute
	s := newSecrets(t, cfg)
	leaf := issue(t, s, kubelet(), cfg)
	assert.Equal(t, s.Stale(leaf, kubelet(), cfg, epoch().Add(75*time.Second)), "")
	assert.Equal(t, s.Stale(leaf, kubelet(), cfg, epoch().Add(85*time.Second)), "in the last third of its lifetime")
}

func TestNoRenewalThatWouldGainNothing(t *testing.T) {
	cfg := defaults()
	cfg.Validity.Duration = 20 * year
	s := newSecrets(t, cfg)
	leaf := issue(t, s, kubelet(), cfg)
	assert.Equal(t, s.Stale(leaf, kubelet(), cfg, epoch().Add(9*year)), "")
	assert.Equal(t, s.Stale(leaf, kubelet(), cfg, epoch().Add(11*year)), "expired")
}

func TestJustIssuedIsNeverStale(t *testing.T) {
	s := newSecrets(t, defaults())
	word := rapid.SampledFrom([]string{"", "a", "Zeta", "system:nodes", "Tromsø, Ltd", "b+c=d"})
	name := rapid.SampledFrom([]string{
		"", "cp-1", "CP-1", "*.example.test", "10.0.0.1", "::ffff:10.0.0.1", "FD00:0::10", "fe80::1%eth0", "::1",
	})
	rapid.Check(t, func(t *rapid.T) {
		duration := func(label string, least, most time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(int64(least), int64(most)).Draw(t, label))
		}
		cfg := defaults()
		cfg.Validity.Duration = duration("validity", 2*time.Minute, 30*year)
		cfg.Subject = config.Subject{Organization: word.Draw(t, "O"), Unit: word.Draw(t, "OU"), Locality: word.Draw(t, "L")}
		req := Request{
			Signer: ClusterCA, CommonName: "cn", Client: rapid.Bool().Draw(t, "client"),
			Groups: rapid.SliceOf(word).Draw(t, "groups"), Names: rapid.SliceOf(name).Draw(t, "names"),
		}
		req.Server = !req.Client || rapid.Bool().Draw(t, "server")
		now := epoch().AddDate(caYears, 0, 0).Add(-duration("left on the CA", 2*time.Second, 10*year))

		leaf, err := s.Issue(req, cfg, now)
		assert.NilError(t, err)
		slices.Reverse(req.Groups)
		slices.Reverse(req.Names)
		assert.Equal(t, s.Stale(leaf, req, cfg, now), "")
	})
}
