package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"slipway/test/suite"
)

// pass records that a job passed. The record is a file with one of these on each line.
type pass struct {
	Job string
	// Source is the digest of the files that the job depends on.
	Source string
	// UpTo is the last tier that would run no more of the job than this run did.
	UpTo suite.Tier
	Took time.Duration
}

// readPasses ignores a line that it cannot read, such as one cut short by a crash. That job only runs again.
func readPasses(path string) ([]pass, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var passes []pass
	for line := range bytes.Lines(content) {
		var p pass
		if json.Unmarshal(line, &p) == nil {
			passes = append(passes, p)
		}
	}
	return passes, nil
}

func appendPass(path string, p pass) error {
	line, err := json.Marshal(p)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	// The newline comes first, so that it also ends a line that was cut short.
	_, err = file.WriteString("\n" + string(line))
	return errors.Join(err, file.Close())
}
