-- For each consumer in $1, with its capture in $2 and its position in $3: what it has acknowledged, whether
-- the queue has anything beyond that, and whether it has keys, or word of unknown rows, beyond the position.
-- Reading past the highest id taken would be the obvious way, but ids do not commit in order.
select coalesce(c.acknowledged::text, ''),
  exists (
    select from replication.queue_sizes q
    where q.capture in (t.capture, -t.capture) and q.xid >= pg_snapshot_xmin(c.acknowledged)
      and not pg_visible_in_snapshot(q.xid, c.acknowledged) offset 0),
  exists (
    select from replication.queue_sizes q
    where q.capture = t.capture and q.xid >= pg_snapshot_xmin(t.seen) and not pg_visible_in_snapshot(q.xid, t.seen) offset 0),
  exists (
    select from replication.queue_sizes q
    where q.capture = -t.capture and q.xid >= pg_snapshot_xmin(t.seen) and not pg_visible_in_snapshot(q.xid, t.seen) offset 0),
  -- Read while we hold the queue's tables, which is when nothing can empty them unannounced.
  (select last_value from replication.queue_gate)
from unnest($1::text[], $2::int8[], $3::text[]::pg_snapshot[]) with ordinality t (consumer, capture, seen, n)
left join replication.consumers c using (consumer, capture)
order by n
