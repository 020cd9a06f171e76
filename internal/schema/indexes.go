package schema

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// OwnIndexPrefix starts the names of the indexes that we keep on a target table. The rest of a name digests the definition.
const OwnIndexPrefix = "replication_index_"

// IndexChanges lists what brings the target's further indexes into line: copies of the source's, and one for retention.
func (m *Mapping) IndexChanges(ctx context.Context, source *pg.Conn) ([]Change, error) {
	var wanted []sourceIndex
	if m.Spec.CopyIndexes {
		var err error
		if wanted, err = m.copiedIndexes(ctx, source); err != nil {
			return nil, fmt.Errorf("reading its indexes on database %q: %w", source.Database, err)
		}
	}
	if m.Spec.Mode == spec.History && m.Spec.Retention != 0 {
		wanted = append(wanted, sourceIndex{Name: "for retention", Using: fmt.Sprintf("btree (%s) where %[1]s is not null", ValidTo)})
	}
	var changes []Change
	var names []string
	for _, index := range wanted {
		name, unique := OwnIndexPrefix+Sign(fmt.Sprint(m.Target.OID, index.Unique), index.Using), ""
		if index.Unique {
			unique = "unique "
		}
		if !slices.Contains(names, name) && !slices.ContainsFunc(m.Target.Indexes, func(i Index) bool { return i.Name == name }) {
			changes = append(changes, Change{
				Cause: "the target lacks index " + index.Name,
				SQL:   fmt.Sprintf("create %sindex %s on %s using %s", unique, name, m.Target.Name.SQL(), index.Using),
			})
		}
		names = append(names, name)
	}
	for _, index := range m.Target.Indexes {
		if strings.HasPrefix(index.Name, OwnIndexPrefix) && !slices.Contains(names, index.Name) {
			drop := Change{Cause: "the target has an index that is no longer wanted", SQL: "drop index " + pg.Name{Schema: m.Target.Name.Schema, Table: index.Name}.SQL()}
			changes = slices.Insert(changes, 0, drop)
		}
	}
	return changes, nil
}

type sourceIndex struct {
	Name   string
	Unique bool
	// Using is the definition from its access method on.
	Using string
	// Columns lists every column that it reads. Plain is its key, if it has no expression or predicate.
	Columns, Plain []int16
}

func (m *Mapping) copiedIndexes(ctx context.Context, conn *pg.Conn) ([]sourceIndex, error) {
	rows, _ := conn.Query(ctx, `select quote_ident(c.relname), i.indisunique, substr(definition, strpos(definition, marker) + length(marker)),
			i.indkey::int2[] || array(select refobjsubid::int2 from pg_depend where classid = 1259 and objid = i.indexrelid and refclassid = 1259 and refobjsubid > 0),
			case when i.indpred is null and i.indexprs is null then i.indkey::int2[] || '{}'::int2[] end
		from pg_index i join pg_class c on c.oid = i.indexrelid, pg_get_indexdef(i.indexrelid) definition, concat(i.indrelid::regclass, ' USING ') marker
		where i.indrelid = $1 and i.indisvalid and not starts_with(c.relname::text, 'replication_watermark_') order by c.relname`, m.Raw.OID)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sourceIndex])
	var copied []sourceIndex
	for _, index := range all {
		// Only a plain mirror holds just the source's values, and so cannot break their uniqueness.
		index.Unique = index.Unique && m.Spec.Mode == spec.Mirror && !m.Spec.LimitsUpdates()
		replicated := true
		for _, number := range slices.DeleteFunc(index.Columns, func(n int16) bool { return n == 0 }) {
			i := slices.IndexFunc(m.Fields, func(f Field) bool { return f.Source.Number == number })
			replicated = replicated && i >= 0
			index.Unique = index.Unique && i >= 0 && m.Fields[i].Placed.Mask == ""
		}
		isKey := slices.EqualFunc(index.Plain, m.Key, func(n int16, c Column) bool { return n == c.Number }) && len(m.Key) > 0 && m.Spec.Mode != spec.History
		if replicated && !isKey {
			index.Using = m.inTargetNames(index.Using)
			copied = append(copied, index)
		}
	}
	return copied, err
}

// A string, a cast, a name that is called or qualified, or a name alone, as the server spells them.
var sqlToken = regexp.MustCompile(`'(?:[^']|'')*'|(?:::|\.)?(?:"(?:[^"]|"")+"|[A-Za-z_][\w$]*)[(.]?`)

func (m *Mapping) inTargetNames(definition string) string {
	method, rest, _ := strings.Cut(definition, " ")
	return method + " " + sqlToken.ReplaceAllStringFunc(rest, func(token string) string {
		for _, f := range m.Fields {
			if name := f.Placed.Name; name != f.Target.Name && (token == pg.Spell(name) || token == pg.Ident(name)) {
				return f.TargetName()
			}
		}
		return token
	})
}
