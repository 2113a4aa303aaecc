package main

import "slices"

// variant is a way to set up the servers that run the families.
type variant struct {
	name     string
	families []family
	modes    []string
	// alone and against are as for a group.
	alone   bool
	against string
	// start adds the servers of one column to n. Each Moonbase gets the module.
	start func(n *nodes, program string, firstColumn bool, module string) error
}

// emptyTrigger costs only what any trigger does.
const emptyTrigger = `redis.register_trigger{name = 'empty', prefix = '', after = function() end}`

var variants = []*variant{
	{families: families, modes: modes, start: (*nodes).startPinned},
	{name: "standard", families: standardFamilies, modes: modes, alone: true, start: (*nodes).startPinned},
	{name: "trigger", families: families, modes: modes, against: "no trigger",
		start: func(n *nodes, program string, watched bool, module string) error {
			if watched {
				module += emptyTrigger
			}
			return n.startPinned(program, true, module)
		}},
	{name: "deployed", families: families, modes: []string{inModule}, against: "folder",
		start: func(n *nodes, program string, deployed bool, module string) error {
			if !deployed {
				return n.startPinned(program, true, module)
			}
			if err := n.startPinned(program, true, ""); err != nil {
				return err
			}
			return (*n)[0].Do(ctx, "MODULE", "DEPLOY", "bench.lua", module).Err()
		}},
	{name: "raft", families: slices.Concat(standardFamilies, families), modes: modes, against: "standalone",
		start: func(n *nodes, program string, inCluster bool, module string) error {
			if inCluster {
				return n.startShard(program, row{module: module})
			}
			if err := n.add(program, true); err != nil {
				return err
			}
			return (*n)[0].withModule(row{module: module})
		}},
}

func (n *nodes) startPinned(program string, moonbase bool, module string) error {
	s, err := start(program, moonbase, true, nil)
	if err != nil {
		return err
	}
	*n = append(*n, s)
	return s.withModule(row{module: module})
}
