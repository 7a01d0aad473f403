// Package hetzner is the driver for Hetzner Cloud.
package hetzner

import "slipway/internal/infra/cloud"

// New contacts nothing.
func New(cloud.Account) cloud.Driver {
	panic("coming in the next commit")
}
