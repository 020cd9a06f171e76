terraform {
  required_providers {
    replication = { source = "terraform.local/replication/replication" }
  }
}

locals {
  vessels = {
    aurora   = { id = 1, target = "aurora", directory = null }           # connected, as REPLICATION_DATABASE_AURORA
    borealis = { id = 2, target = null, directory = "bundles/borealis" } # gets files
  }
  tables  = ["crew", "contracts", "certificate_types", "certificates"]
}

resource "replication_policy" "vessel" {
  for_each   = local.vessels
  name       = each.key
  target     = each.value.target
  directory  = each.value.directory
  parameters = { vessel = each.value.id }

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
  two_way      = each.value[1] == "certificates"
}
