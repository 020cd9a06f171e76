package twoway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/write"
)

// MaxEditBytes bounds the edits that travel together, and so the memory that judging them takes. The rest go next time.
const MaxEditBytes = 16 << 20

// Edits is one table's rows that differ from what was agreed. Its columns are the fields, the row's hash, which
// is 0 for a delete, and its bases: pairs of a sequence and the hash that the edit in that sequence was made on.
type Edits struct {
	Mapping *schema.Mapping
	Rows    *pg.Arrays
}

// Collect finds the edits of a site's tables, in a steady transaction. They are to travel under sequence.
// With again set it includes those that have been sent and not acknowledged. more says that some were left.
//
// It scans the tables. A trigger would be quicker, but it would have to tell our writes from the site's.
func Collect(ctx context.Context, conn *pg.Conn, mappings []*schema.Mapping, sequence int64, again bool) (found []Edits, more bool, err error) {
	found = make([]Edits, len(mappings))
	for i, m := range mappings {
		// A TRUNCATE that commits after the snapshot would show it no rows.
		if err := conn.Run(ctx, "select from "+m.Target.From()+" limit 0"); err != nil {
			return nil, false, err
		}
		found[i] = Edits{m, pg.NewArrays(append(ownWires(m.Fields), pg.Int8, pg.Text)...)}
	}
	if err := (&read.Tx{Conn: conn}).CheckFresh(ctx, targets(mappings)...); err != nil {
		return nil, false, err
	}
	budget := MaxEditBytes
	take := func(e Edits, deletes bool) error {
		return conn.Each(ctx, editsSQL(e.Mapping, sequence, again, deletes), nil, func(row [][]byte) error {
			if more = more || budget <= 0 && !again; !more {
				before := e.Rows.Bytes()
				e.Rows.Add(row...)
				budget -= e.Rows.Bytes() - before
			}
			if budget < -3*MaxEditBytes {
				return errors.New("more edits await acknowledgement than one bundle holds. Find the lost files, or import the source's latest bundles first")
			}
			return nil
		})
	}
	// If only some fit, parents must arrive before their children, and go after them.
	order := parentsFirst(targets(mappings))
	for _, i := range order {
		if err := discountTruncate(ctx, conn, mappings[i]); err != nil {
			return nil, false, err
		}
		if err := take(found[i], false); err != nil {
			return nil, false, err
		}
	}
	for _, i := range slices.Backward(order) {
		if err := take(found[i], true); err != nil {
			return nil, false, err
		}
	}
	return found, more, nil
}

func targets(mappings []*schema.Mapping) (relations []*schema.Relation) {
	for _, m := range mappings {
		relations = append(relations, m.Target)
	}
	return relations
}

// parentsFirst orders relations by their foreign keys as far as those allow.
func parentsFirst(relations []*schema.Relation) (order []int) {
	seen := make([]bool, len(relations))
	var visit func(i int)
	visit = func(i int) {
		if seen[i] {
			return
		}
		seen[i] = true
		for j, other := range relations {
			if relations[i].References(other) {
				visit(j)
			}
		}
		order = append(order, i)
	}
	for i := range relations {
		visit(i)
	}
	return order
}

func ownWires(fields []schema.Field) (wires []pg.Wire) {
	for _, f := range fields {
		wires = append(wires, f.OwnWire())
	}
	return wires
}

func editsSQL(m *schema.Mapping, sequence int64, again, deletes bool) string {
	b, values := basisOf(m), make([]string, len(m.Fields))
	for i, f := range m.Fields {
		switch values[i] = f.Stored(); {
		case deletes && i < len(m.Key):
			values[i] = fmt.Sprintf("a.key[%d]::%s", i+1, f.Target.Full)
		case deletes:
			values[i] = "null"
		}
		values[i] += "::" + f.OwnWire().SQL
	}
	agreed := fmt.Sprintf("(select * from replication.agreed where relation = %d::regclass) a", m.Target.OID)
	hash, from := b.Hash, fmt.Sprintf("%s t left join %s on a.key = %s where true", m.Target.From(), agreed, b.Key)
	if deletes {
		hash, from = "0::int8", fmt.Sprintf("%s where not exists (select from %s t where a.key = %s)", agreed, m.Target.From(), b.Key)
	}
	edited := fmt.Sprintf("(%s <> coalesce(a.hash, 0) or a.stale)", hash)
	return fmt.Sprintf(`select /* replication */ %s, %s, array_to_string(a.unacknowledged || case when %s then array[%d, coalesce(a.hash, 0)] end, ' ')
		from %s and (%[3]s or %[6]t and a.unacknowledged <> '{}')`, strings.Join(values, ", "), hash, edited, sequence, from, again)
}

// Settle records that edits have gone to the source. With awaited set they stay ahead of the source's bundles until Acknowledge.
func Settle(ctx context.Context, conn *pg.Conn, e Edits, awaited bool) error {
	if e.Rows.Len() == 0 {
		return nil
	}
	m, fields := e.Mapping, len(e.Mapping.Fields)
	places := append(indexes(len(m.Key)), fields, fields+1)
	wires := append(ownWires(m.KeyFields()), pg.Int8, pg.Text)
	key := schema.KeyText(m.KeyFields(), func(f schema.Field) string {
		return fmt.Sprintf("c%d::%s", slices.IndexFunc(m.Fields, func(k schema.Field) bool { return k.Target.Number == f.Target.Number }), f.Target.Type)
	})
	added := fmt.Sprintf("select %s from s where c%d <> 0 and not exists (select from replication.agreed a where relation = %d::regclass and a.key = %[1]s and hash <> 0)", key, len(m.Key), m.Target.OID)
	_, err := conn.Stream(ctx, fmt.Sprintf(`with s as (%s), added as (%s)
		insert into replication.agreed select %d::regclass, %s, c%d, false, case when %t then string_to_array(c%d, ' ')::int8[] else '{}' end from s
		on conflict (relation, key) do update set hash = excluded.hash, stale = false, unacknowledged = excluded.unacknowledged`,
		pg.Unnest(wires), write.MarkStrangers(m, added), m.Target.OID, key, len(m.Key), awaited, len(m.Key)+1), e.Rows.Pick(places).Params()).Close()
	if err != nil || awaited {
		return err
	}
	return Acknowledge(ctx, conn, m.Target.OID, 0)
}

func indexes(n int) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	return places
}

// Acknowledge lets the source's rows through again where it has judged every edit, up to a sequence.
func Acknowledge(ctx context.Context, conn *pg.Conn, relation uint32, sequence int64) error {
	return conn.Run(ctx, fmt.Sprintf(`update replication.agreed set unacknowledged = '{}' where relation = %d::regclass and unacknowledged[cardinality(unacknowledged) - 1] <= %d;
		delete from replication.agreed where relation = %[1]d::regclass and hash = 0 and not stale and unacknowledged = '{}'`, relation, sequence))
}

// Pending returns the keys of the rows that a site has edited, for a transaction that only reads.
func Pending(ctx context.Context, conn *pg.Conn, m *schema.Mapping) (*pg.Arrays, error) {
	keys := pg.NewArrays(schema.Wires(m.KeyFields())...)
	for _, deletes := range []bool{false, true} {
		err := conn.Each(ctx, editsSQL(m, 0, false, deletes), nil, func(row [][]byte) error {
			keys.Add(row[:len(m.Key)]...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}
