// Command slipway creates a Kubernetes cluster from one file and operates it.
package main

import (
	"os"

	"slipway/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
