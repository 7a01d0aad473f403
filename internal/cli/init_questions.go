package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
)

const maxStarterWorkers = 100

// interviewer asks each question until it has a valid answer. After a failure it asks no more.
type interviewer struct {
	read func(question string) (string, error)
	say  func(format string, args ...any)
	err  error
}

// maxWrongAnswers ends an interview whose input has run out at a question with no default.
const maxWrongAnswers = 5

// interview asks for the choices that the flags have not made.
func (a *app) interview(ctx context.Context, c *initChoices) error {
	i := &interviewer{say: a.say, read: func(question string) (string, error) { return a.ask(ctx, question, "--yes") }}
	c.name = strings.ToLower(i.ask("The cluster's name, in letters, digits and hyphens?", config.StarterName(c.name), checkName))
	if c.provider == "" {
		c.provider = i.choose("Where the machines come from", config.StarterProviders()...)
	}
	if c.distribution == "" {
		c.distribution = i.choose("How Kubernetes is installed", config.StarterDistributions()...)
	}
	switch {
	case c.provider != "ssh":
		c.controlPlaneCount, _ = strconv.Atoi(i.choose("Control planes", "1", "3", "5"))
		question := fmt.Sprintf("Workers, up to %d? With 0, the control planes run the pods.", maxStarterWorkers)
		c.workerCount, _ = strconv.Atoi(i.ask(question, "0", checkWorkerCount))
	case len(c.controlPlanes) == 0:
		i.askForHosts(c)
	}
	return i.err
}

func (i *interviewer) askForHosts(c *initChoices) {
	c.controlPlanes = splitHosts(i.ask("The control planes' hosts: one, three or five, each as [USER@]ADDRESS[:PORT]?", "", checkHosts))
	if len(c.workers) == 0 {
		c.workers = splitHosts(i.askOptional("The workers' hosts? With none, the control planes run the pods.", checkHosts))
	}
	if c.bastion == "" {
		c.bastion = i.askOptional("A bastion through which they are reached, unless ssh_config names it?", func(answer string) error {
			_, err := config.ParseLogin(answer)
			return err
		})
	}
	if c.key == "" {
		c.key = i.askOptional("The path of the private key, unless ssh finds it by itself?", func(answer string) error {
			_, err := keyPath(answer)
			return err
		})
	}
}

// ask returns the first answer that passes the check. An empty one stands for the fallback.
func (i *interviewer) ask(question, fallback string, check func(string) error) string {
	if fallback != "" {
		question += " [" + fallback + "]"
	}
	for wrong := 1; i.err == nil; wrong++ {
		var answer string
		if answer, i.err = i.read(question); i.err != nil {
			break
		}
		answer = cmp.Or(answer, fallback)
		problem := check(answer)
		if problem == nil {
			return answer
		}
		i.say("%v.", problem)
		if wrong == maxWrongAnswers {
			i.err = fail.Invalid.Errorf("there was no valid answer, so nothing was written").Then("run init again, or see `slipway init --help` for its flags")
		}
	}
	return fallback
}

func (i *interviewer) askOptional(question string, check func(string) error) string {
	answer := i.ask(question, "none", func(answer string) error {
		if strings.EqualFold(answer, "none") {
			return nil
		}
		return check(answer)
	})
	if strings.EqualFold(answer, "none") {
		return ""
	}
	return answer
}

func (i *interviewer) choose(question string, choices ...string) string {
	return strings.ToLower(i.ask(question+": "+strings.Join(choices, ", ")+"?", choices[0], func(answer string) error {
		return possibleIf(slices.Contains(choices, strings.ToLower(answer)), answer)
	}))
}

func checkName(answer string) error {
	return possibleIf(config.StarterName(answer) == strings.ToLower(answer), answer)
}

func checkWorkerCount(answer string) error {
	n, err := strconv.Atoi(answer)
	return possibleIf(err == nil && n >= 0 && n <= maxStarterWorkers, answer)
}

func checkHosts(answer string) error {
	hosts, err := parseLogins(splitHosts(answer))
	if err == nil && len(hosts) == 0 {
		return errors.New("a host is needed")
	}
	return err
}

func possibleIf(valid bool, answer string) error {
	if valid {
		return nil
	}
	return fmt.Errorf("%q is not one of the possible answers", answer)
}

func splitHosts(answer string) []string { return strings.Fields(strings.ReplaceAll(answer, ",", " ")) }
