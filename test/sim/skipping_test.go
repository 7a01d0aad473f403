package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/pki"
)

// workWithoutNode runs a few commands while a node is off, and then brings it back with one apply.
func (s *scenario) workWithoutNode() {
	pool := s.wanted.Pool(pick(s, s.shrinkablePools()...))
	m := s.Machine(pick(s, pool.Nodes()...))
	m.Stop()
	s.waitForNotice()

	isWorker := slices.Equal(pool.Roles, []config.Role{config.Worker})
	for range pick(s, 1, 2, 3) {
		before := s.wanted.clone()
		command := s.drawWork().Skipping()
		s.SetFile(s.wanted.String())
		result := s.runToEnd(command)
		switch {
		case result.Err == nil:
		case fail.KindOf(result.Err) == fail.Failed, isWorker && !strings.Contains(result.Err.Error(), etcdTooOld):
			s.fatalf("%s failed: %v", command, result.Err)
		default:
			s.wanted = before
			s.SetFile(s.wanted.String())
		}
		if m.on {
			s.fatalf("%s has started %s", command, m.name())
		}
	}

	m.Start()
	s.Wait(pick(s, time.Minute, 10*time.Minute))
	s.apply()
	if s.SavedState().Nodes[m.name()].IsBehind() {
		s.fatalf("%s is still behind", m.name())
	}
}

// drawWork returns a command that takes --skip-unreachable, and makes any edit that goes with it.
func (s *scenario) drawWork() Command {
	switch s.random.IntN(6) {
	case 0:
		s.wanted.SetFlag(s.anyComponent(), "log-level", strconv.Itoa(s.random.Int()))
	case 1:
		if s.wanted.Version < "1.37" {
			nextMinor(s.wanted)
		}
	case 2:
		return Renew()
	case 3:
		return Reboot()
	default:
		if s.wanted.Distribution == RKE2 {
			return pick(s, Rotate(pki.Encryption), RotateLoginKey())
		}
		return pick(s, Rotate(pki.Encryption), RotateLoginKey(), Rotate(pki.CAs), Rotate(pki.ServiceAccount))
	}
	return Apply()
}
