package node

import (
	"context"
	_ "embed"

	"slipway/internal/host"
)

//go:embed login.sh
var loginScript string

// AllowLogin lets the new public key log in wherever the old one can.
func AllowLogin(ctx context.Context, conn host.Conn, oldKey, newKey string) error {
	return conn.Run(ctx, host.Script("login", loginScript, "allow", oldKey, newKey))
}

// RevokeLogin takes a public key out of every user's authorized keys.
func RevokeLogin(ctx context.Context, conn host.Conn, key string) error {
	return conn.Run(ctx, host.Script("login", loginScript, "revoke", key, ""))
}
