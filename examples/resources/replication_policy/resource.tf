resource "replication_policy" "shop" {
  name = "shop"
}
