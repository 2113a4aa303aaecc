package command

import (
	"slices"

	"moonbase/datatypes/resp"
	"moonbase/modules"
	"moonbase/server/syntax"
)

// Arguments returns what follows the command's name, from its Syntax or from
// its module's declaration. It panics on a malformed Syntax, which a test rules out.
func (cmd *Command) Arguments() []syntax.Arg {
	if cmd.module != nil {
		args := make([]syntax.Arg, len(cmd.module.Args))
		for i, declared := range cmd.module.Args {
			args[i] = moduleArgument(declared)
		}
		return args
	}
	args, err := syntax.Parse(cmd.Syntax)
	if err != nil {
		panic(err)
	}
	return args
}

func moduleArgument(declared modules.Arg) syntax.Arg {
	arg := syntax.Arg{
		Name: declared.Name, Type: syntax.Type(declared.Type.String()), Token: declared.Token,
		Optional: declared.Optional, Multiple: declared.Multiple,
	}
	for _, choice := range declared.Choices {
		arg.Type, arg.Args = syntax.OneOf, append(arg.Args, syntax.Arg{Name: choice, Type: syntax.PureToken, Token: choice})
	}
	return arg
}

func commandDocs(c *Call) error {
	if len(c.args) > maxDescribed {
		return errTooManyDescribed
	}
	writeDocs(c.reply, c.askedCommands())
	return nil
}

func writeDocs(r resp.Reply, commands []*Command) {
	all := beginMap(r)
	for _, cmd := range commands {
		if cmd == nil {
			continue
		}
		docs := beginMap(all.key(cmd.Name))
		docs.text("summary", cmd.Summary)
		docs.text("since", cmd.Since)
		docs.text("group", cmd.Group)
		var declared []modules.Arg
		if cmd.module != nil {
			docs.text("module", cmd.module.Module)
			declared = cmd.module.Args
		}
		if args := cmd.Arguments(); len(args) > 0 {
			w := argumentWriter{reply: docs.key("arguments"), specs: keySpecOrder(cmd)}
			w.write(args, declared)
		}
		if len(cmd.Subcommands) > 0 {
			writeDocs(docs.key("subcommands"), cmd.Subcommands)
		}
		docs.end()
	}
	all.end()
}

// keySpecOrder returns the indexes of cmd's key specifications, in the order in
// which their keys come in a request.
func keySpecOrder(cmd *Command) []int {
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

// write describes args. declared is nil, or has a module's declaration of each.
func (w *argumentWriter) write(args []syntax.Arg, declared []modules.Arg) {
	w.reply.Array(len(args))
	for i, arg := range args {
		m := beginMap(w.reply)
		m.text("name", arg.Name)
		m.text("type", string(arg.Type))
		if arg.Args == nil {
			m.text("display_text", arg.Name)
		}
		if arg.Type == syntax.Key && len(w.specs) > 0 {
			m.key("key_spec_index").Int(int64(w.specs[0]))
			w.specs = w.specs[min(1, len(w.specs)-1):]
		}
		m.text("token", arg.Token)
		if declared != nil {
			m.text("summary", declared[i].Summary)
		}
		var flags []string
		if arg.Optional {
			flags = append(flags, "optional")
		}
		if arg.Multiple {
			flags = append(flags, "multiple")
		}
		if flags != nil {
			writeNames(m.key("flags"), "", flags)
		}
		if arg.Args != nil {
			m.key("arguments")
			w.write(arg.Args, nil)
		}
		m.end()
	}
}
