terraform import replication_schema.archive target/nightly/archive
