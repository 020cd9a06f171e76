terraform import replication_policy.shop target/shop
