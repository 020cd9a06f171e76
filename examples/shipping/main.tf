terraform {
  required_providers {
    replication = { source = "terraform.local/replication/replication" }
  }
}

locals {
  # Each key is a database, such as REPLICATION_DATABASE_AURORA.
  vessels = { aurora = 1, borealis = 2 }
  tables  = ["crew", "contracts", "certificate_types", "certificates"]
}

resource "replication_policy" "vessel" {
  for_each   = local.vessels
  name       = each.key
  target     = each.key
  parameters = { vessel = each.value }

  restrictions = {
    crew = {
      on_leave = "send_last"
      where    = <<-SQL
        exists (
          select from public.crew_routes c join public.routes r on r.id = c.route_id
          where c.crew_id = crew.id and r.vessel_id = @vessel
            and r.starts_on <= current_date + 21 and r.ends_on >= current_date)
      SQL
    }
    certificate_types = { where = "name <> 'medical'" }
  }
}

resource "replication_table" "vessel" {
  for_each     = { for pair in setproduct(keys(local.vessels), local.tables) : join("/", pair) => pair }
  policy       = replication_policy.vessel[each.value[0]].id
  source_table = each.value[1]
}
