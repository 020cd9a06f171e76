package scope

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

// Past this many members of one table, its dependants have their keys compared instead.
const maxMembers = 4 << 20

// Watch is a set of members whose comings and goings move a table's rows into or out of scope.
// Members are known by hashes, since the columns that name them may be masked.
type Watch struct {
	// Members is a query for the hashes. Tables that watch the same members have the same query.
	Members string
	// movers selects the keys of the rows that the members whose hashes are in $1 bear on.
	movers string
}

// Watches lists what to watch for a table. One that is merely a dependant watches its parents, so that
// a run's cost follows their size and not its own.
func (g *Graph) Watches(source *schema.Relation, key schema.Key) []Watch {
	if g == nil || g.nodes[source.OID] == nil || len(key) == 0 {
		return nil
	}
	n := g.nodes[source.OID]
	keys := key.Join(", ", func(i int, c schema.Column) string { return fmt.Sprintf("c.%s as c%d", pg.Ident(c.Name), i) })
	moved := func(alias string, columns schema.Key) string {
		return hash(alias, columns) + " in (select unnest($1::int8[]))"
	}
	if n.restriction != nil || len(n.selves) > 0 {
		return []Watch{{g.membersSQL(n, key), fmt.Sprintf("select %s from %s c where %s", keys, source.From(), moved("c", key))}}
	}
	var watches []Watch
	for _, e := range n.parents {
		parent := g.nodes[e.Parent.OID]
		referenced, _ := columns(parent.Relation, "", e.Parent.Columns)
		where := fmt.Sprintf("exists (select from %s p where %s and %s)", parent.From(), e.Match(n.Relation, parent.Relation, "c", "p"), moved("p", referenced))
		// A parent that is gone may have left children, which only their own values can find.
		if e.Loose {
			referring, _ := columns(n.Relation, "", e.Child.Columns)
			where = moved("c", referring)
		}
		watches = append(watches, Watch{g.membersSQL(parent, referenced), fmt.Sprintf("select %s from %s c where %s", keys, source.From(), where)})
	}
	return watches
}

func hash(alias string, columns schema.Key) string {
	values := columns.Join(", ", func(_ int, c schema.Column) string {
		if c.OID == pgtype.BPCharOID {
			return alias + "." + pg.Ident(c.Name) + "::text"
		}
		return alias + "." + pg.Ident(c.Name)
	})
	// An integer's hash has only 32 bits of its own, so it is its seed too.
	if len(columns) == 1 && columns[0].IsInteger() {
		return fmt.Sprintf("hashint8extended(%s, %[1]s)", values)
	}
	return fmt.Sprintf(`hashtextextended(row(%s)::text collate "C", 0)`, values)
}

func (g *Graph) membersSQL(n *node, columns schema.Key) string {
	// Inside another query, a column that a restriction has lost could be taken for one of that query's.
	checks := []string{"h is not null"}
	for _, above := range g.above(n)[1:] {
		if alias := pg.Ident(above.Name.Table); above.restriction != nil {
			checks = append(checks, fmt.Sprintf("not exists (select from %s %s where %s limit 0)", above.From(), alias, above.own(alias)))
		}
	}
	return fmt.Sprintf("select /* replication */ h from (select %s as h from %s m) m where %s limit %d", hash("m", columns), g.members(n, false), strings.Join(checks, " and "), maxMembers+1)
}

// Members is the sorted hashes of a watch, eight bytes each. It is nil if there are too many, or if they are not known.
type Members []byte

// Read evaluates the watch in a snapshot that has pinned its table.
func (w Watch) Read(ctx context.Context, tx *read.Tx) (Members, error) {
	var hashes []uint64
	err := tx.Each(ctx, w.Members, nil, func(values [][]byte) error {
		hashes = append(hashes, binary.BigEndian.Uint64(values[0]))
		return nil
	})
	if err != nil || len(hashes) > maxMembers {
		return nil, tx.Reading(err)
	}
	slices.Sort(hashes)
	members := make(Members, 0, 8*len(hashes))
	for _, h := range slices.Compact(hashes) {
		members = binary.BigEndian.AppendUint64(members, h)
	}
	return members, nil
}

// Digest names the members, and is empty for nil.
func (m Members) Digest() string {
	if m == nil {
		return ""
	}
	sum := sha256.Sum256(m)
	return hex.EncodeToString(sum[:16])
}

// Movers nominates the rows that the difference between two readings bears on.
func (w Watch) Movers(before, now Members) read.Selection {
	moved := pg.NewArrays(pg.Int8)
	for len(before)+len(now) > 0 {
		switch order := bytes.Compare(before[:min(8, len(before))], now[:min(8, len(now))]); {
		case order == 0:
			before, now = before[8:], now[8:]
		case len(now) == 0 || len(before) > 0 && order < 0:
			moved.Add(before[:8])
			before = before[8:]
		default:
			moved.Add(now[:8])
			now = now[8:]
		}
	}
	return read.Selection{Keys: w.movers, Params: moved.Params()}
}
