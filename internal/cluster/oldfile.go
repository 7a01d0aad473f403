package cluster

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/state"
)

// rememberedFiles bounds how far back an old cluster file is recognised.
const rememberedFiles = 200

// fileHistory says which cluster files have been applied. A teammate may have the newest state, from a bucket
// or fetched by hand, and then this alone shows that their file is not.
type fileHistory struct {
	// Digests are those of the files, with the latest last.
	Digests []string `json:"digests,omitempty"`
	// Run is the ID of the run that applied the latest, and By says whose that was, and when.
	Run string `json:"run,omitempty"`
	By  string `json:"by,omitempty"`
}

// fileDigest is the same in a checkout with Windows line ends.
func fileDigest(text []byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
}

// with returns the history with that file as the latest.
func (h fileHistory) with(text []byte) fileHistory {
	if text == nil {
		return h
	}
	digest := fileDigest(text)
	h.Digests = slices.DeleteFunc(slices.Clone(h.Digests), func(other string) bool { return other == digest })
	h.Digests = append(h.Digests[max(0, len(h.Digests)-rememberedFiles+1):], digest)
	return h
}

// isOlder reports whether the file was applied once, and another after it.
func (h fileHistory) isOlder(text []byte) bool {
	at := slices.Index(h.Digests, fileDigest(text))
	return at >= 0 && at < len(h.Digests)-1
}

// followsFile reports whether the plan brings the cluster in line with the file, as a reboot or a destroy does not.
func followsFile(p *plan.Plan) bool { return p.Basis != "" }

// needsNewestFile reports whether the plan would undo others' work if it were made from an old file.
// A restore goes back on purpose, and may need the file that its data ran.
func needsNewestFile(p *plan.Plan) bool {
	return !p.Empty() && followsFile(p) && !slices.Contains(plan.IDs(p.Steps), restoredStep)
}

// noteFile has the run's first save record the file that it applies.
func (c *Cluster) noteFile(p *plan.Plan) {
	if !followsFile(p) {
		return
	}
	c.ledger.withNextSave(func(r *record) {
		r.Files = r.Files.with(r.Applied).with(c.config.Text)
		r.Files.Run, r.Files.By = c.ledger.run, state.Author()+" at "+c.options.Now().UTC().Format(time.RFC3339)
		c.ledger.store.NoteSeen(c.ledger.run)
	})
}

// refuseOldFile refuses a plan that would bring back an earlier cluster file from a folder that has not seen the latest,
// unless revert says that this is meant. Where it cannot tell, it adds a warning.
func (c *Cluster) refuseOldFile(p *plan.Plan, revert bool) error {
	files, store := c.ledger.read().Files, c.ledger.store
	if !needsNewestFile(p) || files.Run == "" || store.Seen() == files.Run {
		return nil
	}
	by := state.Printable(files.By)
	if files.isOlder(c.config.Text) && !revert {
		return fail.Refused.Errorf("%s is out of date: it was applied before, and another file has been applied since, by %s", c.config.Origin.Name, by).
			Then("fetch the newest cluster file; to go back to this one on purpose, run slipway apply --revert")
	}
	p.Warnings = append(p.Warnings, "this folder has not seen the last apply, by "+by+
		"; unless its cluster file and manifests include that work, this plan undoes it")
	return nil
}
