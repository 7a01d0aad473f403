package aws_test

import (
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/infra/aws/fakeaws"
	"slipway/internal/infra/cloud/cloudtest"
)

func TestTheAdviceLeadsOut(t *testing.T) {
	for name, follow := range map[string]func(*cloudtest.World){
		"a long name": func(w *cloudtest.World) {
			w.Pools, w.Name = cloudtest.FullPools(), strings.Repeat("n", 56)
			length, err := strconv.Atoi(w.Advised(`shorten the cluster's name to (\d+)`))
			assert.NilError(w.T, err)
			w.Name = w.Name[:length]
		},
		"a zone that the account lacks": func(w *cloudtest.World) {
			w.Keys = append(w.Keys, "zones: ["+fakeaws.Region+"h]")
			w.Keys[1] = "zones: [" + w.Advised(`location from ([\w-]+)`) + "]"
		},
	} {
		t.Run(name, func(t *testing.T) {
			subject(t).Run(t, cloudtest.Settings{}, func(w *cloudtest.World) {
				follow(w)
				w.Apply()
			})
		})
	}
}
