package wait

import (
	"context"
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func answer(ctx context.Context, how string) (string, error) {
	switch how {
	case "silent":
		<-ctx.Done()
		return "", ctx.Err()
	case "down", "gone":
		return "", errors.New(how)
	}
	return how, nil
}

func TestFirstGoesPastTheSilentAndTheFailed(t *testing.T) {
	got, err := First(t.Context(), []string{"silent", "down", "up"}, time.Millisecond, answer)
	assert.NilError(t, err)
	assert.Equal(t, got, "up")

	got, err = First(t.Context(), []string{"down", "second", "third"}, time.Hour, answer)
	assert.NilError(t, err)
	assert.Equal(t, got, "second")

	_, err = First(t.Context(), []string{"down", "gone"}, time.Hour, answer)
	assert.Error(t, err, "down\ngone")
}
