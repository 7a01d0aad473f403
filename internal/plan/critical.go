package plan

import "slices"

// CriticalPath returns the chain of steps that set a run's length: the last to finish, the last of those that it
// waited for, and so on. It takes the Finished events in their order.
func CriticalPath(finished []Event) (path []Event) {
	for _, event := range slices.Backward(finished) {
		if len(path) == 0 || slices.Contains(path[len(path)-1].Step.After, event.Step.ID) {
			path = append(path, event)
		}
	}
	slices.Reverse(path)
	return path
}

// Timing is how long a finished step took.
type Timing struct {
	ID      string  `json:"id"`
	Seconds float64 `json:"seconds"`
}
