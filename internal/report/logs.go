package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/ops"
	"slipway/internal/redact"
	"slipway/internal/wait"
)

const logLines = 2000

// hostCommands show the state of a machine.
var hostCommands = [][]string{{"uname", "-a"}, {"df", "-h"}, {"free", "-m"}, {"ip", "address"}, {"ip", "route"}, {"systemctl", "--failed"}}

// LogFile is one redacted file of a support archive.
type LogFile struct {
	Path, Text string
}

// archive passes on files from many machines, one at a time.
type archive struct {
	secrets *redact.Secrets
	adding  sync.Mutex
	add     func(LogFile) error
}

// write adds a file, with the reason if it could not be read.
func (a *archive) write(path, text string, problem error) error {
	if problem != nil {
		text += fmt.Sprintf("\nslipway could not read this: %v\n", problem)
	}
	a.adding.Lock()
	defer a.adding.Unlock()
	return a.add(LogFile{path, redact.Text(a.secrets.Hide(text))})
}

// Logs gathers what someone needs to diagnose the cluster, and hands over one file at a time.
// What cannot be read is reported as its error, since a broken cluster is the usual reason to ask.
func Logs(ctx context.Context, env *ops.Env, add func(LogFile) error) error {
	snapshot, err := observeRecorded(ctx, env)
	if err != nil {
		return err
	}
	for _, n := range snapshot.Nodes {
		if n.Seen == nil {
			env.Log.Warn("the archive has no logs of " + n.Name + ": " + fail.Headline(whyUnread(n)))
		}
	}
	files := &archive{secrets: env.Spec.Secrecy.Hider, add: add}
	status, problem := statusOf(ctx, env, snapshot)
	encoded, err := json.MarshalIndent(status, "", "  ")
	if err != nil {
		return err
	}
	if err := files.write("status.json", string(encoded), problem); err != nil {
		return err
	}
	err = wait.All(snapshot.Nodes, func(n *model.Node) error { return files.writeNode(ctx, env.Remote.Host(n.Name), n) })
	return errors.Join(err, context.Cause(ctx))
}

func (a *archive) writeNode(ctx context.Context, conn host.Conn, n *model.Node) error {
	if n.Seen == nil {
		return a.write(n.Name+"/unreachable.txt", "the machine is "+string(n.Status), n.Trouble)
	}
	for _, argv := range hostCommands {
		out, problem := host.Output(ctx, conn, host.Command(argv...))
		name := argv[0] + "-" + strings.TrimLeft(argv[1], "-")
		if err := a.write(n.Name+"/host/"+name+".txt", out, problem); err != nil {
			return err
		}
	}
	for _, service := range n.ServicesWhere((*node.Service).Runs) {
		for _, part := range append(service.Pods(), service) {
			out, problem := node.Log(ctx, conn, part, logLines)
			if err := a.write(n.Name+"/"+part.Name+".log", redact.Log(out), problem); err != nil {
				return err
			}
		}
	}
	return nil
}
