select pg_catalog.set_config(name, value, false)
from (values
  -- Both ends must write and read a value the same way, whatever the role's defaults.
  ('search_path', 'pg_catalog, pg_temp'),
  ('datestyle', 'ISO, YMD'),
  ('intervalstyle', 'postgres'),
  ('timezone', 'UTC'),
  ('extra_float_digits', '3'),
  ('bytea_output', 'hex'),
  ('lc_monetary', 'C'),
  ('xmloption', 'content'),
  ('array_nulls', 'on'),
  ('standard_conforming_strings', 'on'),
  ('quote_all_identifiers', 'off'),
  -- SQL_ASCII holds bytes of no known encoding: pass them through and let the target judge them.
  ('client_encoding', case pg_catalog.getdatabaseencoding() when 'SQL_ASCII' then 'SQL_ASCII' else 'UTF8' end),
  -- Makes rows hidden by a policy an error, where they would look deleted.
  ('row_security', 'off'),
  ('default_transaction_isolation', 'read committed'),
  ('statement_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'),
  ('transaction_timeout', '0'),
  ('lock_timeout', '1min'),
  -- A dead client must release its locks soon.
  ('tcp_keepalives_idle', '10'),
  ('tcp_keepalives_interval', '5'),
  ('tcp_keepalives_count', '3'),
  ('client_connection_check_interval', case when pg_catalog.strpos(pg_catalog.version(), 'linux') > 0 then '2s' else '0' end),
  -- Rows travel as array parameters, which a custom plan would copy and inspect.
  ('plan_cache_mode', 'force_generic_plan'),
  ('jit', 'off'),
  -- Compressing large values with pglz would take most of a load's time. An administrator's own choice stands.
  ('default_toast_compression', coalesce(
    (select 'lz4' from pg_catalog.pg_settings where name = 'default_toast_compression' and source = 'default' and 'lz4' = any (enumvals)),
    pg_catalog.current_setting('default_toast_compression'))),
  ('work_mem', '64MB'),
  ('maintenance_work_mem', '256MB')
) setting (name, value)
where pg_catalog.current_setting(name, true) is not null
