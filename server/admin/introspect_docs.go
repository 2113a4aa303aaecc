package admin

import (
	"slices"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/syntax"
)

func commandDocs(c call) error {
	if len(c.Args) > maxDescribed {
		return errTooManyDescribed
	}
	writeDocs(c.Reply, c.askedCommands())
	return nil
}

func writeDocs(r resp.Reply, commands []*command.Spec) {
	all := command.BeginMap(r)
	for _, cmd := range commands {
		if cmd == nil {
			continue
		}
		docs := command.BeginMap(all.Key(cmd.Name))
		docs.Text("summary", cmd.Summary)
		docs.Text("since", cmd.Since)
		docs.Text("group", cmd.Group)
		if cmd.Module != nil {
			docs.Text("module", cmd.Module.Name)
		}
		if args := cmd.Arguments(); len(args) > 0 {
			w := argumentWriter{reply: docs.Key("arguments"), specs: keySpecOrder(cmd)}
			w.write(args)
		}
		if len(cmd.Subcommands) > 0 {
			writeDocs(docs.Key("subcommands"), cmd.Subcommands)
		}
		docs.End()
	}
	all.End()
}

// keySpecOrder returns the indexes of cmd's key specifications, in the order in
// which their keys come in a request.
func keySpecOrder(cmd *command.Spec) []int {
	var order, searched []int
	for i, spec := range cmd.Keys {
		if spec.Find != nil {
			searched = append(searched, i)
		} else {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmd.Keys[a].First - cmd.Keys[b].First })
	return append(order, searched...)
}

type argumentWriter struct {
	reply resp.Reply
	// specs are those of the keys still to come. The last serves all the rest.
	specs []int
}

func (w *argumentWriter) write(args []syntax.Arg) {
	w.reply.Array(len(args))
	for _, arg := range args {
		m := command.BeginMap(w.reply)
		m.Text("name", arg.Name)
		m.Text("type", string(arg.Type))
		if arg.Args == nil {
			m.Text("display_text", arg.Name)
		}
		if arg.Type == syntax.Key && len(w.specs) > 0 {
			m.Key("key_spec_index").Int(int64(w.specs[0]))
			w.specs = w.specs[min(1, len(w.specs)-1):]
		}
		m.Text("token", arg.Token)
		m.Text("summary", arg.Summary)
		var flags []string
		if arg.Optional {
			flags = append(flags, "optional")
		}
		if arg.Multiple {
			flags = append(flags, "multiple")
		}
		if flags != nil {
			command.WriteNames(m.Key("flags"), "", flags)
		}
		if arg.Args != nil {
			m.Key("arguments")
			w.write(arg.Args)
		}
		m.End()
	}
}
