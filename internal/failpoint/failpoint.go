// Package failpoint lets a test stop slipway at any moment of any step. Without the build tag failpoints, it does nothing.
package failpoint

// Variable names the Unix socket that is told of each Point, as JSON. The step goes on once the connection is closed.
const Variable = "SLIPWAY_FAILPOINTS"

// Moment is a place within a step.
type Moment string

// The moments, in their order.
const (
	Before Moment = "before"
	// During follows the step's first command on a machine, or its first write to the API.
	During Moment = "during"
	// Unsaved and Unstamped follow the effect, and precede its record: in the state, and on the machine.
	Unsaved   Moment = "unsaved"
	Unstamped Moment = "unstamped"
	After     Moment = "after"
)

// Point is one moment of one step.
type Point struct {
	Step, Node string
	Moment     Moment
}
