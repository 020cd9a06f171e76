package twoway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/write"
)

// Return is one table's edits on their way into the source.
type Return struct {
	Table catalog.Table
	// Resend says, once they are judged, that the site has rows which are not the source's.
	Resend bool

	shape *schema.Shape
	// m has the source as its target. writable leaves out the generated columns.
	m, writable *schema.Mapping
	// places has the place of each field in an edit's values.
	places []int
	width  int
	edits  []*edit
}

type edit struct {
	values [][]byte
	// hash is that of the site's row and base that of the row it was made on. Either is 0 for no row.
	hash, base int64
	// asks says that it is no edit, and only asks for the source's version.
	asks bool

	// takes says that it is to be written. reason is why it, or the row that it overwrites, is to be saved.
	takes  bool
	reason string
}

const (
	reasonConflict = "conflict"
	reasonOutside  = "the row is outside the site's scope"
	reasonLeaving  = "the edit would take the row out of the site's scope"
)

// NewReturn is for edits whose values travel as an outline carries them.
func NewReturn(t catalog.Table, shape *schema.Shape, o schema.Outline) (*Return, error) {
	m, err := shape.Back(o)
	if err != nil {
		return nil, err
	}
	r := &Return{Table: t, shape: shape, m: m, width: len(m.Fields)}
	for i, f := range m.Fields {
		if f.Target.Name != "" {
			r.places = append(r.places, i)
		}
	}
	m.Fields = slices.DeleteFunc(m.Fields, func(f schema.Field) bool { return f.Target.Name == "" })
	r.writable = &schema.Mapping{Shape: m.Shape, Target: m.Target, Fields: slices.DeleteFunc(slices.Clone(m.Fields), func(f schema.Field) bool { return f.Target.Generated })}
	return r, nil
}

// Add takes rows of Edits, and passes over what came in a sequence up to received.
func (r *Return) Add(rows *pg.Arrays, received int64) error {
	for _, row := range rows.All() {
		var bases []int64
		for text := range strings.FieldsSeq(string(row[r.width+1])) {
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return errMalformed
			}
			bases = append(bases, n)
		}
		if len(bases)%2 != 0 || len(row[r.width]) != 8 {
			return errMalformed
		}
		for len(bases) > 0 && bases[0] <= received {
			bases = bases[2:]
		}
		if len(bases) == 0 {
			continue
		}
		e := &edit{hash: pg.Int64(row[r.width]), base: bases[1]}
		for _, place := range r.places {
			e.values = append(e.values, bytes.Clone(row[place]))
		}
		e.asks, r.edits = e.hash == e.base, append(r.edits, e)
	}
	return nil
}

var errMalformed = errors.New("an edit is malformed")

// arrays has the edits' values of some of the fields.
func (r *Return) arrays(edits []*edit, fields []schema.Field) *pg.Arrays {
	rows, row := pg.NewArrays(schema.Wires(fields)...), make([][]byte, len(fields))
	places := make([]int, len(fields))
	for i, f := range fields {
		places[i] = slices.IndexFunc(r.m.Fields, func(other schema.Field) bool { return other.Target.Number == f.Target.Number })
	}
	for _, e := range edits {
		for i, place := range places {
			row[i] = e.values[place]
		}
		rows.Add(row...)
	}
	return rows
}

func (r *Return) sameKey(alias string) string {
	return strings.Join(schema.Each(r.m.KeyFields(), func(f schema.Field) string { return r.m.Target.Equal(f.Target, alias+"."+f.TargetName(), f.Given()) }), " and ")
}

// state is what the source has for an edit's key.
type state struct {
	// hash is 0 for no row. former is the site's hash of the version that a trigger here made into this one.
	hash, former int64
	belongs      bool
}

// look locks the edits' rows and describes them.
func (r *Return) look(ctx context.Context, conn *pg.Conn, edits []*edit) ([]state, error) {
	key, states := r.m.KeyFields(), make([]state, len(edits))
	query := fmt.Sprintf(`select /* replication */ s.%s, coalesce(t.hash, 0), exists (select from %s b where %s offset 0),
			coalesce((select target_hash from replication.rewrites where consumer = %s and key = %s and source_hash = t.hash), t.hash, 0)
		from %s left join lateral (select %s as hash from %s t where %s for no key update) t on true`,
		write.Number, r.shape.Source.From(), r.sameKey("b"), pg.Literal(r.Table.Consumer()), schema.KeyText(key, schema.Field.Given),
		write.Numbered(key), write.StoredHash(r.m), r.m.Target.From(), r.sameKey("t"))
	err := conn.Each(ctx, query, r.arrays(edits, key).Params(), func(row [][]byte) error {
		states[pg.Int64(row[0])] = state{hash: pg.Int64(row[1]), belongs: row[2][0] == 1, former: pg.Int64(row[3])}
		return nil
	})
	return states, err
}

// judge decides each edit by the source's rows as they are before any is written.
func (r *Return) judge(ctx context.Context, conn *pg.Conn) error {
	states, err := r.look(ctx, conn, r.edits)
	for i, s := range states {
		e, outside := r.edits[i], s.hash != 0 && !s.belongs
		switch e.takes, e.reason = false, ""; {
		case e.asks || e.hash == s.hash || e.hash == s.former:
			r.Resend = r.Resend || e.hash != s.hash || outside
		case outside && e.base != 0:
			e.reason = reasonOutside
		case outside:
			e.reason = reasonConflict
		case e.base == s.hash || e.base == s.former:
			e.takes = true
		default:
			e.takes, e.reason = r.Table.Spec.Conflict == spec.TargetWins, reasonConflict
		}
	}
	return err
}

