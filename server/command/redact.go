package command

import (
	"bytes"
	"slices"

	"moonbase/server/acl"
	"moonbase/server/config"
)

var redactedArg = []byte(acl.Redacted)

// Redacted returns a request as MONITOR, SLOWLOG and errors may show it. It goes by
// the words alone, so it also serves for requests that are malformed or disabled.
func Redacted(args [][]byte) [][]byte {
	shown := slices.Clone(args)
	rest := shown
	for len(rest) > 3 { // Some commands take another as their arguments.
		if IsWord(rest[0], "acl") && IsWord(rest[1], "dryrun") {
			rest = rest[3:]
		} else if IsWord(rest[0], "command") && (IsWord(rest[1], "getkeys") || IsWord(rest[1], "getkeysandflags")) {
			rest = rest[2:]
		} else {
			break
		}
	}
	switch name := rest[0]; {
	case len(rest) == 1:
	case IsWord(name, "auth"):
		hide(rest[1:])
	case IsWord(name, "hello"), IsWord(name, "migrate"):
		hideCredentials(rest)
	case IsWord(name, "config") && !IsWord(rest[1], "get"):
		hideSettings(rest[1:])
	case IsWord(name, "module") && IsWord(rest[1], "deploy"):
		hide(rest[2:])
	case IsWord(name, "acl") && !IsWord(rest[1], "cat") && !IsWord(rest[1], "log") && !IsWord(rest[1], "genpass"):
		hide(rest[2:])
	}
	return shown
}

func hide(args [][]byte) {
	for i := range args {
		args[i] = redactedArg
	}
}

// hideCredentials hides what follows AUTH or AUTH2 in HELLO and MIGRATE, up to the
// next option.
func hideCredentials(args [][]byte) {
	options := []string{"setname", "copy", "replace", "keys"}
	due, hiding := 0, false // So many words are credentials, whatever they look like.
	for i, arg := range args {
		switch {
		case due > 0:
			due, args[i] = due-1, redactedArg
		case IsWord(arg, "auth2"), IsWord(arg, "auth") && IsWord(args[0], "hello"):
			due, hiding = 2, true
		case IsWord(arg, "auth"):
			due, hiding = 1, true
		case slices.ContainsFunc(options, func(option string) bool { return IsWord(arg, option) }):
			hiding = false
		case hiding:
			args[i] = redactedArg
		}
	}
}

func isSecretSetting(name []byte) bool {
	row := config.Lookup(string(Clip(name, MaxQuoted)))
	return row != nil && row.Secret
}

// hideSettings hides the values of secret settings, and those of unknown ones,
// which may be misspelled. After a secret, it also hides unknown names, which may
// be the rest of it. args start with the subcommand.
func hideSettings(args [][]byte) {
	valueIsSecret, afterSecret := false, false
	for i, arg := range args {
		isName := i%2 == 1
		unknown := isName && config.Lookup(string(Clip(arg, MaxQuoted))) == nil
		if valueIsSecret || unknown && afterSecret {
			args[i] = redactedArg
		}
		secret := isSecretSetting(arg)
		valueIsSecret, afterSecret = secret || unknown, afterSecret || secret
	}
}

// redactedUnknown is Redacted for a command that does not exist, whose words may be
// a setting, or a whole request that was sent as one word.
func redactedUnknown(args [][]byte) [][]byte {
	words := bytes.Fields(Clip(args[0], MaxQuoted))
	if len(words) > 1 {
		if shown := Redacted(words); !slices.EqualFunc(shown, words, bytes.Equal) {
			return [][]byte{bytes.Join(shown, []byte(" "))}
		}
	}
	shown := Redacted(args[:min(len(args), MaxQuoted)])
	if i := slices.IndexFunc(shown, func(arg []byte) bool { return IsWord(arg, "setuser") || isSecretSetting(arg) }); i >= 0 {
		hide(shown[i+1:])
	}
	return shown
}
