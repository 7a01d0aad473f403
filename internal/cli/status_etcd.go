package cli

import (
	"cmp"
	"strings"

	"slipway/internal/model"
	"slipway/internal/report"
)

// printEtcd prints a row for each member that has answered.
func (a *app) printEtcd(nodes []report.NodeStatus) {
	var rows [][]string
	for _, n := range nodes {
		member := n.Etcd
		if member == nil {
			continue
		}
		quota, snapshot := "none", "none"
		if member.QuotaBytes > 0 {
			quota = model.Mebibytes(member.QuotaBytes)
		}
		if n.Snapshot != nil {
			snapshot = n.Snapshot.Age() + " ago"
		}
		alarms := cmp.Or(strings.Join(member.Alarms, ","), "none")
		rows = append(rows, []string{n.Name, model.Mebibytes(member.Bytes), model.Mebibytes(member.FreeBytes), quota, alarms, snapshot})
	}
	if rows != nil {
		a.out.Table([]string{"ETCD", "SIZE", "FREE", "QUOTA", "ALARMS", "SNAPSHOT"}, rows)
		a.print("")
	}
}
