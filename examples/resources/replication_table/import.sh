terraform import replication_table.orders target/shop/public.orders
