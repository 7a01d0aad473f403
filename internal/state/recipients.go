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

// parseRecipient also returns the key without any comment, so that keys can be compared.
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

// nextReaders is who a save by me encrypts to: the owner, the listed recipients, and me.
func (e *envelope) nextReaders(cfg config.State, me []identity) ([]string, error) {
	readers, err := listedRecipients(cfg)
	if err != nil {
		return nil, err
	}
	readers = append(readers, e.Owner)
	if keyAmong(me, readers) == "" {
		readers = append(readers, cmp.Or(keyAmong(me, e.Recipients), me[0].recipient))
	}
	slices.Sort(readers)
	return slices.Compact(readers), nil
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
