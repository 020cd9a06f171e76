terraform {
  required_providers {
    replication = { source = "terraform.local/replication/replication" }
  }
}

# The databases come from REPLICATION_DATABASE_SOURCE and REPLICATION_DATABASE_TARGET.
resource "replication_policy" "shop" {
  name     = "shop"
  schedule = "continuous"
}

resource "replication_table" "shop" {
  for_each     = toset(["customers", "orders"])
  policy       = replication_policy.shop.id
  source_table = each.key
}

data "replication_status" "shop" {
  policy     = replication_policy.shop.id
  depends_on = [replication_table.shop]
}

output "healthy" {
  value = data.replication_status.shop.healthy
}
