# terraform apply -invoke=action.replication_sync.large_orders
action "replication_sync" "large_orders" {
  config {
    policy = replication_policy.shop.id
    tables = ["orders"]
    where  = "total > 400"
  }
}
