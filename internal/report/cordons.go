package report

import (
	"slices"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
)

// noteCordons reports the cordoned Nodes. A user's own cordon is likely to be meant, so it is only a warning,
// unless it leaves pods nowhere to go.
func (s *Status) noteCordons(reports []*nodeReport) {
	isOpen := func(r *nodeReport) bool { return r.node.Has(config.Worker) && !r.Cordoned }
	for _, r := range reports {
		uncordon := "run `kubectl uncordon " + r.Name + "`"
		switch {
		case !r.Cordoned:
		case kubeobj.Cordoned(r.live):
			s.note(r.Name, fail.Unhealthy.Errorf("a run of slipway has cordoned its Node, and not finished").Then(runApply))
		case r.node.Has(config.Worker) && !slices.ContainsFunc(reports, isOpen):
			s.note(r.Name, fail.Unhealthy.Errorf("its Node is cordoned, and no other worker takes new pods").Then("%s", uncordon))
		default:
			s.warn(r.Name + " is cordoned, so it takes no new pods; once its maintenance is over, " + uncordon)
		}
	}
}
