package config

import "math"

// Settings of passwords and permissions.
var (
	RequirePass = text(Row{Name: "requirepass", Secret: true,
		Doc: "The password of the default user. With none, clients need not authenticate."})
	User = lines(Row{Name: "user", Secret: true,
		Doc: "A user's name and ACL rules. It cannot be combined with `aclfile`."})
	ACLFile = path(Row{Name: "aclfile",
		Doc: "The file of users that is read at the start and by `ACL LOAD`, and written by `ACL SAVE`."})
	ACLPubSubDefault = choice(Row{Name: "acl-pubsub-default", Default: "resetchannels",
		Doc: "Whether a new user or selector may use no channel (`resetchannels`) or all (`allchannels`)."}, "allchannels", "resetchannels")
	ACLLogMaxLen = integer(Row{Name: "acllog-max-len", Default: "128",
		Doc: "The most entries that `ACL LOG` keeps."}, 0, math.MaxInt64)
)

// EnableDebugCommand says who may use DEBUG.
var EnableDebugCommand = choice(Row{Name: "enable-debug-command", Default: "no", Fixed: true,
	Doc: "Who may use `DEBUG`: nobody, every client, or those on loopback or the Unix socket."}, "no", "yes", "local")
