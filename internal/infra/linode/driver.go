// Package linode makes machines on Akamai Cloud.
package linode

import "slipway/internal/infra/cloud"

// New contacts nothing.
func New(cloud.Account) cloud.Driver { panic("coming in the next commit") }
