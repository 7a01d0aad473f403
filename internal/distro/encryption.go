package distro

import "slipway/internal/host"

// KeyStage is how far a server is in the rotation of the key that encrypts Secrets.
type KeyStage string

// The stages, in order. Each is reached on one server, and on the others when they restart.
const (
	// KeyPrepared servers can read with the new key, and write with the old.
	KeyPrepared KeyStage = "prepare"
	// KeyRotated servers write with the new key, and can read with the old.
	KeyRotated KeyStage = "rotate"
	// KeySettled servers have no rotation under way. Reaching it writes every Secret again, and drops the old key.
	KeySettled KeyStage = "reencrypt"
)

// KeyStatus is what one server says of its encryption keys.
type KeyStatus struct {
	// Stage and Digest come from its disk, so they are known even while it is down.
	Stage  KeyStage
	Digest string
	// Unshared is set if it has a key that the other servers would not get by restarting.
	Unshared bool

	// Trouble is empty if it runs, is not writing Secrets again, and finds all servers at its own stage.
	Trouble string
	// Prefix starts what it encrypts.
	Prefix string
	// OneStep is set if its kind of key cannot be rotated in stages.
	OneStep bool
}

// Encryption is how a distribution that holds that key rotates it. The commands are for a control plane.
type Encryption interface {
	// Status prints what ParseStatus reads.
	Status(n *Node) host.Cmd
	ParseStatus(output string) (KeyStatus, error)
	// Advance goes to the stage from the one before. For KeySettled, the work goes on after the command has ended.
	Advance(n *Node, to KeyStage) host.Cmd
	// Share takes a server with an unshared key to KeyPrepared, and keeps all its keys.
	Share(n *Node) host.Cmd
	// RotateAtOnce does all the stages together, which is safe only with one API server.
	RotateAtOnce(n *Node) host.Cmd
	// FailureReason is that of the Event with which a server gives up writing the Secrets.
	FailureReason() string
}
