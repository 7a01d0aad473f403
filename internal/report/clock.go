package report

import (
	"slices"
	"time"

	"slipway/internal/fail"
	"slipway/internal/model"
)

const (
	// harmfulSkew is where new certificates and tokens are not valid yet on the machine that is behind.
	harmfulSkew    = time.Minute
	noticeableSkew = 30 * time.Second
)

// localClockLag returns how far this computer's clock is behind the right one. That is taken to be the median of all the clocks,
// this computer's among them, so one that is wrong does not get every other blamed.
func localClockLag(nodes []*model.Node) time.Duration {
	ahead := []time.Duration{0}
	for _, n := range nodes {
		if n.Seen != nil {
			ahead = append(ahead, n.Facts.ClockAhead)
		}
	}
	slices.Sort(ahead)
	lower, upper := ahead[(len(ahead)-1)/2], ahead[len(ahead)/2]
	if lower.Abs() < upper.Abs() {
		return lower
	}
	return upper
}

// checkClock compares the machine's clock with the right one. lag is localClockLag's result.
// Only what the round trip cannot explain counts.
// Of a cluster's only node and this computer, either may be wrong.
func checkClock(n *model.Node, lag time.Duration, isOnlyNode bool) (warnings []string, problem error) {
	skew := n.Facts.ClockAhead - lag
	wrong := "its clock is " + describeSkew(skew)
	next := "turn on time synchronization with " + onNode(n.Name, "timedatectl set-ntp true")
	switch certain := skew.Abs() - n.Facts.ClockDoubt; {
	case certain >= noticeableSkew && isOnlyNode:
		return []string{wrong + ", by this computer's; unless that one is wrong, " + next}, nil
	case certain >= harmfulSkew:
		return nil, fail.Unhealthy.Errorf("%s", wrong).Then("%s", next)
	case certain >= noticeableSkew:
		return []string{wrong + "; " + next}, nil
	}
	return nil, nil
}

func describeSkew(ahead time.Duration) string {
	if ahead < 0 {
		return (-ahead).Round(10*time.Second).String() + " behind"
	}
	return ahead.Round(10*time.Second).String() + " ahead"
}
