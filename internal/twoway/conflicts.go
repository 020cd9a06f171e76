// Package twoway carries a target's edits back to its source, over a connection or in bundles.
// It imports write and the packages below it.
package twoway

import (
	"context"
	"embed"
	"io/fs"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

const versionTable = "conflicts_version"

//go:embed migrations/*.sql
var embedded embed.FS

var migrations, _ = fs.Sub(embedded, "migrations")

// Install makes the conflict table on a source. It is there so that a loser is saved in the transaction that overwrites it.
func Install(ctx context.Context, source *pg.Conn, readers, formerReaders []string) error {
	return source.OwnDDL(ctx, func() error {
		if err := source.Migrate(ctx, versionTable, migrations); err != nil {
			return err
		}
		return source.Share(ctx, []string{"select (consumer) on replication.conflicts"}, readers, formerReaders)
	})
}

// installed, given ours, asks too that we may drop it.
func installed(ctx context.Context, source *pg.Conn, ours bool) (exists bool, err error) {
	err = source.QueryRow(ctx, `select exists (select from pg_class where relname = 'conflicts' and relnamespace = to_regnamespace('replication')
		and (not $1 or pg_has_role(relowner, 'usage') and not current_setting('transaction_read_only')::bool))`, ours).Scan(&exists)
	return exists, err
}

// Remove forgets a table. The conflict table goes too if it is empty, to be made again by whoever needs it.
func Remove(ctx context.Context, source *pg.Conn, t catalog.Table) error {
	if exists, err := installed(ctx, source, true); err != nil || !exists {
		return err
	}
	return source.OwnDDL(ctx, func() error {
		if exists, err := installed(ctx, source, true); err != nil || !exists {
			return err
		}
		if _, err := source.Exec(ctx, "delete from replication.rewrites where consumer = $1", t.Consumer()); err != nil {
			return err
		}
		err := source.Run(ctx, `do $$ begin
			lock table replication.conflicts, replication.rewrites;
			if not exists (table replication.conflicts) and not exists (table replication.rewrites) then
				drop table replication.conflicts, replication.rewrites, replication.`+versionTable+`;
			end if;
		end $$`)
		if err != nil {
			return err
		}
		return source.DropOwnSchema(ctx)
	})
}

// Count counts the conflicts of each table.
func Count(ctx context.Context, source *pg.Conn, tables []catalog.Table) ([]int64, error) {
	if exists, err := installed(ctx, source, false); err != nil || !exists {
		return make([]int64, len(tables)), err
	}
	consumers := make([]string, len(tables))
	for i, t := range tables {
		consumers[i] = t.Consumer()
	}
	rows, _ := source.Query(ctx, `select (select count(consumer) from replication.conflicts c where c.consumer = t.name)
		from unnest($1::text[]) with ordinality t (name, n) order by n`, consumers)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}
