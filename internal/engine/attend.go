package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

// Observer is told of each run that a worker makes.
type Observer func(catalog.Cause, Report, error)

func (e Engine) observed(ctx context.Context, policy catalog.Policy, request Request, observe Observer) (Report, error) {
	report, err := e.Sync(ctx, policy, request)
	observe(request.Cause, report, err)
	return report, err
}

// Attend does what is due for a policy: its requests, then its schedule or else a retry of its failed tables.
// A run's failure goes to observe. The error is for a catalog that cannot be used.
func (e Engine) Attend(ctx context.Context, policy catalog.Policy, observe Observer) error {
	var requests []catalog.Request
	var tables []catalog.Table
	var now time.Time
	err := e.inCatalog(ctx, policy, func(c catalog.Catalog) (err error) {
		if err := c.Refresh(ctx, &policy); err != nil {
			return err
		}
		if requests, err = c.Requests(ctx, policy); err != nil {
			return err
		}
		if tables, err = c.Tables(ctx, policy); err != nil {
			return err
		}
		now, err = c.Now(ctx)
		return err
	})
	if err != nil || policy.Spec.Paused {
		return err
	}
	for _, group := range groupRequests(requests) {
		if err := e.serve(ctx, policy, group, observe); err != nil {
			return err
		}
	}
	if due := policy.NextSyncAt; due != nil && !due.After(now) {
		_, _ = e.observed(ctx, policy, Request{Cause: catalog.BySchedule}, observe)
		// The time moves only now, so that another worker makes up for a run that was killed.
		return e.inCatalog(ctx, policy, func(c catalog.Catalog) error { return c.Reschedule(ctx, policy, policy.Spec.NextSync(*due, now)) })
	}
	retry, due := Request{Cause: catalog.ByRetry}, false
	for _, t := range active(policy, tables) {
		if t.LastError != "" {
			retry.Tables, due = append(retry.Tables, t.Spec.Target), due || !t.Resting
		}
	}
	if due && policy.Spec.Schedule != spec.Manual && policy.Spec.Schedule != spec.Continuous {
		_, _ = e.observed(ctx, policy, retry, observe)
	}
	return nil
}

// groupRequests gathers the requests that one merge can serve, keeping the order of each group's first.
func groupRequests(requests []catalog.Request) [][]catalog.Request {
	type kind struct {
		table pg.Name
		rows  bool
	}
	var groups [][]catalog.Request
	places := map[kind]int{}
	for _, request := range requests {
		k := kind{request.Table, request.Key != nil || request.Where != nil}
		if _, ok := places[k]; !ok {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], request)
	}
	return groups
}

func merged(group []catalog.Request) Request {
	request := Request{Cause: catalog.ByRequest, Tables: []pg.Name{group[0].Table}}
	for _, r := range group {
		if request.Full = request.Full || r.Full; r.Key != nil {
			request.Keys = append(request.Keys, *r.Key)
		} else if r.Where != nil && !slices.Contains(request.Where, *r.Where) {
			request.Where = append(request.Where, *r.Where)
		}
	}
	return request
}

// serve makes one run for a group of requests. If one of them is at fault it halves the group until it finds which.
func (e Engine) serve(ctx context.Context, policy catalog.Policy, group []catalog.Request, observe Observer) error {
	started, request := time.Now(), merged(group)
	report, failure := e.Sync(ctx, policy, request)
	_, bad := errors.AsType[*read.RequestError](failure)
	_, refused := errors.AsType[*write.Error](failure)
	atFault := bad || refused && pg.Rejected(failure) || request.Validate() != nil
	if atFault && len(group) > 1 {
		half := len(group) / 2
		return errors.Join(e.serve(ctx, policy, group[:half], observe), e.serve(ctx, policy, group[half:], observe))
	}
	observe(request.Cause, report, failure)
	return e.inCatalog(ctx, policy, func(c catalog.Catalog) error {
		if failure != nil && request.partial() {
			if err := addFailedRun(ctx, c, policy, request.Cause, started, failure); err != nil {
				return err
			}
		}
		if atFault || failure == nil && report.Err() == nil && len(report.Waiting()) == 0 {
			return c.RemoveRequests(ctx, group)
		}
		return c.PostponeRequests(ctx, group)
	})
}
