-- Describes the types in $1 and every type that they are made of.
with recursive closure (oid) as (
  select unnest($1::oid[])
  union
  select part from closure join pg_type t using (oid)
  cross join lateral (
    select t.typbasetype
    union all select t.typelem where t.typlen = -1
    union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
    union all select rngsubtype from pg_range where rngtypid = t.oid
    union all select rngtypid from pg_range where rngmultitypid = t.oid) parts (part)
  where part <> 0)
select json_build_object(
  'OID', t.oid::int8,
  'Name', format_type(t.oid, -1),
  'Bare', t.typname,
  'Schema', n.nspname,
  'Kind', case when t.typlen = -1 and t.typelem <> 0 and t.typtype = 'b' then 'a' else t.typtype end,
  'Send', t.typsend::text,
  'Extension', (
    select extname from pg_depend d join pg_extension e on e.oid = d.refobjid
    where d.classid = 'pg_type'::regclass and d.objid = t.oid and d.deptype = 'e'),
  'Of', coalesce(nullif(t.typbasetype, 0), r.rngsubtype, (select rngtypid from pg_range where rngmultitypid = t.oid),
    case when t.typlen = -1 then t.typelem end)::int8,
  'OfSQL', case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) else format_type(r.rngsubtype, -1) end,
  'Modifier', t.typtypmod,
  'NotNull', t.typnotnull,
  'Multirange', format_type(r.rngmultitypid, -1),
  'Labels', array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder),
  'Fields', (
    select json_agg(json_build_object('Name', attname, 'Type', format_type(atttypid, atttypmod), 'TypeOID', atttypid::int8) order by attnum)
    from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped),
  -- A check that calls the source's own functions cannot run on the target, and rows have passed it anyway.
  'Checks', array(
    select pg_get_constraintdef(k.oid) from pg_constraint k
    where k.contypid = t.oid and k.contype = 'c' and k.convalidated and not exists (
      select from pg_depend where classid = 'pg_constraint'::regclass and objid = k.oid and refobjid <> t.oid and refobjid >= 16384)
    order by k.conname),
  -- An extension's = is not on our search_path.
  'Equals', (
    select format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
    from pg_opclass k
    join pg_amop m on m.amopfamily = k.opcfamily and m.amoplefttype = t.oid and m.amoprighttype = t.oid and m.amopstrategy = 3
    join pg_operator o on o.oid = m.amopopr
    where t.typtype = 'b' and t.oid >= 10000 and k.opcintype = t.oid and k.opcdefault and k.opcmethod = 403))
from closure join pg_type t using (oid)
join pg_namespace n on n.oid = t.typnamespace
left join pg_range r on r.rngtypid = t.oid
