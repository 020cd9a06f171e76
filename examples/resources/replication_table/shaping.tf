resource "replication_table" "early_customers" {
  policy         = replication_policy.shop.id
  source_table   = "customers"
  target_table   = "staging.customers"
  where          = "id <= 100"
  columns        = ["id", "name"]
  masks          = { name = "'Customer ' || id" }
  rename_columns = { name = "alias" }
}
