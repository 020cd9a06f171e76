-- Takes back what default privileges have granted on the objects that the open transaction made in our schema.
-- SELECT stays, since backups lean on it. A snapshot's staging table becomes the user's.
do $$
declare
  statement text;
begin
  if not exists (select from pg_default_acl) then
    return;
  end if;
  for statement in
    select format('revoke %s on %s from %s', a.privilege_type, o.name, case a.grantee when 0 then 'public' else a.grantee::regrole::text end)
    from (
      select oid::regclass::text, relacl, relowner, xmin from pg_class where relnamespace = (select to_regnamespace('replication')) and not starts_with(relname::text, 'snapshot_')
      union all
      select 'function ' || oid::regprocedure, proacl, proowner, xmin from pg_proc where pronamespace = (select to_regnamespace('replication'))
    ) o (name, acl, owner, xmin), aclexplode(o.acl) a
    where age(o.xmin) <= 0 and pg_has_role(o.owner, 'usage') and a.grantee <> o.owner and a.privilege_type <> 'SELECT'
      and a.grantee in (select (aclexplode(defaclacl)).grantee from pg_default_acl)
  loop
    execute statement;
  end loop;
end $$
