-- Edits from sites that were not taken, and rows here that an edit overwrote. Delete a row once you have dealt with it.
create table replication.conflicts (
  id bigint generated always as identity primary key,
  at timestamptz not null default clock_timestamp(),
  -- The policy's id, which names the site.
  policy text not null,
  source_table text not null,
  key text[] not null,
  -- "conflict" if both ends had changed the row, and otherwise why the edit was rejected.
  reason text not null,
  -- Whose version stayed: "source" or "target".
  winner text not null,
  -- NULL where that end had no row.
  source_row jsonb,
  target_row jsonb,
  -- The replicated table: its policy's uuid and its name on the target.
  consumer text not null,
  -- Keeps an edit that is sent twice from being recorded twice.
  digest text not null unique
);
create index on replication.conflicts (consumer);

-- Edits that were taken and that a trigger or default here then changed. The site's next edit is based on its own version.
create table replication.rewrites (
  consumer text not null,
  key text[] collate "C" not null,
  target_hash bigint not null,
  source_hash bigint not null,
  primary key (consumer, key)
);
