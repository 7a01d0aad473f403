package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// initChoices are the answers to init's questions, from its flags or from the terminal. An empty one has not been given.
type initChoices struct {
	name, provider, distribution string
	controlPlanes, workers       []string
	bastion, key                 string
	// These two are for the providers that make machines.
	controlPlaneCount, workerCount int
}

// checkFlags refuses unknown and contradictory flags. Hosts imply the ssh provider.
func (c *initChoices) checkFlags() error {
	c.provider, c.distribution = strings.ToLower(c.provider), strings.ToLower(c.distribution)
	namesHosts := len(c.controlPlanes) > 0 || len(c.workers) > 0 || c.bastion != "" || c.key != ""
	if namesHosts {
		c.provider = cmp.Or(c.provider, "ssh")
		if c.provider != "ssh" {
			return fail.Invalid.Errorf("only the ssh provider takes hosts of your own").
				Then("leave out --provider, or else --control-plane, --worker, --bastion and --ssh-key")
		}
	}
	if known := config.StarterProviders(); c.provider != "" && !slices.Contains(known, c.provider) {
		return fail.Invalid.Errorf("init has no provider %q", c.provider).Then("use one of %s", strings.Join(known, ", "))
	}
	if known := config.StarterDistributions(); c.distribution != "" && !slices.Contains(known, c.distribution) {
		return fail.Invalid.Errorf("there is no distribution %q", c.distribution).Then("use one of %s", strings.Join(known, ", "))
	}
	return nil
}

// starter fills in the defaults, and reads the hosts.
func (c *initChoices) starter() (config.Starter, error) {
	s := config.NewStarter(c.name)
	s.Provider = cmp.Or(c.provider, s.Provider)
	s.Distribution = cmp.Or(c.distribution, s.Distribution)
	s.ControlPlanes = cmp.Or(c.controlPlaneCount, s.ControlPlanes)
	s.Workers = c.workerCount
	if s.Provider != "ssh" {
		return s, nil
	}
	if len(c.controlPlanes) == 0 {
		return s, fail.Invalid.Errorf("the ssh provider needs a host for the control plane").Then("add --control-plane USER@ADDRESS")
	}
	var controlPlanesErr, workersErr, keyErr, bastionErr error
	s.ControlPlaneHosts, controlPlanesErr = parseLogins(c.controlPlanes)
	s.WorkerHosts, workersErr = parseLogins(c.workers)
	s.Key, keyErr = keyPath(c.key)
	if c.bastion != "" {
		s.Bastion = new(config.Host)
		*s.Bastion, bastionErr = config.ParseLogin(c.bastion)
	}
	if err := errors.Join(controlPlanesErr, workersErr, keyErr, bastionErr); err != nil {
		return s, fail.Invalid.Errorf("%w", err).Then("correct that, and run init again")
	}
	return s, nil
}

func parseLogins(texts []string) (hosts []config.Host, _ error) {
	for _, text := range texts {
		host, err := config.ParseLogin(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// keyPath returns a key's path as the file should have it: valid from any folder, and under ~ if teammates may have theirs there too.
func keyPath(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	home, _ := os.UserHomeDir()
	if rest, inHome := strings.CutPrefix(given, "~/"); inHome {
		given = filepath.Join(home, rest)
	}
	path, err := filepath.Abs(given)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		// What fails as a path may be the key itself.
		return "", errors.New("the key's file was not found")
	}
	if inHome, err := filepath.Rel(home, path); err == nil && filepath.IsLocal(inHome) {
		return "~/" + filepath.ToSlash(inHome), nil
	}
	return path, nil
}
