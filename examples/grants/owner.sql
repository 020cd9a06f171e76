GRANT shop_owner TO replicator;              -- the role that owns the tables and their schema
GRANT CREATE ON DATABASE shop TO replicator; -- for schema replication
