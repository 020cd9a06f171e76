resource "replication_table" "order_history" {
  policy        = replication_policy.shop.id
  source_table  = "orders"
  target_table  = "history.orders"
  mode          = "history"
  track_columns = ["total"]
  retention     = "365d"
}
