package config

// Databases is the one setting of the keyspace.
var Databases = integer(Row{Name: "databases", Default: "16", Fixed: true,
	Doc: "The number of databases."}, 1, 16384)
