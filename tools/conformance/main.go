// Command conformance gathers the images of upstream's conformance suite in an OCI layout, for scripts/conformance.
package main

import (
	"context"
	"fmt"
	"os"
)

const usage = `usage:
  conformance pull LAYOUT IMAGE...               add upstream's images, and print those that cannot be pulled
  conformance pack LAYOUT IMAGE CONFIG LAYER...  add a stand-in, from a configuration in JSON and tar archives`

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) >= 3 && args[0] == "pull":
		var missing []string
		missing, err = pull(context.Background(), os.Stderr, args[1], args[2:])
		for _, image := range missing {
			fmt.Println(image)
		}
	case len(args) >= 5 && args[0] == "pack":
		err = pack(args[1], args[2], args[3], args[4:])
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}
