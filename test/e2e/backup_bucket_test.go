//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"sigs.k8s.io/yaml"

	"slipway/test/harness"
	"slipway/test/s3store"
)

const nightlyFolder = "s3://" + s3store.Bucket + "/core/nightly/"

// offSite is a cluster whose state and backups are in a bucket.
type offSite struct {
	*backedUp
	bucket *s3store.Store
}

func TestBackupInBucket(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		bucket := s3store.Start(t)
		c := &offSite{bucket: bucket, backedUp: &backedUp{Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
state: {s3: {bucket: `+s3store.Bucket+`}}
`)}}
		c.Env = append(c.Env, c.credentials()...)
		c.Apply(t)
		c.kubectl(t).Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
		c.objects = c.identity(t)

		t.Run("the nightly job", c.nightly)
		t.Run("a Secret without a key", c.secretWithoutKey)
		t.Run("through a pipe", c.throughPipe)
		t.Run("destroyed, and restored by a new user", c.restoredByNewUser)
	})
}

func (c *offSite) credentials() []string {
	env := []string{"AWS_ENDPOINT_URL_S3=" + c.bucket.URL}
	for name, value := range s3store.Env() {
		env = append(env, name+"="+value)
	}
	return env
}

// newUser has the identity and the bucket's credentials, and an empty home folder.
func (c *offSite) newUser(t *testing.T) *harness.User {
	user := harness.NewUser(t)
	user.Env = slices.Concat(user.Env, c.credentials(), []string{
		"SLIPWAY_IDENTITY=" + c.ageIdentity(t).String(),
		"PATH=" + filepath.Dir(user.Program) + ":" + os.Getenv("PATH"),
	})
	return user
}

func (c *offSite) keysMatching(t *testing.T, pattern string) []string {
	return regexp.MustCompile(pattern).FindAllString(c.bucket.Keys(t), -1)
}

// workflow is as much of a GitHub workflow as it takes to run its commands.
type workflow struct {
	Env  map[string]string
	Jobs map[string]struct{ Steps []struct{ Name, Run string } }
}

func nightlyWorkflow(t *testing.T) workflow {
	page, err := os.ReadFile("docs/ci.md")
	assert.NilError(t, err)
	block := regexp.MustCompile("(?s)## Every night.*?```yaml\n(.*?)```").FindSubmatch(page)
	assert.Assert(t, block != nil)
	var w workflow
	assert.NilError(t, yaml.Unmarshal(block[1], &w))
	return w
}

// runNightly runs the job's steps, but for those named, in a fresh checkout. It returns those that failed, and the job's summary.
func (c *offSite) runNightly(t *testing.T, expiryDays string, without ...string) (failed []string, summary string) {
	w, runner := nightlyWorkflow(t), c.newUser(t)
	runner.Write(t, harness.File, c.Read(t, harness.File))
	runner.Env = append(runner.Env, "GITHUB_STEP_SUMMARY=summary.md", "EXPIRY_DAYS="+expiryDays,
		"BACKUPS="+strings.Replace(w.Env["BACKUPS"], "example-clusters", s3store.Bucket, 1))
	for _, step := range w.Jobs["nightly"].Steps {
		if step.Run == "" || slices.Contains(without, step.Name) {
			continue
		}
		// GitHub's command line for "shell: bash".
		result := runner.Run(t, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		t.Logf("%s exited %d:\n%s", step.Name, result.Code, result.Stdout)
		if result.Code != 0 {
			t.Log(result.Stderr)
			failed = append(failed, step.Name)
		}
	}
	return failed, runner.Read(t, "summary.md")
}

func (c *offSite) nightly(t *testing.T) {
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").OK(t), "No backup is known"))
	failed, summary := c.runNightly(t, nightlyWorkflow(t).Env["EXPIRY_DAYS"])
	assert.Check(t, cmp.Len(failed, 0))
	assert.Check(t, cmp.Contains(summary, "expires first, at 2"))

	assert.Check(t, cmp.Regexp(`The last backup is \w+ old, and went to `+nightlyFolder, c.Slipway(t, "status").OK(t)))

	// Certificates last a year, so a horizon beyond that stands in for the passing of time.
	c.SSH(t, "node-1", "echo '# edited' >>/etc/slipway/snapshot.sh").OK(t)
	c.Slipway(t, "plan", "--out", "repair.json").OK(t)
	failed, summary = c.runNightly(t, "400", "Rehearse the restore")
	assert.Check(t, cmp.DeepEqual(failed, []string{"Report drift", "Report coming expiry"}))
	assert.Check(t, cmp.Contains(summary, "snapshot.sh"))
	c.Slipway(t, "apply", "--plan", "repair.json").OK(t)

	assert.Check(t, cmp.Len(c.keysMatching(t, `nightly/\S+`), 2))
	c.Slipway(t, "backup", "--out", nightlyFolder, "--keep", "1").OK(t)
	assert.Check(t, cmp.Len(c.keysMatching(t, `nightly/\S+`), 1))
}

func (c *offSite) throughPipe(t *testing.T) {
	c.Run(t, "bash", "-eo", "pipefail", "-c", `"$0" backup --out - | gzip >piped.gz`, c.Program).OK(t)
	c.kubectl(t).Run(t, "delete", "secret", "kept").OK(t)
	c.Run(t, "bash", "-eo", "pipefail", "-c", `gunzip <piped.gz | "$0" restore - --confirm "$1"`, c.Program, c.Name).OK(t)
	assert.Equal(t, c.identity(t), c.objects)
	assert.Check(t, cmp.Len(c.keysMatching(t, c.Name+`/backups/before-restore-`), 1))
}

func (c *offSite) restoredByNewUser(t *testing.T) {
	uid := c.Outputs(t).UID
	backups := c.keysMatching(t, `\S+\.backup`)
	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	assert.DeepEqual(t, strings.Fields(c.bucket.Keys(t)), backups)

	// The first user's destroy, at the end of the test, finds the new state in the bucket.
	heir := &backedUp{Cluster: &harness.Cluster{User: c.newUser(t), Name: c.Name}}
	refusal := heir.Slipway(t, "restore", nightlyFolder, "--confirm", c.Name).Expect(t, exitInvalid, "does not exist")
	runQuotedAdvice(t, heir.User, refusal)
	assert.Check(t, cmp.Contains(heir.Slipway(t, "restore", nightlyFolder, "--confirm", c.Name).OK(t), c.keysMatching(t, `nightly/\S+`)[0]))

	assert.Equal(t, heir.identity(t), c.objects)
	assert.Equal(t, heir.Outputs(t).UID, uid)
	heir.ExpectSettled(t)
	heir.Slipway(t, "status").OK(t)
	assert.Check(t, cmp.Contains(heir.Check(t), "dns"))
}
