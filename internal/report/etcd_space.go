package report

import (
	"errors"
	"fmt"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/etcd"
)

const freeSpace = "compact and defragment it as docs/runbooks/etcd.md says, or raise quota-backend-bytes in kubernetes.extraArgs.etcd and apply"

// checkSpace returns an error for a member that is full. member is nil if it did not answer.
func checkSpace(member *etcd.Status) error {
	if member != nil && member.Full {
		return errors.New("etcd has reached its quota, and refuses writes; " + freeSpace)
	}
	return nil
}

// warnOfQuota names each member whose database has grown to four fifths of its quota.
func (s *Status) warnOfQuota(cfg *config.Cluster) {
	quota, err := strconv.ParseInt(cfg.Kubernetes.ExtraArgs.Etcd["quota-backend-bytes"], 10, 64)
	if err != nil || quota == 0 {
		quota = 2 << 30
	}
	for _, n := range s.Nodes {
		// A negative quota is none.
		if n.Etcd != nil && quota > 0 && n.Etcd.Bytes >= quota/5*4 {
			s.warn(fmt.Sprintf("%s: etcd takes %d MiB of its quota of %d MiB; %s", n.Name, n.Etcd.Bytes>>20, quota>>20, freeSpace))
		}
	}
}
