package cli

import (
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"slipway/internal/backup"
	"slipway/internal/report"
)

func (a *app) printLastBackup(status *report.Status) {
	if status.NoBackup {
		a.print("No backup is known. slipway backup takes one.")
	}
	last := status.LastBackup
	if last == nil {
		return
	}
	where := describeLocation(last.Location)
	if last.Computer != "" {
		where += " on " + last.Computer
	}
	a.print("The last backup is %s old, and went to %s", duration.HumanDuration(time.Duration(last.AgeSeconds)*time.Second), where)
	if last.Survivor != "" {
		a.print("It %s.", backup.DescribeSurvivor(last.Survivor))
	}
}
