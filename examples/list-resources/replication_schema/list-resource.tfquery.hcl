list "replication_schema" "all" {
  provider         = replication
  include_resource = true
}
