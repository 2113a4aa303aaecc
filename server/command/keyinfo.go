package command

import "moonbase/datatypes/resp"

// KeyUse is one key of a request, and what the request does with it.
type KeyUse struct {
	Key   []byte
	Flags KeyFlags
}

// KeyUses lists the keys in args, which must fit cmd's arity.
func (cmd *Spec) KeyUses(args [][]byte) (uses []KeyUse) {
	for _, spec := range cmd.Keys {
		flags := spec.FlagsFor(args)
		for _, i := range spec.AppendIndexes(nil, args) {
			uses = append(uses, KeyUse{args[i], flags})
		}
	}
	return uses
}

// Names lists the flags as COMMAND INFO shows them.
func (flags KeyFlags) Names() (names []string) {
	for i, name := range []string{"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key"} {
		if flags&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// KeyRange gives the keys as one run, which is all that older clients understand.
// movable says that there are others.
func (cmd *Spec) KeyRange() (first, last, step int, movable bool) {
	if m := cmd.Module; m != nil {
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

// Write describes spec as COMMAND INFO does. For keys that only Find can locate,
// the answer is "unknown", which sends a client to COMMAND GETKEYS.
func (spec *KeySpec) Write(r resp.Reply) {
	flags := spec.Flags.Names()
	if spec.Vary != nil {
		flags = append(flags, "variable_flags")
	}
	r.Map(3)
	r.BulkString("flags")
	WriteNames(r, "", flags)

	step := func(name, kind string) *OpenMap {
		r.BulkString(name)
		r.Map(2)
		r.BulkString("type")
		r.BulkString(kind)
		r.BulkString("spec")
		return BeginMap(r)
	}
	if spec.First == 0 {
		step("begin_search", "unknown").End()
		step("find_keys", "unknown").End()
		return
	}
	begin := step("begin_search", "index")
	begin.Key("index").Int(int64(spec.First))
	begin.End()

	if spec.Counted {
		find := step("find_keys", "keynum")
		find.Key("keynumidx").Int(0)
		find.Key("firstkey").Int(1)
		find.Key("keystep").Int(int64(spec.Step))
		find.End()
		return
	}
	last := spec.Last
	if last > 0 {
		last -= spec.First
	}
	find := step("find_keys", "range")
	find.Key("lastkey").Int(int64(last))
	find.Key("keystep").Int(int64(spec.Step))
	find.Key("limit").Int(0)
	find.End()
}
