# Needs the tables of examples/quickstart/shop.sql on the source.
variables {
  name = "staging"
  tables = {
    customers = { masks = { name = "md5(name)" } }
    orders    = { where = "id <= 1000", exclude_columns = ["total"] }
  }
}

run "loads_the_listed_tables" {
  assert {
    condition     = alltrue([for table in replication_table.this : table.effective_method == "trigger" && length(table.drift) == 0])
    error_message = "A table is not being followed."
  }
}
