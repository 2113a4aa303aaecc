package command

import "moonbase/datatypes/resp"

// keyUse is one key of a request, and what the request does with it.
type keyUse struct {
	key   []byte
	flags KeyFlags
}

// keyUses lists the keys in args, which must fit cmd's arity.
func (cmd *Command) keyUses(args [][]byte) (uses []keyUse) {
	for _, spec := range cmd.Keys {
		flags := spec.flagsFor(args)
		for _, i := range spec.appendIndexes(nil, args) {
			uses = append(uses, keyUse{args[i], flags})
		}
	}
	return uses
}

func (flags KeyFlags) names() (names []string) {
	for i, name := range []string{"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key"} {
		if flags&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// keyRange gives the keys as one run, which is all that older clients understand.
// movable says that there are others.
func (cmd *Command) keyRange() (first, last, step int, movable bool) {
	if m := cmd.module; m != nil {
		return m.FirstKey, m.LastKey, min(m.FirstKey, 1), m.MovableKeys
	}
	for _, spec := range cmd.Keys {
		switch {
		case spec.First == 0 || spec.Counted:
			movable = true
		case first == 0:
			first, last, step, movable = spec.First, spec.Last, spec.Step, movable || spec.Find != nil
		case spec.First == last+1 && spec.Step == 1 && step == 1:
			last = spec.Last
		default:
			movable = true
		}
	}
	return first, last, step, movable
}

// write describes spec as COMMAND INFO does. For keys that only Find can locate,
// the answer is "unknown", which sends a client to COMMAND GETKEYS.
func (spec *KeySpec) write(r resp.Reply) {
	flags := spec.Flags.names()
	if spec.Vary != nil {
		flags = append(flags, "variable_flags")
	}
	r.Map(3)
	r.BulkString("flags")
	writeNames(r, "", flags)

	step := func(name, kind string) *openMap {
		r.BulkString(name)
		r.Map(2)
		r.BulkString("type")
		r.BulkString(kind)
		r.BulkString("spec")
		return beginMap(r)
	}
	if spec.First == 0 {
		step("begin_search", "unknown").end()
		step("find_keys", "unknown").end()
		return
	}
	begin := step("begin_search", "index")
	begin.key("index").Int(int64(spec.First))
	begin.end()

	if spec.Counted {
		find := step("find_keys", "keynum")
		find.key("keynumidx").Int(0)
		find.key("firstkey").Int(1)
		find.key("keystep").Int(int64(spec.Step))
		find.end()
		return
	}
	last := spec.Last
	if last > 0 {
		last -= spec.First
	}
	find := step("find_keys", "range")
	find.key("lastkey").Int(int64(last))
	find.key("keystep").Int(int64(spec.Step))
	find.key("limit").Int(0)
	find.end()
}
