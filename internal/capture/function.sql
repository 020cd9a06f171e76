-- Describes the functions of our schema named in $1, each with its triggers on the matching table of $2.
select p.oid is not null, coalesce(p.prosrc, ''), coalesce(p.prosecdef, false), p.proconfig,
  g.names, g.firing, concat(p.oid, ':', p.xmin, g.versions)
from unnest($1::text[], $2::oid[]) with ordinality wanted (name, relation, n)
left join lateral (
  select *, xmin from pg_proc where proname = wanted.name::name and pronamespace = to_regnamespace('replication') offset 0) p on true
cross join lateral (
  -- pg_depend has an index by function, which pg_trigger lacks.
  select array_agg(t.tgname::text order by t.tgname) filter (where t.tgrelid = wanted.relation) names,
    count(*) filter (where t.tgenabled = 'A') firing,
    string_agg(concat(' ', t.oid, ':', t.xmin), '' order by t.oid) versions
  from pg_depend d
  cross join lateral (select *, xmin from pg_trigger where oid = d.objid offset 0) t
  where d.refclassid = 'pg_proc'::regclass and d.refobjid = p.oid and d.classid = 'pg_trigger'::regclass) g
order by wanted.n
