# Keeps whole schemas on a reporting database, and warns when they fall behind.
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

variable "schemas" {
  description = "The schemas to replicate."
  type        = set(string)
  default     = ["public"]
}

variable "schedule" {
  type    = string
  default = "continuous"
}

variable "max_lag_seconds" {
  description = "The lag past which every plan and apply warns."
  type        = number
  default     = 300
}

resource "replication_policy" "this" {
  name     = var.name
  source   = var.source_database
  target   = var.target_database
  schedule = var.schedule
}

resource "replication_schema" "this" {
  for_each      = var.schemas
  policy        = replication_policy.this.id
  source_schema = each.key
}

data "replication_status" "this" {
  policy     = replication_policy.this.id
  depends_on = [replication_schema.this]
}

check "lag" {
  assert {
    condition     = data.replication_status.this.healthy && coalesce(data.replication_status.this.lag_seconds, 0) <= var.max_lag_seconds
    error_message = "${var.name} is unhealthy, or more than ${var.max_lag_seconds} seconds behind."
  }
}

output "policy" {
  value = replication_policy.this.id
}

output "tables" {
  value = flatten([for schema in replication_schema.this : schema.tables])
}
