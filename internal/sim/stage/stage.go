// Package stage holds a simulator's state and its log of calls under one lock.
package stage

import "sync"

// Stage is embedded in a simulator. The zero value holds a zero State, and is
// safe for concurrent use.
type Stage[State, Call any] struct {
	mu    sync.Mutex
	state State
	calls []Call
}

// Update changes the state.
func (s *Stage[State, Call]) Update(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// Receive logs a call, and has serve answer it from the state.
func (s *Stage[State, Call]) Receive(call Call, serve func(*State)) {
	s.Update(func(state *State) {
		s.calls = append(s.calls, call)
		serve(state)
	})
}

// Calls returns the calls received since it was last called.
func (s *Stage[State, Call]) Calls() (calls []Call) {
	s.Update(func(*State) { calls, s.calls = s.calls, nil })
	return calls
}
