package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Choose resolves the table's method, and fails if the source cannot serve it. It changes nothing.
// "auto" keeps the method that it chose before for as long as that one works.
func (site Site) Choose(ctx context.Context, s Subject, wasAuto bool) (method spec.Method, reason string, err error) {
	if s.Spec.Method != spec.Auto {
		refusal, err := site.refuse(ctx, s.Spec.Method, s)
		if refusal != nil {
			err = fmt.Errorf("method %q cannot be used: %w", s.Spec.Method, refusal)
		}
		return s.Spec.Method, "", err
	}
	if s.Spec.Mode == spec.Snapshot {
		return spec.FullTable, "a snapshot copies every row", nil
	}
	if wasAuto && s.Method == spec.KeyBatch && len(s.Key) > 0 {
		return s.Method, s.MethodReason, nil
	}
	choose, err := Auto(ctx, site.Conn)
	if err != nil {
		return "", "", err
	}
	method, reason = choose(s.Source, s.Key)
	return method, reason, nil
}

// Auto returns a function that gives the method which "auto" chooses for a table of the database, and why.
func Auto(ctx context.Context, conn *pg.Conn) (func(*schema.Relation, schema.Key) (spec.Method, string), error) {
	noQueue, err := refuseQueue(ctx, conn)
	return func(source *schema.Relation, key schema.Key) (spec.Method, string) {
		if len(key) == 0 {
			return spec.FullTable, "it has no key"
		}
		if refusal := cmp.Or(needOwnedTable(source), noQueue); refusal != nil {
			return spec.KeyBatch, "triggers are ruled out: " + pg.Cause(refusal.Error())
		}
		return spec.Trigger, "it has a key, and the role owns it"
	}, err
}

// Installing words what a method puts on a source table. It is zero for nothing.
type Installing struct{ Kind, Detail string }

// Installs is what a method needs for a table.
func Installs(method spec.Method, t spec.Table) Installing {
	switch {
	case method == spec.Trigger:
		return Installing{"triggers", "triggers that queue changed keys, with their function and the queue in schema replication"}
	case method == spec.CDC:
		return Installing{"a slot", "an entry in the policy's publication. The policy's replication slot holds WAL until it is synced"}
	case t.InstallWatermark:
		return Installing{"a watermark", "column " + t.Cursor + " if it lacks that, with an index and a trigger that maintains it"}
	}
	return Installing{}
}

var errNoKey = errors.New(`it has no primary key and no unique index on NOT NULL columns. Add one, set key_columns, or use method "full_table"`)

// CheckKey fails if the method needs a key and the table has none.
func (s Subject) CheckKey() error {
	if len(s.Key) == 0 && s.Method != spec.FullTable {
		return errNoKey
	}
	return nil
}

func (site Site) refuse(ctx context.Context, method spec.Method, s Subject) (refusal, err error) {
	s.Method = method
	switch {
	case s.CheckKey() != nil:
		return errNoKey, nil
	case method == spec.Trigger:
		refusal, err = refuseTrigger(ctx, site.Conn, s)
	case method == spec.CDC:
		refusal, err = refuseCDC(ctx, site.Conn, site.Policy, s)
	case method.UsesCursor():
		return refuseCursor(ctx, site.Conn, s)
	}
	if refusal != nil {
		refusal = fmt.Errorf("%w. Method %q needs only SELECT", refusal, spec.KeyBatch)
	}
	return refusal, err
}

// Site is the source of one policy, for changing what is installed there.
type Site struct {
	Conn   *pg.Conn
	Policy catalog.Policy
	// Published lists the source tables that the policy's publication must hold.
	// It is called under a lock, so that tables created at the same time are not overlooked.
	Published func(context.Context) ([]pg.Name, error)
}

// Install makes the source have what the table's method needs.
func (site Site) Install(ctx context.Context, s Subject) error {
	var err error
	switch {
	case s.Method == spec.Trigger:
		err = installTrigger(ctx, site.Conn, site.Policy, s)
	case s.Method == spec.CDC:
		err = site.installCDC(ctx, s)
	case s.Spec.InstallWatermark:
		err = installWatermark(ctx, site.Conn, s)
	}
	if err != nil {
		return fmt.Errorf("installing method %q on database %q: %w", s.Method, site.Conn.Database, err)
	}
	return nil
}

// Tidy removes what was installed for a table and its present method does not need.
// With the zero method that is everything.
func (site Site) Tidy(ctx context.Context, t catalog.Table) error {
	var errs []error
	if t.Method != spec.Trigger {
		errs = append(errs, removeTrigger(ctx, site.Conn, t))
	}
	errs = append(errs, site.tidyCDC(ctx), tidyWatermarks(ctx, site.Conn, t))
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("removing what was installed on database %q: %w", site.Conn.Database, err)
	}
	return nil
}

// Fault says what an apply must mend for the table's method to work as intended, or is empty. It only reads.
func Fault(ctx context.Context, conn *pg.Conn, policy catalog.Policy, s Subject) (string, error) {
	s.Position = nil
	var records []record
	var err error
	switch {
	case s.Method == spec.Trigger:
		if refusal, _ := RefusePublished(ctx, conn); refusal != nil {
			return pg.Cause(refusal.Error()), nil
		}
		records, err = readTriggers(ctx, conn, []Subject{s})
	case s.Method == spec.CDC:
		return cdcFault(ctx, conn, policy, s)
	case s.Spec.InstallWatermark:
		records, err = readWatermarks(ctx, conn, []Subject{s})
	}
	if len(records) == 0 {
		return "", err
	}
	return records[0].fault, err
}
