package config

// Settings of durability.
var (
	Dir = text(Row{Name: "dir", Default: ".", Fixed: true,
		Doc: "The folder that holds the data files."})
	Save = words(Row{Name: "save",
		Doc: "Pairs of seconds and changes after which a snapshot is saved."})
	AppendOnly = boolean(Row{Name: "appendonly", Default: "yes",
		Doc: "Whether every write goes to the append-only file."})
	AppendFsync = choice(Row{Name: "appendfsync", Default: "always",
		Doc: "When the append-only file is synced to disk."}, "always", "everysec", "no")
)
