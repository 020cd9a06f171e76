package read

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
)

// Patience is how long a reader that someone is waiting for keeps trying a table that DDL holds.
const Patience = 20 * time.Second

// passing reports whether a new snapshot may succeed where err failed.
func passing(err error) bool {
	pin, ok := errors.AsType[*PinError](err)
	return errors.Is(err, ErrStale) || ok && pg.Blocked(pin.Err) || pg.Code(err) == pgerrcode.SerializationFailure
}

// Retry calls attempt, which takes a snapshot, until it ends without a passing error or patience runs out.
func Retry(ctx context.Context, patience time.Duration, attempt func() error) error {
	return pg.Retry(ctx, 20*time.Millisecond, patience, passing, attempt)
}
