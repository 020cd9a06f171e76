package read

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
)

// Patience is how long a reader that someone is waiting for keeps trying a table that DDL holds.
const Patience = 20 * time.Second

// Passing reports whether a new snapshot may succeed where err failed.
func Passing(err error) bool {
	pin, ok := errors.AsType[*PinError](err)
	return errors.Is(err, ErrStale) || ok && pg.Blocked(pin.Err) || pg.Code(err) == pgerrcode.SerializationFailure
}

// Retry calls attempt, which takes a snapshot, until it ends without a passing error or patience runs out.
func Retry(ctx context.Context, patience time.Duration, attempt func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 20*time.Millisecond, 2*time.Second
	_, err := backoff.Retry(ctx, func() (bool, error) {
		err := attempt()
		if err != nil && !Passing(err) {
			err = backoff.Permanent(err)
		}
		return true, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(patience))
	return err
}
