package config_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"
	"pgregory.net/rapid"

	"slipway/internal/config"
)

// forSeeds draws from fixed seeds, so that every run tries the same values.
func forSeeds[V any](gen *rapid.Generator[V], check func(V)) {
	for seed := range 200 {
		check(gen.Example(seed))
	}
}

var locatedProblem = regexp.MustCompile(`^f:[1-9]\d*:[1-9]\d*: \S|^f: and \d+ more$`)

// checkOutcome holds for any input: located problems, or a cluster that survives being written and read.
func checkOutcome(t *testing.T, text string) {
	c, err := parse(text)
	if err != nil {
		for line := range strings.SplitSeq(problems(t, err), "\n") {
			assert.Assert(t, locatedProblem.MatchString(line), "%q gave %q", text, line)
		}
		return
	}
	data, err := json.Marshal(c)
	assert.NilError(t, err)
	var back config.Cluster
	assert.NilError(t, json.Unmarshal(data, &back))
	assert.Assert(t, reflect.DeepEqual(&back, c), "%q changed on the way through %s", text, data)
	assert.Assert(t, len(c.Nodes()) > 0)
}

func FuzzParse(f *testing.F) {
	f.Add(head)
	f.Add(string(golden.Get(f, "full.yaml")))
	f.Add(head + "pools: [&a {name: a, roles: [etcd]}, {<<: *a, name: b, roles: [control-plane]}]")
	f.Fuzz(checkOutcome)
}

func TestDamagedFiles(t *testing.T) {
	clean := string(golden.Get(t, "full.yaml"))
	words := regexp.MustCompile(`[\w./-]+`).FindAllStringIndex(clean, -1)
	junk := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "~", "[]", "{}", "[~]", "{a}", "-1", "0", `""`, "<<", "::/0", "&a", "1e99"}))
	forSeeds(rapid.Custom(func(t *rapid.T) string {
		at := rapid.SampledFrom(words).Draw(t, "word")
		return clean[:at[0]] + junk.Draw(t, "junk") + clean[at[1]:]
	}), func(text string) { checkOutcome(t, text) })
}

func TestFlagValuesKeepTheirText(t *testing.T) {
	forSeeds(rapid.StringMatching(`[0-9]{1,4}(\.[0-9]{0,3}0)?|0x[0-9A-F]{2}|1e[0-9]|True|NO|[a-z]\$\{?[A-Z1]+\}?`), func(value string) {
		c := mustParse(t, head+"kubernetes:\n  extraArgs:\n    etcd:\n      x: "+value)
		assert.Equal(t, c.Kubernetes.ExtraArgs.Etcd["x"], value)
	})
}

func TestDefaultDNSAddressIsUsable(t *testing.T) {
	forSeeds(rapid.Custom(func(t *rapid.T) netip.Prefix {
		addr := netip.AddrFrom4([4]byte{172, rapid.Byte().Draw(t, "b"), rapid.Byte().Draw(t, "c"), rapid.Byte().Draw(t, "d")})
		return netip.PrefixFrom(addr, rapid.IntRange(12, 28).Draw(t, "bits")).Masked()
	}), func(services netip.Prefix) {
		n := mustParse(t, head+fmt.Sprintf("network: {services: %s}", services)).Network
		assert.Equal(t, n.DNSAddress.As4()[3], services.Addr().As4()[3]+10)
		assert.Equal(t, mustParse(t, head+fmt.Sprintf("network: {services: %s, dnsAddress: %s}", services, n.DNSAddress)).Network, n)
	})
}

func TestDurationRoundTrips(t *testing.T) {
	forSeeds(rapid.Custom(func(t *rapid.T) time.Duration {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour}).Draw(t, "unit")
		return time.Duration(rapid.IntRange(0, 100_000).Draw(t, "n")) * unit
	}), func(d time.Duration) {
		var back config.Duration
		assert.NilError(t, back.UnmarshalText([]byte(config.Duration{Duration: d}.String())))
		assert.Equal(t, back.Duration, d)
	})
}
