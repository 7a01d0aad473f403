package rke2

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/distro"
)

func TestIngressController(t *testing.T) {
	const (
		v134, v136, v137 = "1.34.10+rke2r1", "1.36.3+rke2r1", "1.37.0+rke2r1"
		nginxOff         = "bundled: {rke2-ingress-nginx: {disabled: true}}"
	)
	type past = distro.IngressHistory
	for name, test := range map[string]struct {
		release, file string
		past          past
		// want is the setting, the extra archives and the number of warnings.
		want string
	}{
		"new":                        {v134, "", past{}, "none [] 0"},
		"new, from 1.36":             {v136, "", past{}, "traefik [] 0"},
		"new, with nginx off":        {v136, nginxOff, past{}, "none [] 0"},
		"new, with values for nginx": {v134, "bundled: {rke2-ingress-nginx: {values: {a: b}}}", past{}, "ingress-nginx [] 1"},
		"Traefik before 1.36":        {v134, "ingress: traefik", past{Recorded: nginx}, "traefik [rke2-images-traefik] 0"},
		"recorded":                   {v136, "", past{Recorded: noIngress, Release: v134}, "none [] 0"},
		"unrecorded":                 {v134, "", past{Release: v134}, "ingress-nginx [] 1"},
		"upgraded with nginx":        {v137, "", past{Recorded: nginx, Release: v136}, "ingress-nginx [rke2-images-ingress-nginx] 1"},
		"upgraded with nginx off":    {v136, nginxOff, past{Release: "1.35.7+rke2r1"}, "none [] 0"},
		"found with nginx":           {v136, "", past{Release: v136, Charts: []string{"rke2-ingress-nginx"}}, "ingress-nginx [rke2-images-ingress-nginx] 1"},
		"found with Traefik":         {v136, nginxOff, past{Release: v136, Charts: []string{"rke2-traefik"}}, "traefik [] 0"},
		"found with neither":         {v136, "", past{Release: v136, Charts: []string{}}, "none [] 0"},
		"the API does not answer":    {v136, "", past{Release: v136}, " [rke2-images-ingress-nginx] 0"},
	} {
		c := describe(t, "kubernetes: {"+strings.TrimSuffix("distribution: rke2, "+test.file, ", ")+"}")
		c.Versions.Kubernetes = test.release
		c.Ingress = Distribution{}.Charts().ChooseIngress(c.Config, test.release, test.past)
		got := fmt.Sprint(settingsOf(c, c.Nodes[0]).Ingress, " ", archives(c)[2:], " ", len(Distribution{}.Charts().IngressWarnings(c)))
		assert.Check(t, cmp.Equal(got, test.want), name)
	}
}

func TestWhichReleasesRetryAChart(t *testing.T) {
	for release, want := range map[string]bool{
		"1.32.13+rke2r2": false, "1.33.13+rke2r1": false, "1.33.13+rke2r2": true, "1.33.13+rke2r10": true, "1.34.9+rke2r1": false,
		"1.34.10+rke2r1": true, "1.35.6+rke2r1": false, "1.35.7+rke2r1": true, "1.36.2+rke2r1": false, "1.36.10+rke2r1": true, "1.37.0+rke2r1": true,
	} {
		assert.Check(t, cmp.Equal(retriesCharts(release), want), release)
	}
}
