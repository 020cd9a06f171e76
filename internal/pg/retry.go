package pg

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Retry calls attempt until it ends without an error that may pass, or patience runs out. The pauses grow from the first.
func Retry(ctx context.Context, first, patience time.Duration, passing func(error) bool, attempt func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = first, 2*time.Second
	_, err := backoff.Retry(ctx, func() (bool, error) {
		err := attempt()
		if err != nil && !passing(err) {
			err = backoff.Permanent(err)
		}
		return true, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(patience))
	return err
}
