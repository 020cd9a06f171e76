select pg_current_snapshot()::text,
  (select system_identifier from pg_control_system()) || '/' || (select oid from pg_database where datname = current_database()),
  -- The postmaster outlives a crash, and the statistics do not.
  concat_ws('/', timeline, extract(epoch from pg_postmaster_start_time()), (select extract(epoch from stats_reset) from pg_stat_archiver)),
  timeline,
  (case when standby then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end - '0/0')::int8,
  now(),
  standby,
  coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::int8,
  coalesce(pg_last_xact_replay_timestamp(), 'epoch')
from pg_is_in_recovery() standby,
  lateral (select case when standby then '' else left(pg_walfile_name(pg_current_wal_lsn()), 8) end) t (timeline)
