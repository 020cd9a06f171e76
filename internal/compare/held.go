package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// Few enough that a bucket's number says next to nothing about a key.
const heldBuckets = 1 << 10

// Held returns those of keys that the target has among its current rows, without telling it any of them.
func (c Comparison) Held(ctx context.Context, keys *pg.Arrays) (*pg.Arrays, error) {
	key := c.Mapping.KeyFields()
	_, target := c.sides()
	asked, wanted, err := c.identify(ctx, keys)
	if err != nil {
		return nil, err
	}
	held := pg.NewArrays(schema.Wires(key)...)
	query := fmt.Sprintf("select /* replication */ %s, %s from %s where %s", target.identity(), strings.Join(schema.Each(key, target.value), ", "), target.from, wanted.where(target))
	err = c.Target.Each(ctx, query, nil, func(row [][]byte) error {
		if asked[string(row[0])] {
			held.Add(row[1:]...)
		}
		return nil
	})
	return held, c.Target.Reading(err)
}

// identify has the source work out the identities of keys, and their buckets.
func (c Comparison) identify(ctx context.Context, keys *pg.Arrays) (map[string]bool, suspects, error) {
	key := c.Mapping.KeyFields()
	given, _ := c.sides()
	given.value = func(f schema.Field) string {
		return fmt.Sprint("c", slices.IndexFunc(key, func(k schema.Field) bool { return k.Target.Number == f.Target.Number }))
	}
	identities, buckets := map[string]bool{}, suspects{buckets: heldBuckets, bitmap: make([]byte, heldBuckets/8)}
	query := fmt.Sprintf("select %s, %s from (%s) k", given.identity(), given.bucket(heldBuckets), pg.Unnest(schema.Wires(key)))
	err := c.Source.Each(ctx, query, keys.Params(), func(row [][]byte) error {
		identities[string(row[0])] = true
		buckets.add(pg.Int64(row[1]))
		return nil
	})
	return identities, buckets, c.Source.Reading(err)
}
