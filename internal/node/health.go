package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/host"
	"slipway/internal/redact"
	"slipway/internal/wait"
)

const (
	healthLimit       = 4 * time.Minute
	probeTimeout      = 5 * time.Second
	journalTimeout    = 15 * time.Second
	journalLines      = 15
	journalLineLength = 400
)

// errExited marks the failure of a service that was seen to exit, however the wait for it ended.
var errExited = errors.New("keeps exiting")

// Probe asks the service once whether it is healthy.
func (in Installer) Probe(ctx context.Context, s *Service) error {
	for _, address := range s.Probes() {
		if err := in.probe(ctx, address); err != nil {
			return err
		}
	}
	if s.Check == nil {
		return nil
	}
	check := host.Command(s.Check...)
	check.Name = "check " + s.Name
	return in.Conn.Run(ctx, check)
}

// neverSynced matches the answer of a kube-proxy that has yet to write any rules. Its status is 200 until then too.
var neverSynced = regexp.MustCompile(`"lastUpdated": ?"0001-`)

func (in Installer) probe(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, probeTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := in.Probes.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if neverSynced.Match(body) {
		return fmt.Errorf("%s answers that no rules have been written yet", address)
	}
	if response.StatusCode == http.StatusOK {
		return nil
	}
	var failing []string
	for line := range strings.Lines(string(body)) {
		if !strings.HasPrefix(line, "[+]") {
			failing = append(failing, strings.TrimSpace(line))
		}
	}
	return fmt.Errorf("%s answers %d: %s", address, response.StatusCode, strings.Join(failing, "; "))
}

// AwaitHealth waits for the service's probe, and gives up early on a unit that keeps exiting.
func (in Installer) AwaitHealth(ctx context.Context, s *Service) error {
	return in.awaitHealth(ctx, s, false)
}

// awaitHealth is quicker to give up on a service that served a moment ago, since that has no peer to wait for.
func (in Installer) awaitHealth(ctx context.Context, s *Service, served bool) error {
	// One that exits this often is misconfigured; waiting out healthLimit would not help.
	exitLimit := 3
	crashCheckInterval := 3 * time.Second
	if served {
		exitLimit = 2
		crashCheckInterval = time.Second
	}
	watched := []*exitCount{{of: s, lowest: math.MaxInt}}
	// At a first start, its pods may well exit while they wait for each other.
	for _, pod := range s.Pods() {
		if served {
			watched = append(watched, &exitCount{of: pod, lowest: math.MaxInt})
		}
	}
	nextCheck := time.Now().Add(crashCheckInterval)
	limit := wait.Stretched(ctx, cmp.Or(s.StartTimeout, healthLimit))
	err := wait.Until(ctx, s.Name+" to be healthy", limit, func(ctx context.Context) error {
		unhealthy := in.Probe(ctx, s)
		if unhealthy == nil && s.MustBeActive && (served || !s.ActiveLate) {
			unhealthy = in.Conn.Run(ctx, script("active", `state=$(systemctl is-active -- "$1") || die "$1 is $state"`, s.Unit))
		}
		if errors.Is(unhealthy, host.ErrNoForwarding) {
			return wait.Permanent(unhealthy)
		}
		if unhealthy == nil || s.Unit+s.Pod == "" || time.Now().Before(nextCheck) {
			return unhealthy
		}
		nextCheck = time.Now().Add(crashCheckInterval)
		for _, w := range watched {
			count, err := in.restarts(ctx, w.of)
			if err != nil {
				return errors.Join(unhealthy, err)
			}
			w.note(count)
			if w.exits >= exitLimit {
				return wait.Permanent(w.err())
			}
		}
		return unhealthy
	})
	worst := slices.MaxFunc(watched, func(a, b *exitCount) int { return cmp.Compare(a.exits, b.exits) })
	if err != nil && worst.exits > 0 && worst.exits < exitLimit {
		err = errors.Join(err, worst.err())
	}
	return in.withJournal(ctx, worst.of, err)
}

