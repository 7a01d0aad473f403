package replica

import (
	"time"

	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/state"
)

// noteFile has the run's first save record the cluster file that it applies.
func (c *Copies) noteFile(p *plan.Plan) {
	if !p.FollowsFile() {
		return
	}
	c.Store.WithNextUpdate(func(st *record.State) {
		// The note is written before the state. It keeps the earlier run, which stays the last if this save is cut short.
		seen := []string{c.Store.Run}
		if c.Store.File.HasSeen(st.Files.Run) {
			seen = append(seen, st.Files.Run)
		}
		c.Store.File.NoteSeen(seen...)

		st.Files = st.Files.With(st.Applied).With(c.Config.Text)
		st.Files.Run = c.Store.Run
		st.Files.By = state.Author() + " at " + c.Now().UTC().Format(time.RFC3339)
	})
}

// CheckFile refuses a plan that would bring back an earlier cluster file from a folder that has not seen the latest,
// unless revert says that this is meant. Where it cannot tell, it returns a warning.
func (c *Copies) CheckFile(p *plan.Plan, revert bool) (warnings []string, _ error) {
	files := c.Store.Read().Files
	// A restore goes back on purpose, and may need the file that its data ran.
	mayUndoWork := !p.Empty() && p.FollowsFile() && p.Purpose != plan.Restore
	if !mayUndoWork || files.Run == "" || c.Store.File.HasSeen(files.Run) {
		return nil, nil
	}
	by := state.Printable(files.By)
	if files.IsOlder(c.Config.Text) && !revert {
		const text = "%s is out of date: it was applied before, and another file has been applied since, by %s"
		return nil, fail.Refused.Errorf(text, c.Config.Origin.Name, by).
			Then("fetch the newest cluster file; to go back to this one on purpose, run slipway apply --revert")
	}
	return []string{"this folder has not seen the last apply, by " + by +
		"; unless its cluster file and manifests include that work, this plan undoes it"}, nil
}
