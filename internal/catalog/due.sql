-- What workers have to do now, most urgent first.
with policy as (
  select *, (definition -> 'paused')::bool paused, definition ->> 'schedule' schedule, (definition -> 'priority')::int8 priority
  from replication.policies
), active as not materialized (
  select * from replication.tables where ready and (definition -> 'paused')::bool is not true
), due (policy_id, work, target, version, readers, since) as (
  select p.id, 'run', null::jsonb, '', 0::int8, p.next_sync_at from policy p
  where not p.paused and (p.next_sync_at <= now()
    or p.schedule not in ('manual', 'continuous') and exists (select from active where policy_id = p.id and retry_at <= now())
    or p.id in (select t.policy_id from replication.requests r join active t on t.id = r.table_id where r.not_before <= now()))
  union all
  select p.id, 'follow', null, md5(p.definition::text || string_agg(t.id || t.method || t.digest, ',' order by t.id)), 0, null
  from policy p join (select id, policy_id, method, hashtext(definition::text) digest from active) t on t.policy_id = p.id
  where not p.paused and p.schedule = 'continuous'
  group by p.id, p.definition
  union all
  select t.policy_id, 'load', t.definition -> 'target', t.id::text,
    (select least(count(*), coalesce((t.definition -> 'parallelism')::int, $1)) from replication.chunks
      where table_id = t.id and snapshot <> '' and rows_copied is null),
    t.retry_at
  from replication.tables t where t.background and (t.retry_at <= now()) is not false
)
select p.id::text, d.work, coalesce(d.target, '{}'), d.version, d.readers
from due d join policy p on p.id = d.policy_id
order by p.priority desc, d.since nulls first, p.name, d.version
