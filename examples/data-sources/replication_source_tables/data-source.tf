data "replication_source_tables" "public" {
  schema = "public"
}

resource "replication_table" "copy" {
  for_each     = data.replication_source_tables.public.tables
  policy       = replication_policy.shop.id
  source_table = each.key
  target_table = "copy.${each.value.name}"
}
