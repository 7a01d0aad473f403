package fail

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// Panic is a recovered panic, with the stack of the goroutine in which it began.
type Panic struct {
	value any
	stack string
}

// Recovered wraps what recover returned. Call it from the deferred function, while the stack is still there.
// A Panic that has been passed on from another goroutine keeps its first stack.
func Recovered(value any) *Panic {
	if passedOn, ok := value.(*Panic); ok {
		return passedOn
	}
	return &Panic{value: value, stack: strings.TrimSpace(string(debug.Stack()))}
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v\n%s", p.value, p.stack) }

// Failure returns the error that the user is shown.
func (p *Panic) Failure() error {
	return Failed.Errorf("%w", p).Then("report this as a bug in slipway; it is safe to run the same command again")
}