func (r *Return) where(test func(*edit) bool) []*edit {
	return slices.DeleteFunc(slices.Clone(r.edits), func(e *edit) bool { return !test(e) })
}

// save puts edits in the conflict table, with the source's rows as they now are.
func (r *Return) save(ctx context.Context, conn *pg.Conn, policy spec.PolicyID, edits []*edit) error {
	if len(edits) == 0 {
		return nil
	}
	// Values go as they came, since one that the source's type refuses is just what must be saved.
	wires, columns := schema.Wires(r.m.Fields), len(r.m.Fields)
	notes := pg.NewArrays(pg.Text, pg.Text, pg.Int8, pg.Int8)
	for _, e := range edits {
		winner := map[bool]string{false: "source", true: "target"}[e.takes]
		notes.Add([]byte(e.reason), []byte(winner), pg.Int8Value(e.hash), pg.Int8Value(e.base))
	}
	named, typed := make([]string, columns), make([]string, len(r.m.Key))
	for i, f := range r.m.Fields {
		if named[i] = fmt.Sprintf("c%d as %s", i, f.TargetName()); i < len(typed) {
			typed[i] = fmt.Sprintf("c%d::%s as %s", i, f.Target.Type, f.TargetName())
		}
	}
	_, err := conn.Stream(ctx, fmt.Sprintf(`insert into replication.conflicts (policy, source_table, key, reason, winner, source_row, target_row, consumer, digest)
		select %s, %s, k.key, c%d, c%d, t.row, case when c%d <> 0 then (select to_jsonb(r.*) from (select %s) r) end, %s,
			md5(concat_ws('/', %[7]s, k.key, c%[5]d, c%[8]d, t.row))
		from (%[9]s) wire, lateral (select %[10]s) s cross join lateral (select %[11]s) k (key) left join lateral (select to_jsonb(t.*) from %[12]s t where %[13]s) t (row) on true
		on conflict do nothing`,
		pg.Literal(policy.String()), pg.Literal(r.m.Target.Name.String()), columns, columns+1, columns+2, strings.Join(named, ", "), pg.Literal(r.Table.Consumer()), columns+3,
		pg.Unnest(append(wires, pg.Text, pg.Text, pg.Int8, pg.Int8)), strings.Join(typed, ", "), schema.KeyText(r.m.KeyFields(), schema.Field.Given), r.m.Target.From(), r.sameKey("t")),
		append(r.arrays(edits, r.m.Fields).Params(), notes.Params()...)).Close()
	return err
}

// noteRewrites follows the writing of edits, whose rows are now as states has them.
func (r *Return) noteRewrites(ctx context.Context, conn *pg.Conn, edits []*edit, states []state) error {
	key, hashes := r.m.KeyFields(), pg.NewArrays(pg.Int8, pg.Int8)
	for i, e := range edits {
		hashes.Add(pg.Int8Value(e.hash), pg.Int8Value(states[i].hash))
		r.Resend = r.Resend || e.hash != states[i].hash
	}
	_, err := conn.Stream(ctx, fmt.Sprintf(`with s as (
			select %s as key, target_hash, source_hash from %s
			join unnest($%d::int8[], $%d::int8[]) with ordinality h (target_hash, source_hash, n) on h.n = s.%s + 1),
		same as (delete from replication.rewrites r using s where r.consumer = %s and r.key = s.key and s.target_hash = s.source_hash)
		insert into replication.rewrites select %[6]s, * from s where target_hash <> source_hash
		on conflict (consumer, key) do update set target_hash = excluded.target_hash, source_hash = excluded.source_hash`,
		schema.KeyText(key, schema.Field.Given), write.Numbered(key), len(key)+1, len(key)+2, write.Number, pg.Literal(r.Table.Consumer())),
		append(r.arrays(edits, key).Params(), hashes.Params()...)).Close()
	return err
}

// Shadow has a shadow say what the site is now known to have, so that only what differs from that goes to it.
func (r *Return) Shadow(ctx context.Context, conn *pg.Conn, shadow *schema.Mapping) error {
	key := r.m.KeyFields()
	values := make([]string, len(key))
	for i, f := range key {
		values[i] = f.Given() + "::" + shadow.Fields[i].Target.Type
	}
	hashes := pg.NewArrays(pg.Int8)
	for _, e := range r.edits {
		hashes.Add(pg.Int8Value(e.hash))
	}
	added := fmt.Sprintf("select %s from s where hash <> 0 and not exists (select from %s t where (%s) = (%s))", schema.KeyText(shadow.KeyFields(), schema.Field.Given),
		shadow.Target.Name.SQL(), shadow.TargetKey().SQL(), strings.Join(schema.Each(shadow.KeyFields(), schema.Field.Given), ", "))
	_, err := conn.Stream(ctx, fmt.Sprintf(`with s (%s, hash) as (select %s, h.hash from %s join unnest($%d::int8[]) with ordinality h (hash, n) on h.n = s.%s + 1),
		gone as (delete from %s where (%[1]s) in (select %[1]s from s where hash = 0)),
		added as (%[7]s)
		insert into %[6]s select * from s where hash <> 0 on conflict (%[1]s) do update set hash = excluded.hash`,
		shadow.TargetKey().SQL(), strings.Join(values, ", "), write.Numbered(key), len(key)+1, write.Number, shadow.Target.Name.SQL(), write.MarkStrangers(shadow, added)),
		append(r.arrays(r.edits, key).Params(), hashes.Params()...)).Close()
	return err
}
