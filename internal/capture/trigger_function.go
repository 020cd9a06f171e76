package capture

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

//go:embed trigger.sql.tmpl
var triggerSource string

var triggerTemplate = template.Must(template.New("trigger").Parse(triggerSource))

// An array cannot pass 1 GB. Past these limits a trigger records only that unknown rows changed.
const (
	maxShortKeys = 1_000_000
	maxLongKeys  = 100_000
	maxKeyBytes  = 2048
)

// recorder is the function and triggers that queue the keys of one table, for every policy that reads it.
type recorder struct {
	ID       int64
	Relation uint32
	// PerRow is for tables whose statement triggers might not fire, or might fail the writer.
	PerRow bool

	source *schema.Relation
	key    schema.Key
}

func newRecorder(s Subject) recorder {
	numbers := s.Key.Join(",", func(_ int, c schema.Column) string { return fmt.Sprint(c.Number) })
	return recorder{ID: objectID("capture", s.Source.OID, numbers), Relation: s.Source.OID, source: s.Source, key: s.Key}
}

// objectID numbers one of our objects on a table. A name made from the table's could be too long.
func objectID(kind string, relation uint32, columns string) int64 {
	return pg.LockKey(fmt.Sprint(kind, "/", relation, "/", columns))&(1<<62-1) | 1
}

func (r recorder) name() string { return fmt.Sprint("capture_", r.ID) }

func (r recorder) function() function {
	var body strings.Builder
	if err := triggerTemplate.Execute(&body, r); err != nil {
		panic(err) // the template and its data are ours
	}
	f := function{name: r.name(), body: body.String(), definer: true, on: r.source}
	if !r.key.All(func(c schema.Column) bool { return c.SpelledAlike() }) {
		f.settings = []string{"DateStyle=iso", "IntervalStyle=postgres", "extra_float_digits=3", "lc_monetary=C"}
	}
	// TRUNCATE needs no trigger: it changes the table's stamp.
	if r.PerRow {
		f.triggers = []trigger{{"row", "after insert or update or delete", "for each row"}}
		return f
	}
	f.triggers = []trigger{
		{"delete", "after delete", "referencing old table as old_rows"},
		{"insert", "after insert", "referencing new table as new_rows"},
		{"update", "after update", "referencing old table as old_rows new table as new_rows"},
	}
	return f
}

// KeyIntact is a condition that the key's columns still have their names.
func (r recorder) KeyIntact() string {
	return r.key.Join(" and ", func(_ int, c schema.Column) string { return stillNamed(r.source, c) })
}

// stillNamed asks the catalog cache, which unlike a query takes no snapshot and no predicate lock.
func stillNamed(relation *schema.Relation, c schema.Column) string {
	return fmt.Sprintf("(pg_identify_object_as_address(1259, %d, %d)).object_names[3] = %s", relation.OID, c.Number, pg.Literal(c.Name))
}

// Guarded says that a key could be NULL or too long to queue.
func (r recorder) Guarded() bool { return !r.key.NotNull() || !r.short() }

func (r recorder) short() bool { return r.key.All(func(c schema.Column) bool { return c.Short() }) }

// Limit is the most rows of one statement whose keys are queued.
func (r recorder) Limit() int {
	if r.short() {
		return maxShortKeys / len(r.key)
	}
	return maxLongKeys / len(r.key)
}

// Key spells a row's key as text. concat calls only the type's output function,
// where a cast could be the table owner's code, run with our privileges.
func (r recorder) Key(row string) string {
	values := r.key.Join(", ", func(_ int, c schema.Column) string {
		column := row + "." + pg.Ident(c.Name)
		if !r.Guarded() {
			return "concat(" + column + ")"
		}
		return fmt.Sprintf("case when num_nulls(%s) = 0 and octet_length(concat(%[1]s)) <= %d then concat(%[1]s) end", column, maxKeyBytes)
	})
	if len(r.key) > 1 {
		return "array[" + values + "]"
	}
	return values
}

// Keys spells the keys of a transition table, and one more than Limit if it has too many.
func (r recorder) Keys(table string) string {
	return fmt.Sprintf("array(select %s from %s r limit %d)", r.Key("r"), table, r.Limit()+1)
}

// unseen is a predicate for the queue's entries of this recorder that a snapshot does not see.
func (r recorder) unseen(snapshot pg.Snapshot) string {
	return fmt.Sprintf("capture = %d and xid >= '%d' and not pg_visible_in_snapshot(xid, '%s')", r.ID, snapshot.Xmin, snapshot)
}

func (r recorder) keysSince(snapshot pg.Snapshot) string {
	columns := r.key.Join(", ", func(i int, c schema.Column) string {
		values := "keys"
		if len(r.key) > 1 {
			values = fmt.Sprintf("keys[:][%d:%[1]d]", i+1)
		}
		return fmt.Sprintf("unnest(%s)::%s as c%d", values, c.Full, i)
	})
	return fmt.Sprintf("select %s from replication.queue where %s", columns, r.unseen(snapshot))
}
