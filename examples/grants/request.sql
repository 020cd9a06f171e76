GRANT USAGE ON SCHEMA replication TO application;
GRANT EXECUTE ON FUNCTION replication.request_sync TO application;
