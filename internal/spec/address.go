package spec

// ProviderAddress is the source by which a configuration requires the provider.
const ProviderAddress = "terraform.local/replication/replication"
