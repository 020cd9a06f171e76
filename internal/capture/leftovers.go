package capture

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

// Installation is something that a policy has on a source.
type Installation struct {
	PolicyUID string `json:"policy_uid"`
	// Table is the target table that it serves, and is empty for a slot and publication.
	Table string `json:"table,omitempty"`
	What  string `json:"what"`
}

// Owner is the policy's UID or the table's consumer, by which a catalog knows it.
func (i Installation) Owner() string { return strings.TrimSuffix(i.PolicyUID+"/"+i.Table, "/") }

var slotPattern = regexp.MustCompile(`^replication_([0-9a-f]{32})$`)

// Installations lists what all policies have on a source. It only reads.
func Installations(ctx context.Context, conn *pg.Conn) (found []Installation, err error) {
	add := func(consumer, what string) {
		uid, table, _ := strings.Cut(consumer, "/")
		found = append(found, Installation{PolicyUID: uid, Table: table, What: what})
	}
	var queued bool
	if err := conn.QueryRow(ctx, `select exists (select from pg_class where relname = 'consumers' and relnamespace = to_regnamespace('replication')
		and pg_has_role(relowner, 'usage'))`).Scan(&queued); err != nil {
		return nil, err
	}
	if queued {
		rows, _ := conn.Query(ctx, "select consumer, label from replication.consumers order by label")
		var consumer, label string
		if _, err := pgx.ForEachRow(rows, []any{&consumer, &label}, func() error {
			add(consumer, "triggers for "+label)
			return nil
		}); err != nil && pg.Code(err) != pgerrcode.UndefinedTable { // the queue goes with its last consumer
			return nil, err
		}
	}
	notes, err := watermarkNotes(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		for _, consumer := range notes[name].Consumers {
			add(consumer, "watermark on "+notes[name].Table.String())
		}
	}
	rows, _ := conn.Query(ctx, `select pubname::text from pg_publication union select slot_name::text from pg_replication_slots where database = current_database() order by 1`)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		if match := slotPattern.FindStringSubmatch(name); match != nil {
			add(uuid.MustParse(match[1]).String(), "slot and publication")
		}
	}
	return found, err
}

// Remove takes an installation that no definition needs off its source.
func (i Installation) Remove(ctx context.Context, conn *pg.Conn) error {
	if i.Table == "" {
		return Site{Conn: conn, Policy: catalog.Policy{UID: i.PolicyUID}, Published: func(context.Context) ([]pg.Name, error) { return nil, nil }}.tidyCDC(ctx)
	}
	t := catalog.Table{PolicyUID: i.PolicyUID}
	var err error
	if t.Spec.Target, err = pg.ParseName(i.Table); err != nil {
		return err
	}
	if err := removeTrigger(ctx, conn, t); err != nil {
		return err
	}
	return tidyWatermarks(ctx, conn, t)
}
