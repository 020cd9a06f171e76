package read

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/batch"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/schema"
)

// Selection nominates rows, by one of its fields. The zero value nominates none.
type Selection struct {
	// Keys is a query with columns c0, c1 and so on, in the key's types. Keys may repeat.
	Keys string
	// Params are the binary parameters of Keys.
	Params [][]byte
	// Where is a predicate on the source's row, alias s.
	Where string
}

// Empty reports whether nothing is nominated.
func (s Selection) Empty() bool { return s.Keys == "" && s.Where == "" }

// Rows reads the nominated rows and hands them to sink in batches. A nominated key with no row is gone.
func (tx *Tx) Rows(ctx context.Context, m *schema.Mapping, selection Selection, report progress.Reporter, sink batch.Sink) error {
	if selection.Empty() {
		return nil
	}
	task := report(m.Target.Name.String()+" sync", 0)
	defer task.Done()
	return batch.Overlap(ctx, m, sink, func(ctx context.Context, sink batch.Sink) error {
		b, keys := batch.New(m), NewKeyCheck(m)
		err := tx.Each(ctx, rowsSQL(m, selection), selection.Params, func(values [][]byte) error {
			found, row := values[0][0] == 1, values[2:]
			if b.Len() == 0 {
				task.Expect(pg.Int64(values[1]))
			}
			task.Add(1)
			if err := keys.Next(row); err != nil {
				return err
			}
			if found {
				b.Rows.Add(row...)
			} else {
				b.Gone.Add(row[:len(m.Key)]...)
			}
			if b.Full() {
				return b.Drain(ctx, sink)
			}
			return nil
		})
		if err != nil {
			return tx.Reading(err)
		}
		return b.Drain(ctx, sink)
	})
}

// rowsSQL selects whether the row exists, the number of rows if that is known, then its fields.
func rowsSQL(m *schema.Mapping, selection Selection) string {
	values := schema.Each(m.Fields, schema.Field.Read)
	if selection.Keys == "" {
		order := ""
		if len(m.Key) > 0 && !m.KeyProven() {
			order = " order by " + ordinals(3, len(m.Key))
		}
		return fmt.Sprintf("select /* replication */ true, 0::int8, %s from %s s where %s%s", strings.Join(values, ", "), m.Source.From(), selection.Where, order)
	}
	var distinct, match []string
	for i, field := range m.KeyFields() {
		key := fmt.Sprintf("k.c%d", i)
		values[i] = field.Sent(key)
		match = append(match, m.Source.Identical(field.Source, "s."+field.SourceName(), key))
		distinct = slices.Insert(distinct, i, key)
		if !field.Source.Exact() {
			distinct = append(distinct, fmt.Sprintf(`concat(%s) collate "C"`, key))
		}
	}
	// ON has the one sort drop the repeats too. Hashing them out first pays only where comparing is dear.
	if m.Key.All(func(c schema.Column) bool { return c.Short() }) {
		distinct[0] = "on (" + ordinals(1, len(m.Key)) + ") " + distinct[0]
	}
	// Sorted keys walk both ends' indexes in order.
	keys := fmt.Sprintf("select distinct %s from (%s) k order by %s", strings.Join(distinct, ", "), selection.Keys, ordinals(1, len(m.Key)))
	// The planner cannot know how many keys there are, so OFFSET 0 holds it to one index lookup for each.
	const found = `select true as "replication found", *`
	join := fmt.Sprintf("lateral ("+found+" from %s s where %s offset 0) s on true", m.Source.From(), strings.Join(match, " and "))
	if !m.Source.UniqueOn(m.Key) {
		join = fmt.Sprintf("("+found+" from %s s) s on %s order by %s", m.Source.From(), strings.Join(match, " and "), ordinals(3, len(m.Key)))
	}
	return fmt.Sprintf(`with /* replication */ k as (%s) select s."replication found" is not null, (select count(*) from k), %s from k left join %s`, keys, strings.Join(values, ", "), join)
}

func ordinals(first, count int) string {
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = fmt.Sprint(first + i)
	}
	return strings.Join(numbers, ", ")
}

// ByKeys selects keys that are in the mapping's wire types.
func ByKeys(m *schema.Mapping, keys *pg.Arrays) Selection {
	if keys.Len() == 0 {
		return Selection{}
	}
	return Selection{Keys: givenKeys(m.Key, schema.Wires(m.KeyFields())), Params: keys.Params()}
}

// givenKeys is a query for the keys in its parameters. A cast to varchar(n) or numeric(p, s) would cut a value down to another row's key.
func givenKeys(key schema.Key, wires []pg.Wire) string {
	typed := key.Join(", ", func(i int, c schema.Column) string { return fmt.Sprintf("c%d::%s as c%[1]d", i, c.Bare) })
	return fmt.Sprintf("select %s from (%s) given", typed, pg.Unnest(wires))
}
