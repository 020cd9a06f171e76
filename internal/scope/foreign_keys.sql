-- Every foreign key, with a partition's counted for its partitioned table.
select child.oid, n.nspname, child.relname,
  array(select attname::text from unnest(k.conkey) with ordinality c (number, n) join pg_attribute on attrelid = k.conrelid and attnum = number order by n),
  parent.oid, m.nspname, parent.relname,
  array(select attname::text from unnest(k.confkey) with ordinality c (number, n) join pg_attribute on attrelid = k.confrelid and attnum = number order by n),
  k.conname::text,
  not k.convalidated or k.conrelid <> child.oid
from pg_constraint k
join pg_class child on child.oid = coalesce(pg_partition_root(k.conrelid), k.conrelid)
join pg_namespace n on n.oid = child.relnamespace
join pg_class parent on parent.oid = coalesce(pg_partition_root(k.confrelid), k.confrelid)
join pg_namespace m on m.oid = parent.relnamespace
where k.contype = 'f' and k.conparentid = 0 and child.relpersistence <> 't'
order by 2, 3, 4, 6, 7, 8, 10
