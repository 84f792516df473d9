package workers

import (
	"context"
	"fmt"
)

type stepKey struct{}

// WithSteps marks a Reconcile as one that a person asked for and is waiting on.
// step receives each call of [Step], possibly from several goroutines.
func WithSteps(ctx context.Context, step func(string)) context.Context {
	return context.WithValue(ctx, stepKey{}, step)
}

// Requested reports whether a person asked for this Reconcile. A worker should
// then look at the outside world afresh rather than at what it has cached.
func Requested(ctx context.Context) bool {
	return ctx.Value(stepKey{}) != nil
}

// Step tells the person who asked for this Reconcile, if any, what it has just
// done.
func Step(ctx context.Context, format string, args ...any) {
	if step, ok := ctx.Value(stepKey{}).(func(string)); ok {
		step(fmt.Sprintf(format, args...))
	}
}
