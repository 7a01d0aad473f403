package config_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestBucketMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		``:                                   "bucket",
		`bucket: ""`:                         "state.s3.bucket",
		`bucket: "s3://clusters"`:            "state.s3.bucket: must be a bucket's name",
		`bucket: abc, prefix: a//b`:          "state.s3.prefix: must be a path in the bucket",
		`bucket: abc, prefix: ../b`:          "state.s3.prefix: must be a path in the bucket",
		`bucket: abc, region: eu west`:       "state.s3.region: must be a region's name",
		`bucket: abc, endpoint: example.com`: "state.s3.endpoint: must be a plain URL",
		`bucket: abc, endpoint: "https://id:CANARY@example.com"`: "state.s3.endpoint: must not hold credentials",
	} {
		_, err := parse(head + "state: {s3: {" + keys + "}}")
		assert.ErrorContains(t, err, want, keys)
		assert.Assert(t, !strings.Contains(err.Error(), "CANARY"))
	}
}
