package config

// EnableDebugCommand says who may use DEBUG.
var EnableDebugCommand = choice(Row{Name: "enable-debug-command", Default: "no", Fixed: true,
	Doc: "Who may use `DEBUG`: nobody, every client, or those on loopback or the Unix socket."}, "no", "yes", "local")
