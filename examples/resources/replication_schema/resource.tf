resource "replication_schema" "archive" {
  policy        = replication_policy.nightly.id
  source_schema = "public"
  target_schema = "archive"
  exclude       = ["cust*"]
  mode          = "upsert"
}
