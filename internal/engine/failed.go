package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
)

// waits reports whether the slot must keep the changes of a table that took no part. Any other table
// can make up for them by a scan, but a change log would have a gap.
func (r *run) waits(policy catalog.Policy, t catalog.Table) bool {
	if t.Spec.Logs() {
		return t.Ready || t.Background || t.LastError == ""
	}
	return stateOf(policy, t) == StateReady && r.failed[t.ID] == nil
}

// rest keeps a scheduled run off the tables that have failed, until one of them is due.
// They are tried together, since foreign keys may tie them.
func (r *run) rest(tables []catalog.Table) {
	r.resting = map[int64]bool{}
	if !r.scheduled() || slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.LastError != "" && !t.Resting }) {
		return
	}
	for _, t := range tables {
		if t.LastError != "" {
			r.resting[t.ID], r.failed[t.ID] = true, errors.New(t.LastError)
		}
	}
}

// leaveOutFailed drops the tables that cannot run, and those tied to them by the target's foreign keys.
// Tables that failed last time go first, so that failing again wastes little work.
func (r *run) leaveOutFailed(bound []install.Bound) []install.Bound {
	var out []install.Bound
	rest := slices.DeleteFunc(slices.Clone(bound), func(b install.Bound) bool {
		if b.Err == nil {
			b.Err = b.Mapping.CheckKey()
		}
		if err := cmp.Or(r.failed[b.ID], b.Err); err != nil {
			r.failed[b.ID], out = err, append(out, b)
		}
		return r.failed[b.ID] != nil
	})
	for i := 0; i < len(out); i++ {
		failed := out[i]
		rest = slices.DeleteFunc(rest, func(b install.Bound) bool {
			tied := failed.Target != nil && (b.Target.References(failed.Target) || failed.Target.References(b.Target))
			if tied {
				r.failed[b.ID] = fmt.Errorf("it waits for %s, to which a foreign key ties it on the target. Mend that table", failed.Spec.Target)
				out = append(out, b)
			}
			return tied
		})
	}
	slices.SortStableFunc(rest, func(a, b install.Bound) int { return min(len(b.LastError), 1) - min(len(a.LastError), 1) })
	return rest
}
