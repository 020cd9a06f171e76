-- For publication $1 and each table in $2: how it is published, and the replica identity of its partitions.
select coalesce(p.pubinsert and p.pubupdate and p.pubdelete and p.pubtruncate and not p.pubviaroot, false),
  r.oid is not null,
  coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') is not null,
  concat(p.oid, ':', p.xmin, ':', r.oid),
  (
    with recursive tree (oid) as (
      select wanted.relation
      union all
      select i.inhrelid from tree join pg_inherits i on i.inhparent = tree.oid
      where (select relkind from pg_class where oid = tree.oid) = 'p')
    select json_agg(json_build_object(
      'Table', c.oid::regclass::text,
      'Partitioned', c.relkind = 'p',
      'Full', c.relreplident = 'f',
      'Columns', array(
        select a.attname from pg_index i
        join pg_attribute a on a.attrelid = i.indrelid and a.attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])
        where i.indrelid = c.oid and i.indisvalid and i.indimmediate
          -- A future partition inherits its parent's primary key, and no other identity.
          and case when c.relkind = 'p' or c.relreplident = 'd' then i.indisprimary when c.relreplident = 'i' then i.indisreplident end),
      'Generated', exists (select from pg_attribute where attrelid = c.oid and attgenerated <> '' and not attisdropped)))
    from tree cross join lateral (select * from pg_class where oid = tree.oid offset 0) c)
from unnest($2::oid[]) with ordinality wanted (relation, n)
left join (select *, xmin from pg_publication) p on p.pubname = $1
left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = wanted.relation
order by wanted.n
