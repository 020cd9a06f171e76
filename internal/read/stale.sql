-- pg_class is read in our snapshot; to_regclass and pg_relation_filenode see the present.
select exists (
    select from unnest($1::text[], $2::oid[]) r (name, oid) where to_regclass(name)::oid is distinct from oid)
  or exists (
    select from unnest($2::oid[]) r (oid), lateral (select * from pg_attribute where attrelid = r.oid and attnum > 0 and xmax <> '0' offset 0) a
    where (pg_identify_object_as_address(1259, a.attrelid, a.attnum)).object_names[3] is distinct from a.attname::text)
  or exists (
    select from pg_locks l
    left join lateral (select * from pg_class where oid = l.relation offset 0) c on true
    where l.pid = pg_backend_pid() and l.locktype = 'relation' and l.relation >= 16384
      and case
        -- Made after the snapshot. A new index is harmless.
        when c.oid is null then (pg_identify_object('pg_class'::regclass, l.relation, 0)).type not like '%index'
        else c.relkind in ('r', 'm') and c.relfilenode <> pg_relation_filenode(c.oid)
          and c.relnamespace is distinct from to_regnamespace('replication')
      end)
