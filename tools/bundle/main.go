// Command bundle writes a slipway bundle from the folders of programs that scripts/bundle builds.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"

	"slipway/internal/artifact"
)

func main() {
	out := flag.String("out", "", "the bundle's folder")
	images := flag.String("images", "", "a folder that keeps packed images between runs")
	flag.Parse()
	if *out == "" || *images == "" || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: bundle -out DIR -images DIR FOLDER...")
		os.Exit(2)
	}
	if err := write(context.Background(), *out, parts{folders: flag.Args(), images: *images}); err != nil {
		fmt.Fprintln(os.Stderr, "bundle:", err)
		os.Exit(1)
	}
}

func write(ctx context.Context, out string, from parts) error {
	versions, err := from.Resolve(ctx, artifact.Versions{})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "bundle: packing %+v\n", versions)
	if err := artifact.WriteBundle(ctx, out, from, versions, []string{runtime.GOARCH}, nil, artifact.ComponentImages()...); err != nil {
		return err
	}
	node := versions.Ref(artifact.NodeImage, runtime.GOARCH)
	path, err := from.pack(ctx, node)
	if err != nil {
		return err
	}
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	return artifact.AddToBundle(out, node, archive)
}
