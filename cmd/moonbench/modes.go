package main

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
)

// shape is how much data a family's commands work on.
type shape struct {
	name               string
	collections, items int
}

var (
	small = shape{"small", 100, 10}
	large = shape{"large", 1, 1e6}
)

// A mode is a way to send a line. The peers run a script in place of a module.
const direct, inMulti, inScript, inModule = "direct", "multi", "script", "module"

var modes = []string{direct, inMulti, inScript, inModule}

func init() {
	for _, v := range variants {
		for _, f := range v.families {
			for _, size := range []shape{small, large} {
				for _, mode := range v.modes {
					groups = append(groups, familyGroup(v, f, size, mode))
				}
			}
		}
	}
}

// familyGroup is wide/VARIANT/SHAPE/FAMILY/MODE. Reading a whole large collection is timed directly only.
func familyGroup(v *variant, f family, size shape, mode string) group {
	g := group{name: path.Join(wide, v.name, size.name, f.name, mode), unit: "CPU µs", alone: v.alone, against: v.against}
	for i, line := range f.lines() {
		if i < len(f.calls) || size == small || mode == direct {
			g.rows = append(g.rows, row{name: strings.ReplaceAll(line, value32, "v"), command: line})
		}
	}
	g.compare = func(r row, programs []string) ([][]float64, error) {
		if err := stocked.start(programs, v, f, size); err != nil {
			return nil, err
		}
		return stocked.compare(r.command, mode)
	}
	return g
}

func (f family) lines() []string { return slices.Concat(f.calls, f.whole) }

// fleet is a server for each column, with one family's data.
type fleet struct {
	variant *variant
	family  family
	size    shape
	servers []*server
	wires   [][]wire
	all     nodes // With the other members of a cluster.
}

// stocked stays up from row to row, since filling it takes longer than a run.
var stocked fleet

func (f *fleet) stop() {
	for _, s := range f.all {
		s.stop()
	}
	*f = fleet{}
}

func (f *fleet) start(programs []string, v *variant, of family, size shape) error {
	if f.variant == v && f.family.name == of.name && f.size == size {
		return nil
	}
	f.stop()
	f.variant, f.family, f.size = v, of, size
	var module string
	for i, line := range of.lines() {
		module += parse(line).module(moduleCommand(i))
	}
	data := size.stock(of)
	for i, program := range programs {
		var n nodes
		err := v.start(&n, program, i == 0, module)
		if f.all = append(f.all, n...); err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
		wires, err := n[0].dial(8)
		if f.servers, f.wires = append(f.servers, n[0]), append(f.wires, wires); err == nil {
			err = send(wires[0], data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
	}
	return nil
}

func moduleCommand(line int) string { return "bench.line" + strconv.Itoa(line) }

// send sends pipelines one after the other.
func send(w wire, pipelines [][]byte) error {
	for i := range pipelines {
		if err := exchange([]wire{w}, pipelines[i:], true); err != nil {
			return err
		}
	}
	return nil
}

// stock returns the pipelines that make a family's collections.
func (size shape) stock(f family) (pipelines [][]byte) {
	var pipeline []byte
	fill, finish := parse(f.fill), parse(f.finish)
	for collection := range size.collections {
		for item := 1; item <= size.items; item++ {
			if pipeline = size.appendRequests(pipeline, fill, collection, item); len(pipeline) > 64<<10 {
				pipelines, pipeline = append(pipelines, endPipeline(pipeline)), nil
			}
		}
		pipeline = size.appendRequests(pipeline, finish, collection, 0)
	}
	return append(pipelines, endPipeline(pipeline))
}

// compare has each server in turn run a line, and returns what one of those cost in each round.
func (f *fleet) compare(line, mode string) ([][]float64, error) {
	connections, depth, steps := len(f.wires[0]), 32, 64
	if f.size == large && slices.Contains(f.family.whole, line) {
		connections, depth, steps = 1, 1, 1
	}
	pipelines := make([][][]byte, len(f.servers))
	for i, s := range f.servers {
		requests, err := f.inMode(s, line, mode)
		if err != nil {
			return nil, err
		}
		for range steps * connections {
			var pipeline []byte
			for range depth {
				pipeline = f.size.appendRequests(pipeline, requests, rand.IntN(f.size.collections), 1+rand.IntN(f.size.items))
			}
			pipelines[i] = append(pipelines[i], endPipeline(pipeline))
		}
		if err := exchange(f.wires[i][:connections], pipelines[i], true); err != nil { // The warm-up.
			return nil, fmt.Errorf("%s: %w", s.program, err)
		}
	}
	samples := make([][]float64, len(f.servers))
	for range *rounds {
		for i, s := range f.servers {
			cost, err := s.cpuPerStep(func(step int) error {
				return exchange(f.wires[i][:connections], pipelines[i][step%steps*connections:], false)
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.program, err)
			}
			samples[i] = append(samples[i], cost/float64(connections*depth))
		}
	}
	return samples, nil
}

// inMode returns the requests that run a line on a server.
func (f *fleet) inMode(s *server, line, mode string) (requests, error) {
	r := parse(line)
	keys, args := r.variables()
	switch {
	case mode == direct:
		return r, nil
	case mode == inMulti:
		return parse("MULTI; " + line + "; EXEC"), nil
	case mode == inModule && s.moonbase:
		return requests{slices.Concat([]string{moduleCommand(slices.Index(f.family.lines(), line))}, keys, args)}, nil
	}
	sha, err := s.ScriptLoad(ctx, r.lua("KEYS[%d]", "ARGV[%d]")).Result()
	return requests{slices.Concat([]string{"EVALSHA", sha, strconv.Itoa(len(keys))}, keys, args)}, err
}
