create table replication.policies (
  -- Tells this policy's objects on a source from those of every other target. It starts with a hash of this database's identity.
  id uuid primary key,
  name text not null unique,
  -- The attributes, with databases by name and never by URL.
  definition jsonb not null,
  -- The cluster and database that the policy reads.
  source_identity text not null,
  -- Why runs are refused until source_generation is raised.
  halted text not null default '',
  -- When the schedule is next due. NULL for manual and continuous.
  next_sync_at timestamptz,
  -- When "run --once" last came by, which stands in for a live worker.
  visited_at timestamptz
) with (fillfactor = 40);

-- Each stands for the matching tables of a source schema.
create table replication.schemas (
  id bigint generated always as identity primary key,
  policy_id uuid not null references replication.policies on delete cascade,
  target_schema text not null,
  -- The attributes.
  definition jsonb not null,
  -- False until an apply of it has succeeded.
  complete boolean not null,
  unique (policy_id, target_schema)
);

create table replication.tables (
  id bigint generated always as identity primary key,
  policy_id uuid not null references replication.policies on delete cascade,
  target_schema text not null,
  target_table text not null,
  -- The schema that stands for it, if it has no resource of its own.
  schema_id bigint references replication.schemas on delete set null,
  -- The attributes.
  definition jsonb not null,
  -- The source's columns as the target last took them.
  layout jsonb not null,
  -- The method in use, and why, if "auto" chose it.
  method text not null,
  method_reason text not null,
  -- False until the first load is whole.
  ready boolean not null default false,
  -- True once an apply has installed the capture and left the load to a worker.
  background boolean not null default false,
  -- Why the last attempt failed, or empty.
  last_error text not null default '',
  -- How many attempts in a row have failed, and when a worker may make the next.
  failures integer not null default 0,
  retry_at timestamptz,
  -- Empty for a table of this database. For one that goes into bundles, its policy's id.
  outlet text not null,
  -- A target table has one owner.
  unique (target_schema, target_table, outlet)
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
  -- The exported source snapshot in which other workers may copy it, while the load that exported it lives.
  snapshot text not null default '',
  primary key (table_id, number)
);

-- Target tables that we write or once wrote, and so may bring into line with a source.
create table replication.claims (
  relation regclass primary key,
  -- True if we created the table, and so may alter it.
  made boolean not null,
  -- The layout that it had when its definition was destroyed.
  layout jsonb,
  -- For a two-way table, what the hashes in replication.agreed were made from.
  basis jsonb
);

-- The rows of a restricted table, or of one that others depend on, that were in scope at some position.
create table replication.members (
  policy_id uuid not null references replication.policies on delete cascade,
  -- What positions know them by.
  digest text not null,
  -- Sorted hashes of their keys, eight bytes each.
  hashes bytea not null,
  primary key (policy_id, digest)
);
alter table replication.members alter hashes set storage external;

-- Target rows that have left the scope and have had their final state.
create table replication.departed (
  relation regclass not null references replication.claims on delete cascade,
  key text[] collate "C" not null,
  -- The site made up the key, and it has not been seen to belong. It gets no final state.
  stranger bool not null default false,
  primary key (relation, key)
);

-- For each row of a two-way table, the version that this end and the source last had in common, or that this end last sent.
create table replication.agreed (
  relation regclass not null references replication.claims on delete cascade,
  key text[] collate "C" not null,
  -- 0 stands for no row.
  hash bigint not null,
  -- True if the source's version was passed over for an edit here, and must be asked for again.
  stale boolean not null default false,
  -- For each bundle that carried an edit and that the source has yet to acknowledge: its sequence, then the hash that it was based on.
  unacknowledged bigint[] not null default '{}',
  primary key (relation, key)
);

-- Chains of bundles: those of a policy on its source, and those that a site imports.
create table replication.streams (
  -- The policy's id.
  id uuid primary key,
  name text not null,
  -- The last bundle written here, and the last imported: sequence, hash and time.
  sent jsonb not null,
  received jsonb not null
);

