-- Describes the relations named by $1 (schemas) and $2 (names) from the catalogs alone.
-- pg_partition_tree and pg_table_size would be shorter, but they lock the table and ignore our snapshot.
select wanted.n, json_build_object(
  'OID', c.oid::int8,
  'Kind', c.relkind,
  'Owned', pg_has_role(c.relowner, 'usage'),
  'Usable', has_schema_privilege(s.oid, 'usage'),
  'Readable', has_table_privilege(c.oid, 'select'),
  'Writable', has_table_privilege(c.oid, 'insert') and has_table_privilege(c.oid, 'update') and has_table_privilege(c.oid, 'delete'),
  'RowSecurity', row_security_active(c.oid),
  'Partition', c.relispartition,
  'Child', exists (select from pg_inherits where inhrelid = c.oid),
  'Columns', (
    select json_agg(x order by "Number") from (
      select a.attname "Name", a.attnum "Number", format_type(a.atttypid, a.atttypmod) "Type",
        a.atttypid::int8 "TypeOID", a.atttypmod "Modifier", format_type(a.atttypid, -1) "Bare",
        case when t.typlen = -1 then t.typelem::int8 end "Element", t.typsend::text "Send",
        a.attnotnull and not exists (
          select from pg_constraint k where k.conrelid = c.oid and k.contype = 'n' and not k.convalidated and k.conkey[1] = a.attnum) "NotNull",
        a.atthasdef or a.attidentity <> '' "HasDefault", a.attgenerated <> '' "Generated", a.attidentity = 'a' "AlwaysIdentity",
        case when a.attcollation <> t.typcollation then a.attcollation::regcollation::text end "Collation",
        (select not collisdeterministic from pg_collation where oid = a.attcollation) "LooseCollation",
        a.xmin::text "Version"
      from pg_attribute a join pg_type t on t.oid = a.atttypid
      where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped) x),
  'Indexes', (
    select json_agg(x order by "Primary" desc, cardinality("Columns"), "Name") from (
      select (select relname from pg_class where oid = i.indexrelid) "Name", i.indisprimary "Primary",
        i.indisunique or i.indisexclusion "Restricts", i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null "Unique",
        i.indisvalid and i.indpred is null "Complete", (i.indkey::int2[])[0:i.indnkeyatts - 1] "Columns",
        -- pg_get_expr would lock the table.
        case when i.indisunique and i.indisvalid and i.indpred is not null
          then substring(i.indpred::text from '^\{NULLTEST :arg \{VAR :varno 1 :varattno (\d+) [^{}]*\} :nulltesttype 0')::int2 end "WhereNull"
      from pg_index i where i.indrelid = c.oid) x),
  'Parts', (
    with recursive tree (oid, parent) as (
      select c.oid, 0::oid
      union all
      select i.inhrelid, i.inhparent from tree join pg_inherits i on i.inhparent = tree.oid
      where c.relkind = 'p' and not i.inhdetachpending)
    select json_agg(x order by "OID") from (
      select p.oid::int8 "OID", tree.parent::int8 "Parent", p.relkind "Kind", p.relfilenode::int8 "File", p.xmin::text "Version",
        json_build_object('schema', (select nspname from pg_namespace where oid = p.relnamespace), 'table', p.relname) "Name",
        p.relpersistence = 'u' "Unlogged", p.relpages "Pages", greatest(p.reltuples, 0)::int8 "Rows",
        p.relhastriggers and exists (
          select from pg_trigger g left join pg_constraint k on k.oid = g.tgconstraint
          where g.tgrelid = p.oid and g.tgenabled = 'O' and coalesce(k.contype, 't') in ('f', 't')
            and (select pronamespace from pg_proc where oid = g.tgfoid) is distinct from to_regnamespace('replication')) "Triggered",
        case when p.relhastriggers then array(select confrelid::int8 from pg_constraint where conrelid = p.oid and contype = 'f') end "References"
      from tree cross join lateral (select *, xmin from pg_class where oid = tree.oid offset 0) p) x))
from unnest($1::text[], $2::text[]) with ordinality wanted (schema, name, n)
join pg_namespace s on s.nspname = wanted.schema::name
cross join lateral (
  select * from pg_class
  where relnamespace = s.oid and relname = wanted.name::name and relkind in ('r', 'p', 'v', 'm', 'f') offset 0) c
