//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// read gives nothing for a missing file.
func read(path string) []byte {
	content, _ := os.ReadFile(path)
	return content
}

// write leaves alone a file that is already right, because reconciling compares times.
func write(path string, content []byte) error {
	if exists(path) && bytes.Equal(read(path), content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// remember returns what a file holds, after filling it if it was empty.
func remember(path, fresh string) (string, error) {
	if kept := strings.TrimSpace(string(read(path))); kept != "" {
		return kept, nil
	}
	return fresh, write(path, []byte(fresh+"\n"))
}

// watched holds the size and time at which each file was last handled.
type watched map[string]string

func (w watched) eachChanged(pattern string, handle func(path string) error) (err error) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		info, gone := os.Stat(path)
		if gone != nil {
			continue
		}
		if stamp := fmt.Sprint(info.Size(), info.ModTime()); w[path] != stamp {
			if failure := handle(path); failure != nil {
				err = errors.Join(err, failure)
			} else {
				w[path] = stamp
			}
		}
	}
	return err
}