-- The tables that a site has from a stream.
create table replication.imported (
  stream_id uuid not null references replication.streams on delete cascade,
  target_schema text not null,
  target_table text not null,
  -- As the last bundle described it, and as the table took that.
  definition jsonb not null,
  layout jsonb not null,
  -- The latest that its rows were given.
  stamp jsonb not null,
  primary key (target_schema, target_table)
);

-- The latest runs of each policy. A continuous policy has one row for each minute in which it wrote.
create table replication.runs (
  id bigint generated by default as identity,
  policy_id uuid not null references replication.policies on delete cascade,
  -- What started it.
  cause text not null,
  started_at timestamptz not null,
  finished_at timestamptz not null default clock_timestamp(),
  rows_inserted bigint not null,
  rows_updated bigint not null,
  rows_deleted bigint not null,
  -- Why it failed for some tables or for all, or empty.
  error text not null,
  primary key (policy_id, id)
) with (fillfactor = 70);

-- What request_sync has asked for and no worker has yet served.
create table replication.requests (
  id bigint generated always as identity primary key,
  table_id bigint not null references replication.tables on delete cascade,
  -- One row, some rows or a comparison. With none of the three, the table's pending changes.
  key text,
  condition text,
  compare boolean not null,
  priority integer not null,
  requested_at timestamptz not null default now(),
  -- Put off after a failure that may pass.
  not_before timestamptz not null default '-infinity'
);
create index on replication.requests (table_id, not_before);

create function replication.request_sync(
  target_table text, key anycompatible default null::text, "where" text default null, "full" boolean default false, priority integer default 0)
returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp set datestyle = iso set intervalstyle = postgres as $$
declare
  name text[] := parse_ident(request_sync.target_table);
  table_id bigint;
  request bigint;
  -- The condition without its strings and quoted names.
  bare text := regexp_replace("where", $re$'[^']*'|"[^"]*"$re$, ' x ', 'g');
begin
  if cardinality(name) = 1 then
    name := 'public'::text || name;
  end if;
  select t.id into table_id from replication.tables t where array[t.target_schema, t.target_table] = name;
  if table_id is null then
    raise undefined_table using message = format('%s is not a replicated table. Name it as it is on the target', request_sync.target_table);
  end if;
  if num_nonnulls(key, "where", nullif("full", false)) > 1 then
    raise invalid_parameter_value using message = 'Pass only one of key, "where" and "full"';
  end if;
  if octet_length(concat(key, "where")) > 8192 then
    raise program_limit_exceeded using message = 'A key or condition is longer than 8192 bytes. Make several requests';
  end if;
  -- The condition runs with the worker's privileges, so others get no function, cast or subquery.
  if not pg_has_role(session_user, current_user, 'member') and (
    strpos("where", chr(92)) > 0 or regexp_replace(bare, '\m\d+\.\d+\M', '0', 'g') !~ '^[A-Za-z0-9_\s(),<>=!-]*$'
    or bare ~* '--|(select|table|values|with)\M(?<![a-z_](select|table|values|with))' or bare ~* '\m(?!(and|or|not|in)\M)\w+\s*\(')
  then
    raise insufficient_privilege using message = format('Only role %I may pass any SQL as "where". '
      'Compare columns with constants, using AND, OR, NOT, IN, IS NULL, BETWEEN and LIKE', current_user);
  end if;
  if (select max(r.id) - min(r.id) from replication.requests r) >= 100000 and exists (select from replication.requests offset 100000) then
    raise program_limit_exceeded using message = '100,000 requests are waiting. Start a worker, or mend the table that it cannot serve';
  end if;
  -- concat calls only the type's output function, where a cast could be the caller's code.
  -- Several policies that write bundles may have the table.
  with added as (
    insert into replication.requests (table_id, key, condition, compare, priority)
    select t.id, case when num_nulls(key) = 0 then concat(key) end, "where", "full" is true, coalesce(priority, 0)
    from replication.tables t where array[t.target_schema, t.target_table] = name
    returning id)
  select max(id) into request from added;
  return request;
end $$;
revoke all on function replication.request_sync from public;
