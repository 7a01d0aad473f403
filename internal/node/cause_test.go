package node

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestTheTellingLineOfALog(t *testing.T) {
	const (
		started = "Started a.service - A.\n"
		failed  = "a.service: Main process exited, code=exited, status=1/FAILURE\na.service: Failed with result 'exit-code'.\n" +
			"a.service: Scheduled restart job, restart counter is at 3.\n"
		noise = "E0104 10:00:00.1 7 reflector.go:205] \"Failed to watch\"\n"
	)
	// The line that should be picked starts with >.
	for name, log := range map[string]string{
		"klog, amid errors": started + noise + ">E0104 10:00:00.2 7 run.go:72] \"command failed\" err=\"bad\"\n" + noise + failed,
		"a usage text":      started + ">flag provided but not defined: -x\nUsage:\n  etcd [flags]\n" + failed,
		"a stack trace":     started + ">panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n" + failed,
		"zap":               `{"level":"warn","msg":"a"}` + "\n>" + `{"level":"fatal","msg":"b"}` + "\n" + `{"level":"info","msg":"c"}`,
		"an earlier cause":  "Error: old\n" + failed + started + ">cannot mount /data\n" + failed,
		"the next run":      started + ">Error: bad\n" + failed + started + noise,
		"killed":            started + noise + ">a.service: Main process exited, code=killed, status=9/KILL\na.service: Failed with result 'signal'.\n",
		"no program":        ">a.service: Failed at step EXEC spawning /bin/a: No such file or directory\n" + failed,
		"no word":           started + ">a.service: Failed with result 'exit-code'.\n",
		"no log":            ">",
	} {
		t.Run(name, func(t *testing.T) {
			before, rest, _ := strings.Cut(log, ">")
			want, _, _ := strings.Cut(rest, "\n")
			assert.Equal(t, TellingLine(before+rest), want)
		})
	}
}

func TestTheTellingLineHoldsNoPassword(t *testing.T) {
	line := TellingLine("Error: cannot reach https://me:hunter2@proxy.test\n")
	assert.Check(t, strings.Contains(line, "proxy.test") && !strings.Contains(line, "hunter2"), line)
}
