package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

const (
	// A settling run finds what DDL did, refreshes the lag of idle tables and lets the source forget changes.
	settleEvery = 10 * time.Second
	// Changes gather for this long, so that hot rows coalesce and the source is not queried flat out.
	busyPace  = 5 * time.Millisecond
	idlePace  = 100 * time.Millisecond
	retryPace = time.Second
)

// Follow runs a continuous policy until stop is closed. Each run is an ordinary one; between runs it only probes.
func (e Engine) Follow(ctx context.Context, policy catalog.Policy, stop <-chan struct{}, observe Observer) {
	f := &follower{Engine: e, policy: policy, observe: observe}
	defer func() { f.stream.Close() }()
	for {
		pause := min(max(time.Since(f.ranAt)/20, busyPace), idlePace)
		if settle := time.Since(f.settledAt) >= settleEvery; settle || f.changed(ctx) {
			pause = f.run(ctx, settle)
		}
		select {
		case <-time.After(pause):
		case <-stop:
			return
		case <-ctx.Done():
			return
		}
	}
}

type follower struct {
	Engine
	policy  catalog.Policy
	observe Observer

	// probe is nil after a run that did not commit.
	probe  *capture.Probe
	stream *capture.Stream

	ranAt, settledAt, streamTriedAt time.Time
	took                            time.Duration
	// twoWay has it run without a sign from the source, to look for the target's edits.
	failing, scanned, twoWay bool
}

func (f *follower) changed(ctx context.Context) (changed bool) {
	if f.probe == nil || (f.failing || f.twoWay) && time.Since(f.ranAt) >= max(retryPace, f.took) {
		return true
	}
	// The run will meet the same error, and report it.
	err := f.Databases.With(ctx, f.policy.Spec.Source, func(conn *pg.Conn) (err error) {
		changed, err = f.probe.Changed(ctx, conn)
		return err
	})
	return changed || err != nil
}

// run returns how long to wait afterwards.
func (f *follower) run(ctx context.Context, settle bool) time.Duration {
	started := time.Now()
	r := &run{Engine: f.Engine, Request: Request{Cause: catalog.ByContinuous}, quick: !settle, stream: f.stream}
	report, err := r.do(ctx, f.policy)
	if f.ranAt, f.took = time.Now(), time.Since(started); settle {
		f.settledAt = f.ranAt
	}
	if err != nil && !f.failing || len(r.failed) > len(r.resting) || report.Written().Total() > 0 {
		f.observe(catalog.ByContinuous, report, err)
	}
	if f.failing, f.probe = err != nil || report.Err() != nil, nil; r.last == nil {
		return retryPace
	}
	if f.probe = r.last.session.Probe(r.last.outcome()); f.probe.Decodes && !f.stream.Alive() && time.Since(f.streamTriedAt) >= settleEvery {
		f.openStream(ctx, r.last.tx.Incarnation)
	}
	f.twoWay = slices.ContainsFunc(r.last.items, func(it item) bool { return it.Mapping.Spec.TwoWay })
	// Tables that are scanned, and restrictions that are evaluated, in every run get at most half of the time.
	scanned := slices.ContainsFunc(r.last.items, func(it item) bool { return it.Compare != capture.None })
	again := scanned && f.scanned
	switch f.scanned = scanned; {
	case again:
		return max(retryPace, time.Since(started))
	case len(r.last.members) > 0 || f.twoWay:
		return max(busyPace, time.Since(started))
	case f.probe == nil:
	case f.probe.Blind || f.probe.Decodes && !f.stream.Alive():
		return idlePace
	}
	return busyPace
}

// openStream takes a connection for good, so it does that only if enough are left for a run.
func (f *follower) openStream(ctx context.Context, incarnation string) {
	f.streamTriedAt = time.Now()
	source := f.policy.Spec.Source
	lease, err := f.Databases.TryLease(source)
	if err != nil {
		return
	}
	room, err := f.Databases.TryLease(source, source, f.policy.Spec.Target)
	if err != nil {
		lease.Release()
		return
	}
	room.Release()
	if f.stream, err = capture.OpenStream(ctx, f.Databases, f.policy, incarnation, lease.Release); err != nil {
		slog.WarnContext(ctx, "changes arrive more slowly without a walsender and a spare slot", "policy", f.policy.Spec.ID().String(), "error", err)
		return
	}
	f.probe = nil // the next run gives one that knows the stream
}
