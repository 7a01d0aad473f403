package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"slipway/internal/fail"
)

// ask returns the user's answer. Without a terminal it refuses, and names the flag that answers in advance.
func (a *app) ask(ctx context.Context, question, flag string) (string, error) {
	if file, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return "", fail.Refused.Errorf("there is no terminal to ask on, so nothing was changed").Then("pass %s", flag)
	}
	_, _ = fmt.Fprint(a.progress, "\n"+question+" ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	answer, err := a.ask(ctx, question+" [y/N]", "--yes")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return fail.Refused.Errorf("not confirmed, so nothing was changed")
	}
	return err
}
