package twoway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

// Outcome counts what became of edits.
type Outcome struct {
	// Taken edits were written to the source. Saved ones, or the rows that they overwrote, are in the conflict table.
	Taken int64 `json:"edits_taken"`
	Saved int64 `json:"conflicts"`
}

// Add adds other to the counts.
func (o *Outcome) Add(other Outcome) { o.Taken, o.Saved = o.Taken+other.Taken, o.Saved+other.Saved }

// Take judges and writes a site's edits, inside DDL on the source, which has it give way to the application's locks.
// The source's own triggers and constraints apply.
func Take(ctx context.Context, conn *pg.Conn, policy spec.PolicyID, returns []*Return) (Outcome, error) {
	if err := errors.Join(conn.Run(ctx, pg.Hurry+"; set constraints all immediate"), conn.ForUserSQL(ctx)); err != nil {
		return Outcome{}, err
	}
	h := host{conn: conn, policy: policy}
	var relations []*schema.Relation
	for _, r := range returns {
		relations = append(relations, r.m.Target)
	}
	for _, i := range parentsFirst(relations) {
		if r := returns[i]; len(r.edits) > 0 {
			if err := r.judge(ctx, conn); err != nil {
				return Outcome{}, err
			}
			h.returns = append(h.returns, r)
		}
	}
	// A row may belong only thanks to another table's edit, so the scope is looked at when all are written.
	// Each rejection undoes them all, since others may have leant on it.
	err := errRejected
	for errors.Is(err, errRejected) {
		err = conn.Try(ctx, func() error { return h.attempt(ctx) })
	}
	var outcome Outcome
	for _, r := range h.returns {
		lost := r.where(func(e *edit) bool { return !e.takes && e.reason != "" })
		if r.Resend = r.Resend || len(lost) > 0; err == nil {
			err = r.save(ctx, conn, policy, lost)
		}
		outcome.Taken += int64(len(r.where(func(e *edit) bool { return e.takes })))
		outcome.Saved += int64(len(r.where(func(e *edit) bool { return e.reason != "" })))
	}
	return outcome, err
}

var errRejected = errors.New("an edit was rejected")

type host struct {
	conn   *pg.Conn
	policy spec.PolicyID
	// returns has parents first.
	returns []*Return
}

// step is edits of one table that are all deletes or all not.
type step struct {
	*Return
	edits []*edit
}

func (h host) attempt(ctx context.Context) error {
	var steps []step
	for _, r := range h.returns {
		if err := r.save(ctx, h.conn, h.policy, r.where(func(e *edit) bool { return e.takes && e.reason != "" })); err != nil {
			return err
		}
		steps = slices.Insert(steps, 0, step{r, r.where(func(e *edit) bool { return e.takes && e.hash == 0 })})
		steps = append(steps, step{r, r.where(func(e *edit) bool { return e.takes && e.hash != 0 })})
	}
	if err := h.writeAll(ctx, steps); err != nil {
		return err
	}
	var rejected error
	for _, r := range h.returns {
		taken := r.where(func(e *edit) bool { return e.takes })
		states, err := r.look(ctx, h.conn, taken)
		if err != nil {
			return err
		}
		for i, e := range taken {
			if e.hash != 0 && !states[i].belongs {
				e.takes, e.reason, rejected = false, reasonLeaving, errRejected
			}
		}
		if err := r.noteRewrites(ctx, h.conn, taken, states); err != nil {
			return err
		}
	}
	return rejected
}

// writeAll goes over the edits that fail again for as long as others succeed, since one may have needed another.
func (h host) writeAll(ctx context.Context, steps []step) error {
	reasons := map[*edit]string{}
	for left := -1; left != len(reasons); {
		left = len(reasons)
		clear(reasons)
		for i, s := range steps {
			if err := h.write(ctx, s, reasons); err != nil {
				return err
			}
			steps[i].edits = slices.DeleteFunc(s.edits, func(e *edit) bool { return reasons[e] == "" })
		}
	}
	for e, reason := range reasons {
		e.takes, e.reason = false, reason
	}
	if len(reasons) > 0 {
		return errRejected
	}
	return nil
}

// write halves a step until it finds the edits that the source refuses.
func (h host) write(ctx context.Context, s step, reasons map[*edit]string) error {
	if len(s.edits) == 0 {
		return nil
	}
	b := batch.New(s.writable)
	if s.edits[0].hash == 0 {
		b.Gone = s.arrays(s.edits, s.writable.KeyFields())
	} else {
		b.Rows = s.arrays(s.edits, s.writable.Fields)
	}
	err := h.conn.Try(ctx, func() error {
		writer := write.New(h.conn, s.writable, schema.Stamp{})
		writer.Direct = true
		return writer.Write(ctx, b)
	})
	// Bad data, a constraint, a trigger's objection or a check option.
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch half := len(s.edits) / 2; {
	case !ok || !slices.ContainsFunc([]string{"22", "23", "27", "44", "P0"}, func(class string) bool { return strings.HasPrefix(refusal.Code, class) }):
		return err
	case half == 0:
		reasons[s.edits[0]] = "the source refused it: " + refusal.Message
		return nil
	default:
		return errors.Join(h.write(ctx, step{s.Return, s.edits[:half]}, reasons), h.write(ctx, step{s.Return, s.edits[half:]}, reasons))
	}
}
