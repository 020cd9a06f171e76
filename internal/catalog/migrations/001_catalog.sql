create table replication.policies (
  -- Tells this policy's objects on a source from those of every other target.
  id uuid primary key default gen_random_uuid(),
  name text not null unique,
  -- The attributes, with databases by name and never by URL.
  definition jsonb not null,
  -- The cluster and database that the policy reads.
  source_identity text not null,
  -- Why runs are refused until source_generation is raised.
  halted text not null default ''
);

create table replication.tables (
  id bigint generated always as identity primary key,
  policy_id uuid not null references replication.policies on delete cascade,
  target_schema text not null,
  target_table text not null,
  -- The attributes.
  definition jsonb not null,
  -- The method in use, and why, if "auto" chose it.
  method text not null,
  method_reason text not null,
  -- False until the first load is whole.
  ready boolean not null default false,
  -- Why the last attempt failed, or empty.
  last_error text not null default '',
  -- A target table has one owner.
  unique (target_schema, target_table)
);
create index on replication.tables (policy_id);

-- Written by every run, in the transaction that writes the rows. The free space keeps updates in their page.
create table replication.positions (
  table_id bigint primary key references replication.tables on delete cascade,
  -- The source snapshot that the target equals, and what made it valid.
  position jsonb not null,
  -- This server's time just before that snapshot.
  synced_at timestamptz not null,
  -- Totals since the table was created.
  rows_loaded bigint not null default 0,
  rows_inserted bigint not null default 0,
  rows_updated bigint not null default 0,
  rows_deleted bigint not null default 0
) with (fillfactor = 40);

-- The parts of an unfinished first load.
create table replication.chunks (
  table_id bigint not null references replication.tables on delete cascade,
  number integer not null,
  -- A range of pages or of the partition column.
  bounds jsonb not null,
  -- Set in the transaction that copies them.
  rows_copied bigint,
  primary key (table_id, number)
);

-- Target tables that we write or once wrote, and so may bring into line with a source.
create table replication.claims (
  relation regclass primary key,
  -- True if we created the table, and so may alter it.
  made boolean not null
);
