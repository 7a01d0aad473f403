//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// rejection is an error that waiting will not cure.
type rejection struct{ error }

func reject(format string, args ...any) error { return rejection{fmt.Errorf(format, args...)} }

func rejected(err error) bool { return errors.As(err, new(rejection)) }

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// until waits without a deadline, as RKE2 does, and logs what it waits for now and then.
func until(ctx context.Context, what string, ready func(context.Context) error) error {
	for logged := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, 20*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil || rejected(err) {
			return err
		}
		if time.Since(logged) > 10*time.Second {
			log.Printf("Waiting for %s: %v", what, err)
			logged = time.Now()
		}
		if !pause(ctx, 500*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// repeat runs a controller in the background, and logs an error when it differs from the last.
func repeat(ctx context.Context, what string, pass func(context.Context) error) {
	go func() {
		for last := ""; ; {
			if err := pass(ctx); err == nil {
				last = ""
			} else if err.Error() != last && ctx.Err() == nil {
				last = err.Error()
				log.Printf("%s: %s", what, last)
			}
			if !pause(ctx, 2*time.Second) {
				return
			}
		}
	}()
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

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

func command(ctx context.Context, stdin string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, bytes.TrimSpace(out))
	}
	return nil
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
