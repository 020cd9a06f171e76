GRANT USAGE ON SCHEMA sales TO replicator;
GRANT SELECT ON sales.orders TO replicator;
