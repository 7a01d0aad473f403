package fakehetzner

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// envelope is the outer object of a body, whose keys vary with the resource.
type envelope map[string]any

type reply struct {
	status int
	body   envelope
	// violation is set for a request that no correct client sends.
	violation string
}

func refusal(status int, code, format string, args ...any) reply {
	return reply{status: status, body: envelope{"error": problem{code, fmt.Sprintf(format, args...)}}}
}

func violation(status int, code, format string, args ...any) reply {
	answer := refusal(status, code, format, args...)
	answer.violation = fmt.Sprintf(format, args...)
	return answer
}

func invalid(format string, args ...any) reply {
	return violation(http.StatusUnprocessableEntity, "invalid_input", format, args...)
}

func notFound(what string) reply {
	return refusal(http.StatusNotFound, "not_found", "%s not found", what)
}

func found(body envelope) reply   { return reply{status: http.StatusOK, body: body} }
func created(body envelope) reply { return reply{status: http.StatusCreated, body: body} }

func (a reply) write(w http.ResponseWriter) (body []byte) {
	if a.body != nil {
		body, _ = json.Marshal(a.body)
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(body)
	return body
}
