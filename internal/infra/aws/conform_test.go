package aws_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	"slipway/internal/infra/aws"
	"slipway/internal/infra/aws/fakeaws"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

var full = flag.Bool("full", false, "try every fault, not a sample")

// subject starts a moto, on which each run gets an account whose user has only the guide's policy.
func subject(t *testing.T) cloudtest.Subject {
	moto, permitted := fakeaws.Start(t), guidesActions(t)
	s := cloudtest.Subject{
		Driver: func(account cloud.Account) cloud.Driver {
			// In a bubble a command would follow a killed one in no time, before any list could show what that made.
			time.Sleep(5 * time.Second)
			return aws.New(account)
		},
		Fake: func(t *testing.T, settings cloudtest.Settings) cloudtest.Fake {
			if !*full && strings.Contains(t.Name(), "a_long_name") {
				t.Skip("-full runs this; TestRefusals has the limits")
			}
			fake := moto.Account(t, settings)
			fake.Permit(permitted)
			return fake
		},
		Provider: "aws", Location: "region: " + fakeaws.Region, Nowhere: "region: eu-nowhere-9",
		Label: func(key string) string { return "tags: {" + key + ": set}" },
		Small: "t3.small", Large: "m7i.large", Lags: true,
	}
	if !*full {
		s.Stride = 71
	}
	return s
}

func TestConformance(t *testing.T) { cloudtest.Conform(t, subject(t)) }
