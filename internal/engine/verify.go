package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/compare"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/twoway"
	"terraform-provider-replication/internal/write"
)

// Verification is the outcome of Verify.
type Verification struct {
	Policy string              `json:"policy"`
	Tables []TableVerification `json:"tables"`
}

// TableVerification is one table's part in it.
type TableVerification struct {
	Table string `json:"table"`
	compare.Findings
	Repaired bool `json:"repaired"`
	// Error says why the table could not be compared or repaired.
	Error string `json:"error,omitempty"`
}

// Err joins the failures of the tables. A difference is not one.
func (v Verification) Err() error {
	var errs []error
	for _, t := range v.Tables {
		if t.Error != "" {
			errs = append(errs, fmt.Errorf("%s: %s", t.Table, t.Error))
		}
	}
	return errors.Join(errs...)
}

// Differs reports whether the table was left with faults.
func (t TableVerification) Differs() bool { return t.Faults() > 0 && !t.Repaired }

// Outcome is the table's result in a word.
func (t TableVerification) Outcome() string {
	switch {
	case t.Error != "":
		return "error"
	case t.Repaired:
		return "repaired"
	case t.Differs():
		return "differs"
	}
	return "equal"
}

// Verify compares the content of a policy's tables, or of the named ones. Only with repair set does it write.
func (e Engine) Verify(ctx context.Context, policy catalog.Policy, names []pg.Name, repair bool) (Verification, error) {
	result := Verification{Policy: policy.Spec.ID().String(), Tables: []TableVerification{}}
	var tables []catalog.Table
	err := e.inCatalog(ctx, policy, func(c catalog.Catalog) (err error) {
		if tables, err = c.Tables(ctx, policy); err == nil {
			tables, err = pick(tables, names)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	var faulty []pg.Name
	// A snapshot for each table holds back the source's vacuum for less time than one for all.
	for _, t := range tables {
		table := TableVerification{Table: t.Spec.Target.String(), Findings: compare.Findings{Rows: []compare.Finding{}}}
		err := read.Retry(ctx, read.Patience, func() error {
			return install.With(ctx, e.Databases, policy, func(ends *install.Ends) error { return e.verify(ctx, ends, t.Spec.Target, &table.Findings) })
		})
		if failure, ok := errors.AsType[*tableError](err); ok && ctx.Err() == nil {
			table.Error = failure.Error()
		} else if err != nil {
			return result, err
		}
		if table.Faults() > 0 {
			faulty = append(faulty, t.Spec.Target)
		}
		result.Tables = append(result.Tables, table)
	}
	if !repair || len(faulty) == 0 {
		return result, nil
	}
	report, err := e.Sync(ctx, policy, Request{Tables: faulty, Full: true, repair: true})
	for _, done := range report.Tables {
		table := &result.Tables[slices.IndexFunc(result.Tables, func(t TableVerification) bool { return t.Table == done.Table })]
		table.Repaired, table.Error = done.State == StateReady, done.Error
		if done.State == StatePaused {
			table.Error = "it is paused, so it was not repaired. Set paused = false"
		}
	}
	return result, err
}

func (e Engine) verify(ctx context.Context, ends *install.Ends, target pg.Name, found *compare.Findings) error {
	// Runs wait only until the target's rows, its position and the pending changes are all fixed.
	if err := ends.LockPolicy(ctx); err != nil {
		return err
	}
	if err := ends.Target.Run(ctx, "begin isolation level repeatable read read only"); err != nil {
		return err
	}
	t, err := ends.Catalog.Table(ctx, ends.Policy, target)
	if err != nil {
		return err
	}
	if t == nil || !t.Ready {
		return &tableError{err: errors.New("its first load is unfinished. Wait for the worker, or run terraform apply")}
	}
	p, err := e.begin(ctx, ends, []catalog.Table{*t}, []catalog.Table{*t}, capture.Looking)
	if err != nil {
		return err
	}
	if err := p.bound[0].Err; err != nil {
		return &tableError{t.ID, err}
	}
	if err := p.nominate(ctx, p.bound, true); err != nil {
		return err
	}
	if err := ends.UnlockPolicy(ctx); err != nil {
		return err
	}
	it := &p.items[0]
	comparison := p.comparison(it)
	if it.Shape.Scope.Lingers != "" {
		comparison.Except = write.Departed(it.Mapping)
	}
	flight := compare.Flight{Recent: capture.Recent(it.Subject), SavedBy: it.SavedBy, Recorded: it.Recorded, Pending: it.Selection}
	if it.Mapping.Spec.TwoWay {
		if flight.Edited, err = twoway.Pending(ctx, ends.Target, it.Mapping); err != nil {
			return &tableError{t.ID, err}
		}
	}
	findings, err := comparison.Verify(ctx, flight)
	if err != nil {
		return &tableError{t.ID, err}
	}
	*found = findings
	return p.recheck(ctx, it.Mapping.Source)
}
