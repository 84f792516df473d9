package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/retry"
)

// StatusError is a reply that is not a success.
type StatusError struct {
	Code int
	// Message is empty unless the reply is a Kubernetes Status.
	Message string

	body       []byte
	retryAfter time.Duration
}

func readStatusError(response *http.Response) *StatusError {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the code alone will do
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // a proxy's page has no message
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &StatusError{Code: response.StatusCode, Message: status.Message, body: body, retryAfter: time.Duration(seconds) * time.Second}
}

func (e *StatusError) Error() string {
	return cmp.Or(e.Message, fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code)))
}

// Code returns the HTTP status behind err, or 0 if the server gave none.
func Code(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

// Throttled reports whether err is a 429: the server is there, but busy.
func Throttled(err error) bool { return Code(err) == http.StatusTooManyRequests }

// RetryAfter returns how long a throttled request should wait: what the server
// asked for, between a second and a minute. For any other error it is zero.
func RetryAfter(err error) time.Duration {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || !Throttled(err) {
		return 0
	}
	return min(max(status.retryAfter, time.Second), time.Minute)
}

// throttleLimit is how long a request is repeated in silence.
const throttleLimit = 20 * time.Second

// WhileThrottled repeats a request for as long as the server answers 429, as
// often as Retry-After allows, for up to 20 s.
func WhileThrottled[T any](ctx context.Context, request func() (T, error)) (T, error) {
	began := time.Now()
	for {
		result, err := request()
		if !Throttled(err) || time.Since(began)+RetryAfter(err) > throttleLimit {
			return result, err
		}
		if !retry.Sleep(ctx, RetryAfter(err)) {
			return result, err
		}
	}
}
