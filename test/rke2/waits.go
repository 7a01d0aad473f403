//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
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
