package host

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
	"slipway/internal/wait"
)

func TestAReadThatHangsEndsAndTheHostStaysUsable(t *testing.T) {
	conn := startServer(t).client(t)

	_, err := Output(WithReadLimit(t.Context(), 100*time.Millisecond), conn, Script("stuck", "echo begun; exec sleep 60"))

	assert.ErrorIs(t, err, ErrHung)
	assert.ErrorContains(t, err, "stuck: sshd answers, but a command hangs: it printed nothing for 100ms")
	assert.Check(t, fail.HasNext(err))
	assert.NilError(t, conn.Run(t.Context(), Command("true")))
}

func TestAnAnswerThatKeepsComingMayOutlastTheReadLimit(t *testing.T) {
	t.Parallel()
	ctx := WithReadLimit(t.Context(), 2*time.Second)

	out, err := Output(ctx, startServer(t).client(t), Script("slow", "for i in $(seq 25); do printf .; sleep 0.1; done"))

	assert.NilError(t, err)
	assert.Equal(t, len(out), 25)
}

func TestTheFirstReadLimitStaysAndIsStretched(t *testing.T) {
	ctx := WithReadLimit(wait.WithStretch(t.Context(), 4), 25*time.Millisecond)

	err := startServer(t).client(t).Run(WithReadLimit(ctx, time.Hour), Command("sleep", "60"))

	assert.ErrorContains(t, err, "it printed nothing for 100ms")
}