// exitCount follows a unit's or a pod's restarts.
type exitCount struct {
	of            *Service
	lowest, exits int
}

func (e *exitCount) note(restarts int) {
	if restarts >= 0 {
		// A pod's first count may still be that of the one which it replaces.
		e.lowest = min(e.lowest, restarts)
		e.exits = restarts - e.lowest
	}
}

func (e *exitCount) err() error { return fmt.Errorf("%s %w", cmp.Or(e.of.Unit, e.of.Name), errExited) }

// restarts returns the service's restart count, which is negative for a pod that has no log yet.
// A pod's count may go on from that of the pod which it replaces.
func (in Installer) restarts(ctx context.Context, s *Service) (int, error) {
	cmd := host.Command("systemctl", "show", "--property=NRestarts", "--value", "--", s.Unit)
	if s.Unit == "" {
		cmd = host.Script("pod-restarts", listLogsScript+
			`log=$(echo "$logs" | head -n 1) && log=${log##*/} && log=${log%.log} && echo "${log:--1}"`, s.Name)
	}
	out, err := host.Output(ctx, in.Conn, cmd)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// withJournal adds the end of the unit's log to a failure.
func (in Installer) withJournal(ctx context.Context, s *Service, cause error) error {
	if cause == nil || !s.Runs() {
		return cause
	}
	return withLog(ctx, cmp.Or(s.Unit, s.Name), cause, func(ctx context.Context) (string, error) {
		return Log(ctx, in.Conn, s, journalLines)
	})
}

func withLog(ctx context.Context, name string, cause error, read func(context.Context) (string, error)) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return cause
	}
	// The journal matters most when --timeout has just run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	out, err := read(ctx)
	if err != nil || strings.TrimSpace(out) == "" {
		return cause
	}
	var journal strings.Builder
	for line := range strings.Lines(redact.Log(out)) {
		journal.WriteString("\n  | " + shorten(strings.TrimSpace(line)))
	}
	return fmt.Errorf("%w\nthe journal of %s ends:%s", cause, name, journal.String())
}

// shorten keeps the two ends of a long line, which names its subject first and its cause last.
// It cuts between words, since half of a secret would no longer be recognised and hidden.
func shorten(line string) string {
	text := []rune(line)
	if len(text) <= journalLineLength {
		return line
	}
	inWord := func(r rune) bool { return !strings.ContainsRune(` ",`, r) }
	head := strings.TrimRightFunc(string(text[:journalLineLength/2]), inWord)
	tail := strings.TrimLeftFunc(string(text[len(text)-journalLineLength/2:]), inWord)
	return strings.TrimSpace(head) + " ... " + strings.TrimSpace(tail)
}

// Log returns the last lines that the service's unit or pod wrote.
func Log(ctx context.Context, conn host.Conn, s *Service, lines int) (string, error) {
	if s.Unit == "" {
		return host.Output(ctx, conn, host.Script("pod-log", listLogsScript+podLogScript, s.Name, strconv.Itoa(lines)))
	}
	return host.Output(ctx, conn, host.Command("journalctl", "--unit", s.Unit, "--lines", strconv.Itoa(lines), "--output",
		"cat", "--no-pager"))
}

// Started returns when the service's unit last started, by the machine's clock.
func Started(ctx context.Context, conn host.Conn, s *Service) (time.Time, error) {
	const text = `at=$(TZ=UTC systemctl show --property=ExecMainStartTimestamp --value -- "$1")
[ -n "$at" ] || die "$1 has not started"
date -d "$at" '+started %s'`
	out, err := host.Output(ctx, conn, script("started", text, s.Unit))
	if err != nil {
		return time.Time{}, err
	}
	_, out, _ = strings.Cut(out, "started ")
	seconds, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
	return time.Unix(seconds, 0), err
}
