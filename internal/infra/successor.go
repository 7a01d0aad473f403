package infra

// Successor is what is known of the machine that would take a recorded one's place, beyond what the layout says.
type Successor struct {
	// Arch is set where the file asks for another type or image.
	Arch string
	// Pin is set where it is the same host of the user's, which has just shown its recorded key.
	Pin Identity
}

// Replacer is a Provider that can describe a replacement before the old machine has gone.
type Replacer interface {
	// Successor describes that of a machine of the last observed layout.
	Successor(machine string) Successor
}
