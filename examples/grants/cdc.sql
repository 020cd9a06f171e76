GRANT shop_owner TO replicator;              -- the role that owns the tables and their schema
GRANT CREATE ON DATABASE shop TO replicator; -- for the publication
ALTER ROLE replicator REPLICATION;           -- for the slot
