package config

// RenameCommand has a line for each command that clients know by another name.
var RenameCommand = lines(Row{Name: "rename-command", Secret: true,
	Doc: "A command and its new name, or `\"\"` to remove it. ACL rules do this better."})
