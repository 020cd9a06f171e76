package install

import (
	"context"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Candidate is a table that could be replicated.
type Candidate struct {
	Name        pg.Name
	Key         schema.Key
	Rows, Bytes int64
	// Method is what "auto" would choose for the connected role.
	Method spec.Method
	Reason string
}

// Survey describes the matching tables of a schema or, given none, of all.
func Survey(ctx context.Context, conn *pg.Conn, in string, patterns spec.Patterns) ([]Candidate, error) {
	names, err := schema.Tables(ctx, conn, in)
	if err != nil {
		return nil, err
	}
	relations, err := schema.Inspect(ctx, conn, slices.DeleteFunc(names, func(name pg.Name) bool { return !patterns.Choose(name.Table) })...)
	if err != nil {
		return nil, err
	}
	relations = slices.DeleteFunc(relations, func(r *schema.Relation) bool { return r == nil })
	sizes, err := schema.Sizes(ctx, conn, relations)
	if err != nil {
		return nil, err
	}
	choose, err := capture.Auto(ctx, conn)
	candidates := make([]Candidate, len(relations))
	for i, r := range relations {
		c := Candidate{Name: r.Name, Rows: r.Rows(), Bytes: sizes[r.OID]}
		c.Key, _ = r.Key(nil)
		c.Method, c.Reason = choose(r, c.Key)
		candidates[i] = c
	}
	return candidates, err
}
