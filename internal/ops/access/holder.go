package access

import (
	"cmp"
	"os"
	"os/user"
	"strings"
	"unicode"
)

const (
	// adminPrefix keeps a holder's name apart from every user that RBAC knows, the system: ones too.
	// An administrator's rights come from the group alone, and so end with its binding.
	adminPrefix = "slipway:admin:"
	// maxCommonName is X.509's limit, in characters.
	maxCommonName = 64
)

// adminName is the Kubernetes user in an administrator's certificate, by which audit logs tell teammates apart.
func adminName() string {
	holder := cmp.Or(strings.TrimSpace(os.Getenv("SLIPWAY_USER")), localUser())
	name := []rune(adminPrefix + strings.Map(printable, holder))
	return string(name[:min(len(name), maxCommonName)])
}

// localUser returns LOGIN@COMPUTER. Under sudo, that is whoever ran sudo.
func localUser() string {
	login := os.Getenv("SUDO_USER")
	if current, err := user.Current(); err == nil && (login == "" || current.Uid != "0") {
		login = current.Username
	}
	computer, _ := os.Hostname()
	computer, _, _ = strings.Cut(computer, ".")
	return strings.TrimSuffix(cmp.Or(login, "unknown")+"@"+computer, "@")
}

func printable(c rune) rune {
	if unicode.IsSpace(c) || !unicode.IsPrint(c) {
		return '-'
	}
	return c
}
