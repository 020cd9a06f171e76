package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Members reads a recorded set of members, or returns nil.
func (c Catalog) Members(ctx context.Context, p Policy, digest string) (hashes []byte, err error) {
	err = c.Conn.QueryRow(ctx, "select hashes from replication.members where policy_id = $1 and digest = $2", p.UID, digest).Scan(&hashes)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return hashes, err
}

// SaveMembers records sets by digest, after the positions that name them, and forgets those that none names.
func (c Catalog) SaveMembers(ctx context.Context, p Policy, sets map[string][]byte) error {
	if len(sets) == 0 {
		return nil
	}
	batch := &pgx.Batch{}
	for _, digest := range slices.Sorted(maps.Keys(sets)) {
		batch.Queue("insert into replication.members values ($1, $2, $3) on conflict do nothing", p.UID, digest, sets[digest])
	}
	// A load and a run may both be here, and neither waits for the other.
	batch.Queue(`delete from replication.members where ctid = any (array(select ctid from replication.members m where policy_id = $1 and not exists (
		select from replication.positions p join replication.tables t on t.id = p.table_id where t.policy_id = $1 and p.position -> 'members' ? m.digest)
		for update skip locked))`, p.UID)
	return c.Conn.SendBatch(ctx, batch).Close()
}
