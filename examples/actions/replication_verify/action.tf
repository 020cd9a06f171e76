# terraform apply -invoke=action.replication_verify.shop
action "replication_verify" "shop" {
  config {
    policy = replication_policy.shop.id
  }
}
