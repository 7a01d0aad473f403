package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/plan"
	"slipway/internal/ui"
)

func markdown(p *plan.Plan) string {
	var out strings.Builder
	ui.NewTerminal(&out).MarkdownPlan(p, false)
	return out.String()
}

func TestMarkdownKeepsForeignTextInItsFence(t *testing.T) {
	got := markdown(&plan.Plan{
		Cluster: "prod", Removes: []string{"work-3"}, Warnings: []string{"ask @everyone"},
		Versions: []plan.VersionChange{{Component: "Kubernetes", From: "1.33.4", To: "1.34.3"}},
		Steps: []plan.Step{{
			ID: "node/cp-1/files", Node: "cp-1", Summary: "write", Disruption: "restarts",
			Changes: []plan.Change{{Action: plan.Update, Subject: "/etc/motd", Diff: "-old\n+```\n ````\n - an item that stays\n"}},
		}},
	})
	assert.Equal(t, strings.ReplaceAll(got, "`", "'"), `### slipway: 'prod'

'''text
Kubernetes 1.33.4 -> 1.34.3
Deletes, with all data there: work-3
'''

**Plan: 1 step on 1 node (1 disruptive): 1 to update.**

'''text
Warning: ask @everyone
'''

<details><summary>Steps</summary>

'''''diff
cp-1
  ~ node/cp-1/files   write
      ~ /etc/motd
-          old
+          '''
           ''''
           - an item that stays
!       disruption: restarts
'''''

</details>
`)
}

func TestMarkdownFitsAComment(t *testing.T) {
	assert.Equal(t, markdown(&plan.Plan{Cluster: "prod"}), "### slipway: `prod`\n\n**No changes.**\n")
	huge := &plan.Plan{Cluster: "prod"}
	for n := range 5000 {
		huge.Add(plan.Step{ID: fmt.Sprint("addon/", n), Summary: "apply the manifests"})
	}
	got := markdown(huge)
	assert.Check(t, len(got) < 65_536)
	assert.Check(t, strings.HasSuffix(got, "prints it whole.\n```\n\n</details>\n"))
}
