package pg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
)

// CopyTo writes once per row and CopyFrom sends once per read, so rows are gathered between them.
const pipeBuffer = 256 << 10

// Pipe feeds a COPY TO STDOUT on one connection into a COPY FROM STDIN on another.
// It calls moved with the number of rows since the last call. The target must be in a transaction.
func Pipe(ctx context.Context, from *Conn, copyTo string, to *Conn, copyFrom string, moved func(rows int64)) (int64, error) {
	reader, writer := io.Pipe()
	var sent int64
	var sender errgroup.Group
	feeding := &lineOf(to.Conn).feeding
	feeding.Store(true)
	sender.Go(func() error {
		defer feeding.Store(false)
		buffer := &rowCounter{Writer: bufio.NewWriterSize(writer, pipeBuffer), moved: moved}
		tag, err := from.PgConn().CopyTo(ctx, buffer, copyTo)
		if err == nil {
			sent = tag.RowsAffected()
			moved(sent - buffer.reported)
			err = buffer.Flush()
		}
		// A clean EOF after an error would let a partial COPY succeed.
		writer.CloseWithError(err)
		return err
	})
	tag, receiveErr := to.PgConn().CopyFrom(ctx, reader, copyFrom)
	received := tag.RowsAffected()
	_ = reader.Close()
	switch sendErr := sender.Wait(); {
	case sendErr != nil && !errors.Is(sendErr, io.ErrClosedPipe):
		return 0, from.Reading(sendErr)
	case receiveErr != nil:
		return 0, fmt.Errorf("writing to database %q: %w", to.Database, receiveErr)
	case sent != received:
		return 0, fmt.Errorf("database %q sent %d rows and database %q took %d. Remove the trigger or rule that drops them", from.Database, sent, to.Database, received)
	}
	return received, nil
}

type rowCounter struct {
	*bufio.Writer
	moved          func(int64)
	rows, reported int64
}

func (w *rowCounter) Write(row []byte) (int, error) {
	if w.rows-w.reported == 4096 {
		w.moved(w.rows - w.reported)
		w.reported = w.rows
	}
	w.rows++
	return w.Writer.Write(row)
}
