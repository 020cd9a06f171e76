# Keeps a staging copy that has only the listed tables, with personal data masked on the source.
terraform {
  required_providers {
    replication = { source = "terraform.local/replication/replication" }
  }
}

variable "name" {
  description = "The policy's name."
  type        = string
}

variable "source_database" {
  description = "The database to read, by its name in the provider."
  type        = string
  default     = "source"
}

variable "target_database" {
  description = "The database to write."
  type        = string
  default     = "target"
}

variable "schedule" {
  type    = string
  default = "@daily"
}

variable "tables" {
  description = "By source table: what to hide."
  type = map(object({
    where           = optional(string)
    masks           = optional(map(string), {})
    exclude_columns = optional(list(string), [])
  }))
}

resource "replication_policy" "this" {
  name     = var.name
  source   = var.source_database
  target   = var.target_database
  schedule = var.schedule
}

resource "replication_table" "this" {
  for_each        = var.tables
  policy          = replication_policy.this.id
  source_table    = each.key
  where           = each.value.where
  masks           = each.value.masks
  exclude_columns = each.value.exclude_columns
  copy_indexes    = true
}

output "policy" {
  value = replication_policy.this.id
}
