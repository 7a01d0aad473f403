package redact

import "regexp"

// loginKey matches the names under which container runtimes, distributions and kubeconfigs keep a credential.
const loginKey = `(?:auth|password|passwd|(?:identity_?)?token|client-key-data)`

var (
	// loginSetting is such a key in TOML, YAML or JSON. It is not the end of a longer name, as in --client-cert-auth=true.
	loginSetting = regexp.MustCompile(`(?im)(?:^|[\s{,])"?` + loginKey + `"?[ \t]*[:=][ \t]*[^\s{]`)
	// loggedLogin is one in a log line, where quotes may be escaped, or an HTTP header.
	loggedLogin = regexp.MustCompile(`(?im)(` +
		`(?:^|[\s{,"])` + loginKey + `(?:\\*"[:=] ?\\*"| ?[:=] ?\\*"|[:=])` +
		`|Authorization\W{1,6}(?:Basic|Bearer) ` +
		`)[^\s"\\]{6,}`)
)

// HasLogin reports whether a line of a configuration file sets a password or a token, or has one in a URL.
func HasLogin(line string) bool { return loginSetting.MatchString(line) || urls(line) != line }

// Log is Text for what another program has logged. It also removes whatever is named as a credential,
// because a log outlasts a change of password, and nothing else knows the old one.
func Log(text string) string { return Text(loggedLogin.ReplaceAllString(text, "${1}"+mask)) }
