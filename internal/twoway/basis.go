package twoway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/write"
)

// basis is what a table's agreed hashes were made from. Key and Hash are SQL over row t.
type basis struct {
	Key, Hash string
	// KeyNumbers names the key across renames, and Files changes with a TRUNCATE.
	KeyNumbers, Files string
}

func basisOf(m *schema.Mapping) basis {
	b := basis{Key: schema.KeyText(m.KeyFields(), schema.Field.Stored), Hash: write.StoredHash(m)}
	b.KeyNumbers = m.TargetKey().Join(",", func(_ int, c schema.Column) string { return fmt.Sprint(c.Number) })
	var files []string
	for _, leaf := range m.Target.Leaves() {
		files = append(files, fmt.Sprint(leaf.OID, leaf.File))
	}
	b.Files = schema.Sign(files...)
	return b
}

func storedBasis(ctx context.Context, conn *pg.Conn, relation uint32) (b *basis, err error) {
	err = conn.QueryRow(ctx, "select (select basis from replication.claims where relation = $1::oid::regclass)", relation).Scan(&b)
	return b, err
}

func saveBasis(ctx context.Context, conn *pg.Conn, relation uint32, b *basis) error {
	_, err := conn.Exec(ctx, "update replication.claims set basis = $2 where relation = $1::oid::regclass", relation, b)
	return err
}

// Begin takes the target's rows as agreed if none has been before, in the open transaction, and reports whether it did.
// Without two_way it forgets what was agreed.
func Begin(ctx context.Context, conn *pg.Conn, m *schema.Mapping) (began bool, err error) {
	old, err := storedBasis(ctx, conn, m.Target.OID)
	if err != nil || (old != nil) == m.Spec.TwoWay {
		return false, err
	}
	if !m.Spec.TwoWay {
		return false, Forget(ctx, conn, m.Target.OID)
	}
	b := basisOf(m)
	err = conn.Run(ctx, fmt.Sprintf("insert into replication.agreed (relation, key, hash) select %d::regclass, %s, %s from %s t", m.Target.OID, b.Key, b.Hash, m.Target.From()))
	return true, cmp.Or(err, saveBasis(ctx, conn, m.Target.OID, &b))
}

// Forget drops what was agreed about a table's rows.
func Forget(ctx context.Context, conn *pg.Conn, relation uint32) error {
	return conn.Run(ctx, fmt.Sprintf(`delete from replication.agreed where relation = %d::regclass;
		update replication.claims set basis = null where relation = %[1]d::regclass and basis is not null`, relation))
}

// Rebase keeps the rows that nobody has edited agreed across alter, which changes the table's columns or which of them
// are replicated. It runs inside DDL. target may be nil.
func Rebase(ctx context.Context, conn *pg.Conn, target *schema.Relation, alter func() (*schema.Mapping, error)) error {
	var old *basis
	var err error
	if target != nil {
		if old, err = storedBasis(ctx, conn, target.OID); err != nil {
			return err
		}
	}
	if old == nil {
		_, err := alter()
		return err
	}
	if err := conn.LockTable(ctx, target.From(), "share"); err != nil {
		return err
	}
	// A hash is odd, so 2 can stand for one that is to be made again. If someone has dropped a column, none can be told from an edit.
	agreed := fmt.Sprintf("update replication.agreed a set hash = %%s from %s t where a.relation = %d::regclass and a.key = %%s and a.hash = %%s", strings.ReplaceAll(target.From(), "%", "%%"), target.OID)
	if err := conn.Try(ctx, func() error { return conn.Run(ctx, fmt.Sprintf(agreed, "2", old.Key, old.Hash)) }); pg.Rejected(err) {
		err = conn.Run(ctx, fmt.Sprintf("update replication.agreed set hash = 2 where relation = %d::regclass and hash <> 0", target.OID))
		if err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	before := *old
	m, err := alter()
	if err != nil || !m.Spec.TwoWay {
		return err
	}
	now := basisOf(m)
	if now.KeyNumbers != before.KeyNumbers {
		return errors.New("its key has changed, and two_way knows its rows by the old one. Put the key back and sync, then change it with two_way off for one apply")
	}
	if err := conn.Run(ctx, fmt.Sprintf(agreed, now.Hash, now.Key, "2")); err != nil {
		return err
	}
	// Our own rewrite is no TRUNCATE.
	if was := basisOf(&schema.Mapping{Shape: m.Shape, Target: target, Fields: m.Fields}); was.Files != before.Files {
		now.Files = before.Files
	}
	return saveBasis(ctx, conn, target.OID, &now)
}

// discountTruncate keeps a TRUNCATE of the target from reaching the source as deletes: the rows are asked for again.
func discountTruncate(ctx context.Context, conn *pg.Conn, m *schema.Mapping) error {
	old, err := storedBasis(ctx, conn, m.Target.OID)
	now := basisOf(m)
	switch {
	case err != nil:
		return err
	case old == nil || old.Hash != now.Hash || old.Key != now.Key:
		return fmt.Errorf("%s on database %q was altered by someone else, so its edits cannot be told. Undo that, or run terraform apply", m.Target.Name, conn.Database)
	case old.Files == now.Files:
		return nil
	}
	err = conn.Run(ctx, fmt.Sprintf(`update replication.agreed a set hash = 0, stale = true
		where relation = %d::regclass and hash <> 0 and not exists (select from %s t where a.key = %s)`, m.Target.OID, m.Target.From(), now.Key))
	return cmp.Or(err, saveBasis(ctx, conn, m.Target.OID, &now))
}
