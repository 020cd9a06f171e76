-- For each table in $1, whether statement triggers are unfit for it. A subscription's worker does not
-- fire them, and their transition tables count against a writer's temp_file_limit.
select exists (select from pg_subscription_rel where srrelid = relation)
  or current_setting('temp_file_limit') <> '-1'
  or exists (
    select from pg_db_role_setting, unnest(setconfig) setting
    where setdatabase in (0, (select oid from pg_database where datname = current_database()))
      and setting like 'temp_file_limit=%' and setting <> 'temp_file_limit=-1')
from unnest($1::oid[]) with ordinality t (relation, n)
order by n
