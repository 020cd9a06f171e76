list "replication_table" "all" {
  provider         = replication
  include_resource = true
}
