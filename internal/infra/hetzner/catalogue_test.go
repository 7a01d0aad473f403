package hetzner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/infra/cloud/cloudtest"
)

func TestWhatCannotBeHadIsRefused(t *testing.T) {
	for keys, words := range map[string][]string{
		"type: cpx22, location: ash":  {"us-east", "fsn1, hel1, nbg1"},
		"location: mars1":             {"no location mars1", "ash, fsn1"},
		"type: cx22":                  {"no longer sold", "cax11, cpx22, cx23, cx33"},
		"type: cax11, location: nbg1": {"sold out", "one of cpx22"},
		"disk: 41":                    {"40 GB", "one of cpx22, cx33"},
		"disk: 500":                   {"less disk"},
		"image: flatcar":              {"x86 snapshot", "os=flatcar"},
		"image: '100'":                {"is for arm"},
		"image: '7'":                  {"no image 7"},
		"image: debian-9":             {"debian-12, debian-13"},
	} {
		t.Run(keys, func(t *testing.T) {
			run(t, 0, func(p project) {
				p.Pools[1].Keys = keys
				p.AssertRefused(words...)
			})
		})
	}
}

func TestAPoolHasItsOwnLocationAndArchitecture(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Pools[1].Keys = "type: cax11, location: hel1, disk: 40"
		assert.Equal(p.T, p.Plan().Layout.Machines["work-1"].Expected.Arch, "arm64")
		p.Apply()
		server := p.server("prod-work-1")
		assert.Equal(p.T, fmt.Sprint(server.Location.Name, " ", server.Image.Architecture), "hel1 arm")
	})
}

func TestFlatcarIsTheNewestLabelledSnapshot(t *testing.T) {
	run(t, time.Second, func(p project) {
		flatcar := map[string]string{"os": "flatcar"}
		oversized := p.fake.AddSnapshot(flatcar, 80)
		p.Pools[1].Keys = "image: flatcar"
		p.AssertRefused("80 GB")
		newest := p.fake.AddSnapshot(flatcar, 40)
		p.fake.AddSnapshot(nil, 40)
		p.Pools[0].Keys = "type: cx33, image: '" + oversized + "'"
		p.Apply()
		assert.Equal(p.T, fmt.Sprint(p.server("prod-work-1").Image.ID), newest)
		for _, slot := range []string{"cp-1", "work-1"} {
			assert.Check(p.T, json.Valid(p.Guest(slot).UserData), "%s was not given Ignition", slot)
		}

		p.fake.AddSnapshot(flatcar, 40)
		assert.Equal(p.T, p.Plan().Layout.Machines["work-1"].Outdated, "", "an upload must not roll the cluster")
	})
}

func TestPricesCountPublicAddressesAndTheLoadBalancer(t *testing.T) {
	run(t, 0, func(p project) {
		p.Pools = cloudtest.FullPools()
		price := p.Plan().Price
		assert.Equal(p.T, fmt.Sprint(*price.After, " ", price.Currency), fmt.Sprint(6*4+5*0.5+7.5, " EUR"))
		fetched := 0
		for _, call := range p.Transport.Calls() {
			if strings.HasSuffix(call.Operation, "/pricing") {
				fetched++
			}
		}
		assert.Equal(p.T, fetched, 1)
	})
}

func TestBadVariablesAreRefusedUnshown(t *testing.T) {
	for variable, value := range map[string]string{"HCLOUD_TOKEN": cloudtest.Secret + "\nmore", "HCLOUD_ENDPOINT": "cloud.invalid/v1"} {
		run(t, 0, func(p project) {
			p.T.Setenv(variable, value)
			p.AssertRefused(variable)
			assert.Check(p.T, cmp.Len(p.Transport.Calls(), 0))
		})
	}
}

func TestTheExampleIsValidAndInTheGuide(t *testing.T) {
	example, err := os.ReadFile("../../../examples/hetzner.yaml")
	assert.NilError(t, err)
	guide, err := os.ReadFile("../../../docs/clouds/hetzner.md")
	assert.NilError(t, err)
	_, file, _ := strings.Cut(string(example), "\n")
	assert.Check(t, cmp.Contains(string(guide), file))
	_, err = config.Load("../../../examples/hetzner.yaml", nil, "")
	assert.NilError(t, err)
}
