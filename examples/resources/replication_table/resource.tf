resource "replication_table" "orders" {
  policy       = replication_policy.shop.id
  source_table = "public.orders"
}

# Adds customers.changed_at on the source, and follows it.
resource "replication_table" "customers" {
  policy            = replication_policy.shop.id
  source_table      = "public.customers"
  method            = "modified_at"
  cursor            = "changed_at"
  install_watermark = true
}
