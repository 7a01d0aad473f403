package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"slipway/internal/host"
	"slipway/internal/wait"
)

const (
	healthLimit  = 4 * time.Minute
	probeTimeout = 5 * time.Second
	// A unit that has exited this often is misconfigured; waiting out healthLimit would not help.
	crashLimit         = 3
	crashCheckInterval = 3 * time.Second
	journalLines       = 15
	journalLineLength  = 400
)

// Probe asks the service once whether it is healthy.
func (in Installer) Probe(ctx context.Context, s *Service) error {
	if s.Probe == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Probe, nil)
	if err != nil {
		return err
	}
	response, err := in.Probes.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if response.StatusCode == http.StatusOK {
		return nil
	}
	var failing []string
	for line := range strings.Lines(string(body)) {
		if !strings.HasPrefix(line, "[+]") {
			failing = append(failing, strings.TrimSpace(line))
		}
	}
	return fmt.Errorf("%s answers %d: %s", s.Probe, response.StatusCode, strings.Join(failing, "; "))
}

// AwaitHealth waits for the service's probe, and gives up early on a unit that keeps exiting.
func (in Installer) AwaitHealth(ctx context.Context, s *Service) error {
	nextCheck, firstCount := time.Now().Add(crashCheckInterval), -1
	err := wait.Until(ctx, s.Name+" to be healthy", healthLimit, func(ctx context.Context) error {
		unhealthy := in.Probe(ctx, s)
		if errors.Is(unhealthy, host.ErrNoForwarding) {
			return wait.Permanent(unhealthy)
		}
		if unhealthy == nil || time.Now().Before(nextCheck) {
			return unhealthy
		}
		nextCheck = time.Now().Add(crashCheckInterval)
		count, err := in.restarts(ctx, s)
		if err != nil {
			return errors.Join(unhealthy, err)
		}
		if firstCount < 0 {
			firstCount = count
		}
		if count-firstCount >= crashLimit {
			return wait.Permanent(fmt.Errorf("%s keeps exiting", cmp.Or(s.Unit, s.Name)))
		}
		return unhealthy
	})
	return in.withJournal(ctx, s, err)
}

func (in Installer) restarts(ctx context.Context, s *Service) (int, error) {
	cmd := host.Command("systemctl", "show", "--property=NRestarts", "--value", "--", s.Unit)
	if s.Unit == "" {
		cmd = host.Script("pod-restarts", newestLogScript+`log=${log##*/} && log=${log%.log} && echo "${log:-0}"`, s.Name)
	}
	out, err := host.Output(ctx, in.Conn, cmd)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// withJournal adds the end of the unit's log to a failure.
func (in Installer) withJournal(ctx context.Context, s *Service, cause error) error {
	if cause == nil || !s.Runs() || errors.Is(ctx.Err(), context.Canceled) {
		return cause
	}
	// The journal matters most when --timeout has just run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	out, err := Log(ctx, in.Conn, s, journalLines)
	if err != nil || strings.TrimSpace(out) == "" {
		return cause
	}
	var journal strings.Builder
	for line := range strings.Lines(out) {
		fmt.Fprintf(&journal, "\n  | %.*s", journalLineLength, strings.TrimSpace(line))
	}
	return fmt.Errorf("%w\nthe journal of %s ends:%s", cause, cmp.Or(s.Unit, s.Name), journal.String())
}

// Log returns the last lines that the service's unit or pod wrote.
func Log(ctx context.Context, conn host.Conn, s *Service, lines int) (string, error) {
	if s.Unit == "" {
		return host.Output(ctx, conn, host.Script("pod-log", newestLogScript+podLogScript, s.Name, strconv.Itoa(lines)))
	}
	return host.Output(ctx, conn, host.Command("journalctl", "--unit", s.Unit, "--lines", strconv.Itoa(lines), "--output", "cat", "--no-pager"))
}
