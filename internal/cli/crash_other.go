//go:build !unix

package cli

func forbidCoreDump() {}
