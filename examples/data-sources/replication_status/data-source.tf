data "replication_status" "shop" {
  policy     = replication_policy.shop.id
  depends_on = [replication_table.orders]
}

check "orders_are_fresh" {
  assert {
    condition     = data.replication_status.shop.tables["public.orders"].lag_seconds < 600
    error_message = "public.orders is more than ten minutes behind."
  }
}
