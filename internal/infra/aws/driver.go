// Package aws makes a cluster's machines on EC2.
package aws

import "slipway/internal/infra/cloud"

// New contacts nothing.
func New(cloud.Account) cloud.Driver {
	panic("coming in the next commit")
}
