terraform {
  required_providers {
    replication = { source = "terraform.local/replication/replication" }
  }
}

variable "source_url" { type = string } # postgres://app@db.example.com/shop
variable "target_url" { type = string } # host=dw.example.com user=etl dbname=warehouse

variable "password" {
  type      = string
  ephemeral = true
}

provider "replication" {
  databases = {
    source = { url = var.source_url, password = var.password }
    target = { url = var.target_url }
  }
}
