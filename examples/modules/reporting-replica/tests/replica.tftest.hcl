# Needs the tables of examples/quickstart/shop.sql on the source.
variables {
  name = "reporting"
}

run "loads_every_table" {
  assert {
    condition     = output.tables == ["public.customers", "public.orders"]
    error_message = "A table is missing."
  }
}

run "warns_of_lag" {
  variables {
    max_lag_seconds = 0
  }
  expect_failures = [check.lag]
}
