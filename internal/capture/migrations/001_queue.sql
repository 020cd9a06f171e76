-- Writers append to one of three tables, so that the others can be emptied with TRUNCATE.
-- DELETE would leave dead rows for as long as any snapshot is open.
create table replication.queue_0 (
  -- Which table and key. A negative number, with no keys, says that unknown rows of it changed.
  capture bigint not null,
  -- The writer. A reader takes the entries that its new snapshot sees and its old one did not.
  xid xid8 not null default pg_current_xact_id(),
  -- Keys as text, which survives a change of type. A composite key is a row of a two-dimensional array.
  keys text[]
) with (autovacuum_enabled = off, toast.autovacuum_enabled = off);
-- Compressing a bulk statement's keys would cost its writer more than storing them.
alter table replication.queue_0 alter keys set storage external;
create index on replication.queue_0 (capture, xid);
create table replication.queue_1 (like replication.queue_0 including all) with (autovacuum_enabled = off, toast.autovacuum_enabled = off);
create table replication.queue_2 (like replication.queue_0 including all) with (autovacuum_enabled = off, toast.autovacuum_enabled = off);
create view replication.queue as table replication.queue_0 union all table replication.queue_1 union all table replication.queue_2;

-- The queue without its keys, for the roles that only plan.
create view replication.queue_sizes as select capture, xid, array_length(keys, 1) as keys from replication.queue;

-- Triggers read their settings from sequences: reading a table would fail SERIALIZABLE writers more often.
-- The table that writers use.
create sequence replication.queue_slot minvalue 0;
-- -1 while nothing is recorded. Otherwise a number that is new after each such spell.
create sequence replication.queue_gate minvalue -1;
-- The size in bytes at which the gate closes.
create sequence replication.queue_cap;
select setval('replication.queue_slot', 0), setval('replication.queue_gate', 0), setval('replication.queue_cap', 1000000000);

create table replication.consumers (
  -- A replicated table: its policy's uuid and its name on the target.
  consumer text primary key,
  capture bigint not null,
  -- Entries that this snapshot sees have reached the target.
  acknowledged pg_snapshot not null default pg_current_snapshot(),
  max_backlog bigint not null,
  -- For whoever wonders what this is: the policy's id and the target table.
  label text not null
) with (fillfactor = 40);

create function replication.queue_emptied() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if current_setting('replication.pruning', true) is distinct from 'on' then
    perform setval('replication.queue_gate', -1);
  end if;
  return null;
end $$;

-- Emptying the queue by hand is safe, because readers learn that entries are lost.
create trigger emptied before truncate or delete on replication.queue_0 execute function replication.queue_emptied();
create trigger emptied before truncate or delete on replication.queue_1 execute function replication.queue_emptied();
create trigger emptied before truncate or delete on replication.queue_2 execute function replication.queue_emptied();

-- Empties the tables that no consumer needs, and reopens a closed gate. It is one call, so that
-- a stalled client can never hold a lock that a writer needs.
create function replication.prune_queue(rotate_above bigint) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  tables constant regclass[] := '{replication.queue_0,replication.queue_1,replication.queue_2}';
  active int;
  closed bool;
  needed bool;
  unread constant text := 'select exists (select from replication.consumers c, lateral (
    select from %s q where q.capture in (c.capture, -c.capture) and q.xid >= pg_snapshot_xmin(c.acknowledged)
      and not pg_visible_in_snapshot(q.xid, c.acknowledged) limit 1) q)';
begin
  if not pg_try_advisory_xact_lock(1259, 'replication.queue'::regclass::oid::int4) then
    return;
  end if;
  perform set_config('replication.pruning', 'on', true);
  active := pg_sequence_last_value('replication.queue_slot');
  closed := pg_sequence_last_value('replication.queue_gate') = -1;

  if pg_table_size(tables[active + 1]) > rotate_above and pg_relation_size(tables[active + 1]) > 0 then
    for n in 0..2 loop
      if pg_relation_size(tables[n + 1]) = 0 then
        active := setval('replication.queue_slot', n);
        exit;
      end if;
    end loop;
  end if;

  for n in 0..2 loop
    continue when n = active and not closed or pg_relation_size(tables[n + 1]) = 0;
    begin
      -- After a closed gate every consumer scans its table anyway, so nothing is needed.
      needed := false;
      if not closed then
        execute format(unread, tables[n + 1]) into needed;
      end if;
      continue when needed;
      execute format('lock table %s nowait', tables[n + 1]);
      -- A writer may have committed since the first look.
      if not closed then
        execute format(unread, tables[n + 1]) into needed;
      end if;
      if not needed then
        execute format('truncate %s', tables[n + 1]);
      end if;
    exception when lock_not_available then
      null;
    end;
  end loop;

  if closed and (select sum(pg_total_relation_size(t)) from unnest(tables) t) < pg_sequence_last_value('replication.queue_cap') then
    perform setval('replication.queue_gate', pg_current_xact_id()::text::bigint);
  end if;
end $$;

revoke all on function replication.queue_emptied(), replication.prune_queue(bigint) from public;
