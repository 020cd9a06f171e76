package compare

import (
	"context"
	"fmt"
	"math/bits"
	"sync"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
)

const (
	rowsPerBucket = 16
	minBuckets    = 1 << 10
	maxBuckets    = 1 << 17
	// Each part returns every bucket, so parts are large.
	partBytes = 1 << 30
	// Sums are kept modulo this, plus one. summarySQL agrees.
	sumMask = 1<<62 - 1
)

// Comparison compares a pinned source relation with its target, whose connection is in a transaction.
type Comparison struct {
	Databases *pg.Databases
	Source    *read.Tx
	Target    *pg.Conn
	Mapping   *schema.Mapping
	// Stamp says which snapshot is the target's latest.
	Stamp schema.Stamp
	// KeysOnly finds rows that one end lacks, and not those that differ.
	KeysOnly bool
	// ByKey has Nominate name the target's surplus rows by key, as gone.
	ByKey bool
	// Except is a condition on the target's rows t that are to be passed over, or empty.
	Except   string
	Progress progress.Reporter
}

func (c Comparison) hash(s side) string {
	if c.KeysOnly {
		return s.keyHash()
	}
	return s.rowHash()
}

// suspects is the buckets in which the ends differ.
type suspects struct {
	buckets int
	bitmap  []byte
	// rows counts what the source has in them.
	rows int64
}

func (s *suspects) add(bucket int64) { s.bitmap[bucket/8] |= 1 << (bucket % 8) }

func (s *suspects) where(side side) string {
	return fmt.Sprintf(`get_bit('\x%x'::bytea, %s) = 1`, s.bitmap, side.bucket(s.buckets))
}

// narrow returns nil if the ends are equal.
func (c Comparison) narrow(ctx context.Context) (*suspects, error) {
	// Keys usually agree, and one total costs half as much as totals by bucket.
	if c.KeysOnly {
		if differing, err := c.summarise(ctx, 1); err != nil || differing == nil {
			return nil, err
		}
	}
	rows := max(c.Mapping.Source.Rows(), c.Mapping.Target.Rows())
	if rows == 0 {
		return c.summarise(ctx, maxBuckets) // never analysed, so possibly large
	}
	return c.summarise(ctx, min(max(1<<bits.Len64(uint64(rows/rowsPerBucket)), minBuckets), maxBuckets))
}

type total struct{ sourceRows, rows, sum int64 }

func (c Comparison) summarise(ctx context.Context, buckets int) (*suspects, error) {
	parts, err := c.Source.Split(ctx, c.Mapping.Spec, c.Mapping.Source, partBytes)
	if err != nil {
		return nil, err
	}
	task := c.Progress(c.Mapping.Target.Name.String()+" compare", c.Mapping.Source.Rows())
	defer task.Done()

	// The source adds and the target subtracts, which leaves zero where they agree.
	var mu sync.Mutex
	totals := map[int64]total{}
	add := func(ctx context.Context, conn *pg.Conn, s side, where string, sign int64) error {
		err := conn.Each(ctx, s.summarySQL(c.hash(s), buckets, where), nil, func(values [][]byte) error {
			mu.Lock()
			defer mu.Unlock()
			bucket, rows := pg.Int64(values[0]), pg.Int64(values[1])
			t := totals[bucket]
			t.rows, t.sum = t.rows+sign*rows, t.sum+sign*pg.Int64(values[2])
			if sign > 0 {
				t.sourceRows += rows
				task.Add(rows)
			}
			totals[bucket] = t
			return nil
		})
		return conn.Reading(err)
	}
	source, target := c.sides()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return add(ctx, c.Target, target, "true", -1) })
	group.Go(func() error {
		fan := read.Fan{Databases: c.Databases, Tx: c.Source, Relation: c.Mapping.Source, Readers: read.Parallelism(c.Mapping.Spec)}
		return fan.Run(ctx, len(parts), func(ctx context.Context, conn, _ *pg.Conn, part int) error {
			return add(ctx, conn, source, read.Within(parts[part]), 1)
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var found *suspects
	for bucket, t := range totals {
		if t.rows == 0 && t.sum&sumMask == 0 {
			continue
		}
		if found == nil {
			found = &suspects{buckets: buckets, bitmap: make([]byte, (buckets+7)/8)}
		}
		found.add(bucket)
		found.rows += t.sourceRows
	}
	return found, nil
}
