resource "replication_policy" "shop" {
  name     = "shop"
  schedule = "continuous"
}

resource "replication_policy" "nightly" {
  name      = "nightly"
  schedule  = "30 2 * * *"
  time_zone = "Europe/Berlin"
}
