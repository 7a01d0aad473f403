package state

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// CheckRecipients reports every entry of state.recipients that the state cannot be encrypted to.
func CheckRecipients(cfg config.State) error {
	_, err := listedRecipients(cfg)
	return err
}

func listedRecipients(cfg config.State) (keys []string, err error) {
	for i, entry := range cfg.Recipients {
		_, key, problem := parseRecipient(entry)
		if problem != nil {
			err = errors.Join(err, fail.Invalid.Errorf("state.recipients[%d] %w", i, problem).
				Then("give one public key: age1..., or the line in an ssh-ed25519 or ssh-rsa .pub file"))
		}
		keys = append(keys, key)
	}
	return keys, err
}

// parseRecipient parses a public key. It also returns the key without any comment, so that keys can be compared.
// Its errors never quote the text, which may be a private key pasted by mistake.
func parseRecipient(text string) (age.Recipient, string, error) {
	text = strings.TrimSpace(text)
	switch {
	case looksPrivate(text):
		return nil, "", errors.New("is a private key, which must not be in the cluster file")
	case strings.Contains(text, "\n"):
		return nil, "", errors.New("has more than one line")
	case strings.HasPrefix(text, "age1pq1"):
		return nil, "", errors.New("is a post-quantum key, which age cannot combine with other kinds")
	}
	if recipient, err := age.ParseX25519Recipient(text); err == nil {
		return recipient, recipient.String(), nil
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return nil, "", errors.New("is not an age or SSH public key")
	}
	recipient, err := agessh.ParseRecipient(text)
	if err != nil {
		return nil, "", errors.New("is an SSH key that age cannot use: it takes Ed25519, and RSA of 2048 bits or more")
	}
	return recipient, sshRecipient(public), nil
}

func sshRecipient(public ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
}

// nextReaders is who a save by me encrypts to: the listed recipients, the creator until that key is released, and me.
// A key that was removed earlier is among them only with readmit.
func (e *envelope) nextReaders(cfg config.State, me []identity, readmit bool) ([]string, error) {
	readers, err := listedRecipients(cfg)
	if err != nil {
		return nil, err
	}
	if !readmit {
		readers = without(readers, e.Removed)
	}
	if !e.OwnerReleased && !cfg.RemoveCreator {
		readers = append(readers, e.Owner)
	}
	if keyAmong(me, readers) == "" {
		readers = append(readers, cmp.Or(keyAmong(me, e.Recipients), me[0].recipient))
	}
	slices.Sort(readers)
	return slices.Compact(readers), nil
}

// setReaders prepares the envelope for a save by me.
func (e *envelope) setReaders(cfg config.State, me []identity, readmit bool) error {
	readers, err := e.nextReaders(cfg, me, readmit)
	if err != nil {
		return err
	}
	mine := keyAmong(me, readers)
	e.learnNames(cfg, mine)
	e.Removed = without(append(e.Removed, without(e.Recipients, readers)...), readers)
	e.Recipients = readers

	listed, _ := listedRecipients(cfg)
	if !e.OwnerReleased && (cfg.RemoveCreator || slices.Contains(listed, e.Owner)) {
		e.Names[e.Owner] = e.nameOf(e.Owner)
		e.OwnerReleased = true
	}
	if e.OwnerReleased {
		e.Owner = mine
	}
	return nil
}

// learnNames keeps the comments of SSH keys, which leave the file with them, and who saves with a key that has none.
func (e *envelope) learnNames(cfg config.State, mine string) {
	if e.Names == nil {
		e.Names = map[string]string{}
	}
	for _, entry := range cfg.Recipients {
		public, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(entry))
		if err == nil && comment != "" && !strings.Contains(e.Names[sshRecipient(public)], comment) {
			e.Names[sshRecipient(public)] = comment
		}
	}
	if e.Names[mine] == "" {
		e.Names[mine] = Author()
	}
}

func (e *envelope) nameOf(key string) string {
	name := Printable(e.Names[key])
	if key == e.Owner && !e.OwnerReleased {
		return strings.TrimSuffix("the cluster's creator, "+name, ", ")
	}
	return name
}

// Reader is a public key that can, or once could, decrypt the state.
type Reader struct {
	Key string
	// Name says whose it is, or is empty.
	Name string
}

// ReaderChanges is how the file differs from the state in who can decrypt it.
type ReaderChanges struct {
	Added, Removed []Reader
	// Returning are those of Added that were removed earlier.
	Returning []Reader
	// Unlisted is the user's own key, if the file would remove it. Only another holder's save does that.
	Unlisted string
}

func (e *envelope) readerChanges(cfg config.State, me []identity) (changes ReaderChanges, _ error) {
	readers, err := e.nextReaders(cfg, me, true)
	if err != nil {
		return changes, err
	}
	for _, key := range without(readers, e.Recipients) {
		reader := Reader{key, e.nameOf(key)}
		changes.Added = append(changes.Added, reader)
		if slices.Contains(e.Removed, key) {
			changes.Returning = append(changes.Returning, reader)
		}
	}
	for _, key := range without(e.Recipients, readers) {
		changes.Removed = append(changes.Removed, Reader{key, e.nameOf(key)})
	}
	listed, _ := listedRecipients(cfg)
	mine := keyAmong(me, readers)
	keptAsCreator := mine == e.Owner && !e.OwnerReleased && !cfg.RemoveCreator
	if !slices.Contains(listed, mine) && !keptAsCreator {
		changes.Unlisted = mine
	}
	return changes, nil
}

// keyAmong returns the first of my public keys that is in keys, or "".
func keyAmong(me []identity, keys []string) string {
	for _, id := range me {
		if slices.Contains(keys, id.recipient) {
			return id.recipient
		}
	}
	return ""
}

func without(keys, others []string) (rest []string) {
	for _, key := range keys {
		if !slices.Contains(others, key) {
			rest = append(rest, key)
		}
	}
	return rest
}
