//go:build linux

// Package measure takes the benchmarks' samples and prints them. Within a group the contenders take turns, so
// that a slow minute of the machine's hits them all. docs/performance.md has the method.
package measure

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Group takes one sample of each of its figures.
type Group struct {
	Name   string
	Sample func(*Run)
	// Compare gives the ratios to print, each as the names of two figures. Each sample is divided by the other's of the same turn.
	Compare [][2]string
	// Slow leaves the group out of a run of one round, which only shows that the benchmark works, unless -only names it.
	Slow bool
}

// Main parses the command line and runs the groups that it asks for.
func Main(defaultRounds int, groups []Group) {
	log.SetFlags(0)
	rounds := flag.Int("rounds", defaultRounds, "samples of each figure")
	only := flag.String("only", "", "a regular expression for the groups to run")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	for _, g := range groups {
		if !wanted.MatchString(g.Name) || g.Slow && *rounds == 1 && *only == "" {
			continue
		}
		results := &figures{samples: map[string][]float64{}}
		whole := &Run{figures: results}
		for range *rounds {
			round := &Run{figures: results, Group: whole}
			g.Sample(round)
			round.Finish()
		}
		whole.Finish()
		results.print(g)
	}
}

// figures holds samples by the figure's name, which ends with its unit.
type figures struct {
	names   []string
	samples map[string][]float64
}

// Add records a sample.
func (f *figures) Add(name string, value float64) {
	if f.samples[name] == nil {
		f.names = append(f.names, name)
	}
	f.samples[name] = append(f.samples[name], value)
}

// Quantile returns the value that a share q of values lie below.
func Quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

// Memory returns a field of a process's status, such as VmRSS, in MiB.
func Memory(r *Run, pid int, field string) float64 {
	status := string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(r))
	_, rest, _ := strings.Cut(status, field+":")
	return Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(r) / 1024
}

// Millis returns d in milliseconds.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func (f *figures) print(g Group) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\tmedian\tleast to most\n", g.Name)
	for _, name := range f.names {
		samples := f.samples[name]
		fmt.Fprintf(table, "  %s\t%.4g\t%.4g to %.4g\n", name, Quantile(samples, 0.5), slices.Min(samples), slices.Max(samples))
	}
	for _, pair := range g.Compare {
		ratios := slices.Clone(f.samples[pair[0]])
		if len(ratios) == 0 {
			// A flag has left the figure out.
			continue
		}
		for i := range ratios {
			ratios[i] /= f.samples[pair[1]][i]
		}
		fmt.Fprintf(table, "  %s / %s\t%.2f\t%.2f to %.2f\n", pair[0], pair[1], Quantile(ratios, 0.5), slices.Min(ratios), slices.Max(ratios))
	}
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}
