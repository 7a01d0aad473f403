package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/redact"
)

const supportLogLines = 2000

// Report is one redacted file of a support archive.
type Report struct {
	Path, Text string
}

// Logs gathers what someone needs to diagnose the cluster, and hands over one report at a time.
// What cannot be read is reported as its error, since a broken cluster is the usual reason to ask.
func (c *Cluster) Logs(ctx context.Context, add func(Report) error) error {
	s, err := c.look(ctx)
	if err != nil {
		return err
	}
	var adding sync.Mutex
	report := func(path, text string, problem error) error {
		if problem != nil {
			text += fmt.Sprintf("\nslipway could not read this: %v\n", problem)
		}
		adding.Lock()
		defer adding.Unlock()
		return add(Report{path, redact.Text(c.Secrets().Hide(text))})
	}
	status, problem := s.status(ctx)
	encoded, err := json.MarshalIndent(status, "", "  ")
	if err == nil {
		err = report("status.json", string(encoded), problem)
	}
	if err != nil {
		return err
	}
	err = each(s.members, func(m *member) error {
		if m.seen == nil {
			return report(m.Name+"/unreachable.txt", "the machine is "+string(m.status), m.trouble)
		}
		for _, argv := range [][]string{{"uname", "-a"}, {"df", "-h"}, {"free", "-m"}, {"ip", "address"}, {"ip", "route"}, {"systemctl", "--failed"}} {
			out, problem := host.Output(ctx, c.conn(m.Name), host.Command(argv...))
			if err := report(m.Name+"/host/"+argv[0]+"-"+strings.TrimLeft(argv[1], "-")+".txt", out, problem); err != nil {
				return err
			}
		}
		for _, service := range slices.DeleteFunc(slices.Clone(m.services), func(s node.Service) bool { return !s.Runs() }) {
			for _, part := range append(service.Pods(), &service) {
				out, problem := node.Log(ctx, c.conn(m.Name), part, supportLogLines)
				if err := report(m.Name+"/"+part.Name+".log", redact.Log(out), problem); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return errors.Join(err, context.Cause(ctx))
}
