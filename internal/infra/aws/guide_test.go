package aws_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/infratest"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(text)
}

func guidesBlock(t *testing.T, language string) string {
	return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read(t, "../../../docs/clouds/aws.md"))[1]
}

func guidesActions(t *testing.T) (actions []string) {
	var policy struct{ Statement []struct{ Action []string } }
	assert.NilError(t, json.Unmarshal([]byte(guidesBlock(t, "json")), &policy))
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	return slices.Sorted(slices.Values(actions))
}

// The fake denies whatever else is called. This also covers the calls that no test reaches.
func TestGuidesPolicyNamesJustWhatTheDriverCalls(t *testing.T) {
	// AWS asks for these as part of other calls.
	called := []string{"ec2:DescribeAccountAttributes", "ec2:GetSecurityGroupsForVpc", "iam:CreateServiceLinkedRole", "iam:PassRole"}
	use := regexp.MustCompile(`d\.(ec2|elb|iam|pricing)\.([A-Z]\w+)|(ec2|elb|iam|pricing)\.New(\w+)Paginator`)
	files, _ := filepath.Glob("*.go")
	for _, file := range append(files, "pricelist/pricelist.go") {
		for _, match := range use.FindAllStringSubmatch(read(t, file), -1) {
			called = append(called, strings.Replace(match[1]+match[3], "elb", "elasticloadbalancing", 1)+":"+match[2]+match[4])
		}
	}
	slices.Sort(called)
	assert.DeepEqual(t, guidesActions(t), slices.Compact(called))
}

// filePlatform runs a whole file in place of the World's own.
type filePlatform struct {
	infratest.Platform
	file *config.Cluster
}

func (s filePlatform) Provider(cluster infra.Cluster) infra.Provider {
	cluster.Config = s.file
	return s.Platform.Provider(cluster)
}

func TestExamples(t *testing.T) {
	s := subject(t)
	cycle := func(t *testing.T, text string, servers ...string) {
		file, err := config.Parse([]byte(text), config.Source{Name: "aws.yaml"})
		assert.NilError(t, err)
		s.Run(t, cloudtest.Settings{Delay: time.Second, PageSize: 2}, func(w *cloudtest.World) {
			w.Name, w.Platform = file.Name, filePlatform{w.Platform, file}
			w.Apply()
			assert.DeepEqual(w.T, w.Names("server"), servers)
			assert.DeepEqual(w.T, w.Names("load balancer"), []string{file.Name + "-api"})
			assert.Check(w.T, w.Plan().Empty())
			assert.Check(w.T, cmp.Len(w.Destroy().Kept, 0))
			w.AssertInventory(nil)
		})
	}
	t.Run("ours", func(t *testing.T) {
		text := read(t, "../../../examples/aws.yaml")
		assert.Check(t, strings.HasSuffix(text, guidesBlock(t, "yaml")), "the guide shows another")
		cycle(t, text, "lab-bastion", "lab-batch-1", "lab-cp-1", "lab-cp-2", "lab-cp-3", "lab-work-1", "lab-work-2")
	})
	t.Run("shared", func(t *testing.T) {
		const path = "../../../../shared/examples/aws.yaml"
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			t.Skip(path + " is absent")
		}
		text, _, _ := strings.Cut(strings.Replace(read(t, path), ", cni: flannel", "", 1), "state:")
		cycle(t, text, "core-cp-1", "core-cp-2", "core-etcd-1", "core-etcd-2", "core-etcd-3", "core-work-1", "core-work-2", "core-work-3")
	})
}
