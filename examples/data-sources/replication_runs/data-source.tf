data "replication_runs" "shop" {
  policy = replication_policy.shop.id
  limit  = 10
}

output "recent_errors" {
  value = compact(data.replication_runs.shop.runs[*].error)
}
