GRANT CREATE ON DATABASE warehouse TO replicator; -- for schema replication, and for the schemas of the tables
