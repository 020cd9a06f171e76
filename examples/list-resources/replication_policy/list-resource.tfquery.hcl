list "replication_policy" "all" {
  provider         = replication
  include_resource = true
}
