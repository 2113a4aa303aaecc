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
	only    = flag.String("only", "", "run just the rows whose \"group/name\" matches this regular expression; the groups named wide/... run only then")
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
	defer func() { stocked.stop() }()
	var summary []string
	for _, g := range groups {
		if *only == "" && strings.HasPrefix(g.name, wide) {
			continue
		}
		g.rows = slices.DeleteFunc(slices.Clone(g.rows), func(r row) bool { return !filter.MatchString(g.name + "/" + r.name) })
		if len(g.rows) == 0 {
			continue
		}
		ratios, err := g.print(programs)
		if err != nil {
			return err
		}
		if len(ratios) > 0 {
			lowest := slices.Min(ratios)
			summary = append(summary, fmt.Sprintf("| %s | %.2f | %.2f | %s |\n",
				g.name, geometricMean(ratios), lowest, g.rows[slices.Index(ratios, lowest)].name))
		}
	}
	if len(summary) > 1 {
		fmt.Print("\n| Group | Geometric mean | Lowest | Its row |\n|---|--:|--:|---|\n", strings.Join(summary, ""))
	}
	return nil
}

func geometricMean(ratios []float64) float64 {
	var sum float64
	for _, ratio := range ratios {
		sum += math.Log(ratio)
	}
	return math.Exp(sum / float64(len(ratios)))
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
func (g group) print(programs []string) (ratios []float64, err error) {
	if g.alone {
		programs = programs[:1]
	}
	columns := programs
	if g.against != "" {
		programs, columns = []string{programs[0], programs[0]}, []string{programs[0], g.against}
	}
	title := g.name + ", " + g.unit
	width := len(title)
	for _, r := range g.rows {
		width = max(width, len(r.name))
	}
	fmt.Printf("\n| %-*s |", width, title)
	for _, column := range columns {
		fmt.Printf(" %13s |", filepath.Base(column))
	}
	fmt.Printf(" ratio |\n|%s|%s------:|\n", strings.Repeat("-", width+2), strings.Repeat(strings.Repeat("-", 14)+":|", len(programs)))

	for _, r := range g.rows {
		costs, err := g.medians(r, programs)
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", g.name, r.name, err)
		}
		fmt.Printf("| %-*s |", width, r.name)
		for _, cost := range costs {
			fmt.Printf(" %13.2f |", cost)
		}
		if len(costs) == 1 {
			fmt.Println("       |")
			continue
		}
		ratio := slices.Min(costs[1:]) / costs[0]
		ratios = append(ratios, ratio)
		fmt.Printf(" %5.2f |\n", ratio)
	}
	if len(ratios) > 1 {
		fmt.Printf("| %-*s |%s %5.2f |\n", width, "geometric mean",
			strings.Repeat(strings.Repeat(" ", 15)+"|", len(programs)), geometricMean(ratios))
	}
	return ratios, nil
}

// inTurn takes the programs in turn, so that a noisy spell hits all of them. It stops the servers
// that measure adds to n. first says that the program is in the first column.
func inTurn(measure func(n *nodes, program string, first bool, r row) (float64, error)) func(row, []string) ([][]float64, error) {
	return func(r row, programs []string) ([][]float64, error) {
		samples := make([][]float64, len(programs))
		for range *rounds {
			for i, program := range programs {
				var n nodes
				cost, err := measure(&n, program, i == 0, r)
				for _, s := range n {
					s.stop()
				}
				if err != nil {
					return nil, fmt.Errorf("%s: %w", program, err)
				}
				samples[i] = append(samples[i], cost)
			}
		}
		return samples, nil
	}
}

// alternate measures a row on a fresh server of each program.
func (g group) alternate(r row, programs []string) ([][]float64, error) {
	return inTurn(func(n *nodes, program string, moonbase bool, r row) (float64, error) {
		s, err := start(program, moonbase, g.pinned, g.options)
		if err != nil {
			return 0, err
		}
		*n = append(*n, s)
		return g.measure(s, r)
	})(r, programs)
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
