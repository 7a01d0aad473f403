// Package openssh reads what the user has set up for ssh: ssh_config, keys, the agent and known_hosts. It writes to none of them.
package openssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"slipway/internal/fail"
)

// Destination is what a user would give ssh on its command line. Only Host is required.
type Destination struct {
	Host, User string
	Port       int
}

// Settings are what ssh would use for one destination, with paths and tokens expanded.
type Settings struct {
	HostName, User string
	Port           int
	HostKeyAlias   string
	KnownHosts     []string
	// IdentityFiles is empty where ssh_config names none.
	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	// Agent is the path of a socket, or empty.
	Agent string
	// Jumps are in the order of travel.
	Jumps          []Destination
	ProxyCommand   string
	ConnectTimeout time.Duration
}

// Address is the host:port of the sshd.
func (s *Settings) Address() string { return net.JoinHostPort(s.HostName, strconv.Itoa(s.Port)) }

// KnownAs is the host's name in known_hosts.
func (s *Settings) KnownAs() string { return cmp.Or(s.HostKeyAlias, knownhosts.Normalize(s.Address())) }

// unsupported options change the route or withdraw trust, so ignoring one would be wrong.
var unsupported = []string{"BindAddress", "BindInterface", "ProxyUseFdpass", "RevokedHostKeys"}

// Resolve asks ssh itself, so that Include, Match and the rest mean what they mean to it. An empty file is the user's own.
func Resolve(ctx context.Context, file string, to Destination) (*Settings, error) {
	args := []string{"-G", "-T"}
	if file != "" {
		args = append(args, "-F", file)
	}
	if to.User != "" {
		args = append(args, "-l", to.User)
	}
	if to.Port != 0 {
		args = append(args, "-p", strconv.Itoa(to.Port))
	}
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "ssh", append(args, "--", to.Host)...)
	command.Stderr, command.WaitDelay = &complaint, time.Second
	out, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		file = cmp.Or(file, expandHome("~/.ssh/config"))
		if info, err := os.Stat(file); err == nil && info.Size() > 0 {
			return nil, fail.Refused.Errorf("reading %s takes ssh, which is not installed", file).Then("install the OpenSSH client")
		}
	} else if err != nil {
		return nil, fail.Refused.Errorf("ssh -G %s: %s", to.Host, cmp.Or(oneLine(complaint.String()), err.Error())).
			Then("correct the ssh_config, or name another as provider.ssh.config")
	}
	return parseSettings(string(out), to)
}

func parseSettings(dump string, to Destination) (*Settings, error) {
	options := map[string][]string{}
	for line := range strings.Lines(dump) {
		if key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " "); value != "" {
			options[key] = append(options[key], value)
		}
	}
	get := func(key string) string { return strings.Join(options[key], " ") }
	for _, name := range unsupported {
		if value := get(strings.ToLower(name)); value != "" && value != "no" && value != "none" {
			return nil, fail.Refused.Errorf("ssh_config sets %s for %s, which slipway does not support", name, to.Host).
				Then("take it out of the blocks that match this host, or name a file without it as provider.ssh.config")
		}
	}
	port, _ := strconv.Atoi(get("port"))
	seconds, _ := strconv.Atoi(get("connecttimeout"))
	s := &Settings{
		HostName: cmp.Or(get("hostname"), strings.ToLower(to.Host)), User: cmp.Or(get("user"), to.User, localUser()), Port: cmp.Or(port, to.Port, 22),
		HostKeyAlias: get("hostkeyalias"), IdentitiesOnly: get("identitiesonly") == "yes", ConnectTimeout: time.Duration(seconds) * time.Second,
	}
	tokens := strings.NewReplacer("%%", "%", "%h", s.HostName, "%p", strconv.Itoa(s.Port), "%r", s.User, "%n", to.Host,
		"%k", cmp.Or(s.HostKeyAlias, to.Host), "%u", localUser(), "%d", expandHome("~/"), "%i", strconv.Itoa(os.Getuid()))
	paths := func(names ...string) (paths []string) {
		for _, name := range names {
			if name != "none" {
				paths = append(paths, expandHome(tokens.Replace(variable.ReplaceAllStringFunc(name, os.ExpandEnv))))
			}
		}
		return paths
	}
	s.CertificateFiles = paths(options["certificatefile"]...)
	s.KnownHosts = paths(slices.Concat(splitPaths(cmp.Or(get("userknownhostsfile"), "~/.ssh/known_hosts")), splitPaths(get("globalknownhostsfile")))...)
	// With no IdentityFile, ssh lists its defaults, and those include this one.
	if files := options["identityfile"]; len(files) < 4 || !slices.Contains(files, "~/.ssh/id_ecdsa") {
		s.IdentityFiles = paths(files...)
	}
	switch agent := get("identityagent"); {
	case agent == "", agent == "SSH_AUTH_SOCK":
		s.Agent = os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(agent, "$"):
		s.Agent = os.ExpandEnv(agent)
	default:
		s.Agent = strings.Join(paths(agent), "")
	}
	if command := get("proxycommand"); command != "none" {
		s.ProxyCommand = tokens.Replace(command)
	}
	var err error
	s.Jumps, err = parseJumps(tokens.Replace(get("proxyjump")))
	return s, err
}

var (
	variable  = regexp.MustCompile(`\$\{\w+\}`)
	pathStart = regexp.MustCompile(` ([/~%$]|[A-Za-z]:|__PROGRAMDATA__)`)
)

// splitPaths allows for spaces within a path, since ssh prints a list without quotes.
func splitPaths(list string) []string {
	return strings.FieldsFunc(pathStart.ReplaceAllString(list, "\n$1"), func(r rune) bool { return r == '\n' })
}

func parseJumps(list string) (jumps []Destination, _ error) {
	if list == "" || list == "none" {
		return nil, nil
	}
	for hop := range strings.SplitSeq(list, ",") {
		to := Destination{Host: strings.TrimPrefix(hop, "ssh://")}
		if at := strings.LastIndex(to.Host, "@"); at >= 0 {
			to.User, to.Host = to.Host[:at], to.Host[at+1:]
		}
		// ssh brackets any numeric address, which a URL may not do.
		address := url.URL{Host: to.Host}
		to.Host = address.Hostname()
		to.Port, _ = strconv.Atoi(address.Port())
		if to.Host == "" {
			return nil, fail.Refused.Errorf("ssh_config has ProxyJump %q", list).Then("write each hop as [user@]host[:port]")
		}
		jumps = append(jumps, to)
	}
	return jumps, nil
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

func localUser() string {
	if me, err := user.Current(); err == nil {
		return me.Username[strings.LastIndex(me.Username, `\`)+1:]
	}
	return os.Getenv("USER")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
