package provider

import (
	"context"
	"slices"
	"sync"
	"time"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/spec"
)

// session is what one resource learns of another in a plan or an apply. Terraform comes to a policy before its tables.
type session struct {
	mu sync.Mutex
	// planned is nil for a policy whose attributes are not all known.
	planned map[spec.PolicyID]*spec.Policy
	forced  map[spec.PolicyID]bool
	// read holds the ids of the resources in the state.
	read map[string]bool
	// applying says that a change has been made, so that what is being planned has been previewed before.
	applying bool
	// busy counts the tables that are being applied, and calm is when the last one ended.
	busy int
	calm time.Time
}

func (s *session) with(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *session) reset() {
	s.with(func() {
		s.planned, s.forced, s.read, s.applying = map[spec.PolicyID]*spec.Policy{}, map[spec.PolicyID]bool{}, map[string]bool{}, false
	})
}

func (s *session) refreshed(id string) (read bool) {
	s.with(func() { read = s.read[id] })
	return read
}

// unsure reports whether a policy is being planned with attributes that are not yet known.
func (s *session) unsure(id spec.PolicyID) (unsure bool) {
	s.with(func() {
		policy, planned := s.planned[id]
		unsure = planned && policy == nil
	})
	return unsure
}

// plannedPolicy is a policy as it will be once the plan is applied, or nil if that is not known.
func (p *Provider) plannedPolicy(ctx context.Context, id spec.PolicyID) (policy *spec.Policy) {
	var planned bool
	p.with(func() { policy, planned = p.planned[id] })
	if planned || p.databases == nil {
		return policy
	}
	stored, err := install.Find(ctx, p.databases, id)
	if err != nil {
		return nil
	}
	return &stored.Spec
}

// sameTarget reports whether a table can move between two policies in place.
func (p *Provider) sameTarget(ctx context.Context, from, to spec.PolicyID) bool {
	return from == to || from.Database == to.Database && !slices.ContainsFunc([]spec.PolicyID{from, to}, func(id spec.PolicyID) bool {
		policy := p.plannedPolicy(ctx, id)
		return policy != nil && policy.Directory != ""
	})
}

// force is the policy's force_destroy, or else what a resource remembers of it.
func (s *session) force(id spec.PolicyID, remembered bool) (force bool) {
	s.with(func() {
		var known bool
		if force, known = s.forced[id]; !known {
			force = remembered
		}
	})
	return force
}

// changing marks the start of a change. The caller defers the function that it returns.
func (s *session) changing() (done func()) {
	s.with(func() { s.applying, s.busy = true, s.busy+1 })
	return func() { s.with(func() { s.busy, s.calm = s.busy-1, time.Now() }) }
}

// yield lets a schema wait for the tables that Terraform is applying beside it, any of which may override one of its own.
func (s *session) yield(ctx context.Context) {
	const lull = 500 * time.Millisecond
	s.changing()()
	for quiet := false; !quiet && ctx.Err() == nil; time.Sleep(lull / 10) {
		s.with(func() { quiet = s.busy == 0 && time.Since(s.calm) >= lull })
	}
}
