// Command moonbench starts Moonbase and its peers, gives each the same work
// through redis-benchmark, and prints the figures side by side. It needs Linux.
//
//	moonbench [flags] MOONBASE [PEER...]
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	only    = flag.String("only", "", "run just the rows whose \"group/name\" matches this regular expression")
	rounds  = flag.Int("rounds", 3, "rounds to take the median of")
	seconds = flag.Float64("seconds", 1.5, "least duration of each timed run")
	client  = flag.String("client", "", "path of redis-benchmark (default: beside a peer, or on the PATH)")
)

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "moonbench:", err)
		os.Exit(1)
	}
}

func run(programs []string) error {
	if len(programs) == 0 || *rounds < 1 {
		return fmt.Errorf("usage: moonbench [flags] MOONBASE [PEER...]")
	}
	filter, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if err := findClient(programs[1:]); err != nil {
		return err
	}
	for _, g := range groups {
		g.rows = slices.DeleteFunc(slices.Clone(g.rows), func(r row) bool { return !filter.MatchString(g.name + "/" + r.name) })
		if len(g.rows) > 0 {
			if err := g.print(programs); err != nil {
				return err
			}
		}
	}
	return nil
}

func findClient(peers []string) error {
	candidates := []string{*client}
	if *client == "" {
		for _, peer := range peers {
			candidates = append(candidates, filepath.Join(filepath.Dir(peer), "redis-benchmark"))
		}
		candidates = append(candidates, "redis-benchmark")
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			*client = path
			return nil
		}
	}
	return fmt.Errorf("redis-benchmark was not found: put it on the PATH, or give -client")
}

// print measures a group and prints it as a Markdown table. Every figure is a
// cost, so the ratio is the best peer's divided by Moonbase's.
func (g group) print(programs []string) error {
	fmt.Printf("\n| %-32s |", g.name+", "+g.unit)
	for _, program := range programs {
		fmt.Printf(" %13s |", filepath.Base(program))
	}
	fmt.Printf(" ratio |\n|%s|%s------:|\n", strings.Repeat("-", 34), strings.Repeat(strings.Repeat("-", 14)+":|", len(programs)))

	product := 1.0
	for _, r := range g.rows {
		costs, err := g.medians(r, programs)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", g.name, r.name, err)
		}
		fmt.Printf("| %-32s |", r.name)
		for _, cost := range costs {
			fmt.Printf(" %13.2f |", cost)
		}
		if len(costs) == 1 {
			fmt.Println("       |")
			continue
		}
		ratio := slices.Min(costs[1:]) / costs[0]
		product *= ratio
		fmt.Printf(" %5.2f |\n", ratio)
	}
	if len(programs) > 1 && len(g.rows) > 1 {
		fmt.Printf("| %-32s |%s %5.2f |\n", "geometric mean",
			strings.Repeat(strings.Repeat(" ", 15)+"|", len(programs)), math.Pow(product, 1/float64(len(g.rows))))
	}
	return nil
}

// alternate takes the servers in turn, so that a noisy spell hits all of them.
func (g group) alternate(r row, programs []string) ([][]float64, error) {
	samples := make([][]float64, len(programs))
	for range *rounds {
		for i, program := range programs {
			s, err := start(program, i == 0, g.pinned, g.options)
			if err != nil {
				return nil, err
			}
			cost, err := g.measure(s, r)
			s.stop()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", program, err)
			}
			samples[i] = append(samples[i], cost)
		}
	}
	return samples, nil
}

func (g group) medians(r row, programs []string) (medians []float64, err error) {
	if g.compare == nil {
		g.compare = g.alternate
	}
	samples, err := g.compare(r, programs)
	for _, costs := range samples {
		slices.Sort(costs)
		medians = append(medians, costs[len(costs)/2])
	}
	return medians, err
}
