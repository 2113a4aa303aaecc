package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Settings of statistics.
var (
	LatencyTracking = boolean(Row{Name: "latency-tracking", Default: "yes",
		Doc: "Whether each command's run times are kept for `LATENCY HISTOGRAM` and `INFO latencystats`."})
	LatencyPercentiles = declare(Row{Name: "latency-tracking-info-percentiles", Default: "50 99 99.9", Words: true,
		Doc: "The percentiles that `INFO latencystats` gives."}, parsePercentiles, formatPercentiles)
)

func parsePercentiles(text string) ([]float64, error) {
	var percentiles []float64
	for word := range strings.FieldsSeq(text) {
		p, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return nil, errors.New("Invalid latency-tracking-info-percentiles parameters")
		}
		if !(0 <= p && p <= 100) {
			return nil, errors.New("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
		}
		percentiles = append(percentiles, p)
	}
	return percentiles, nil
}

func formatPercentiles(percentiles []float64) string {
	words := make([]string, len(percentiles))
	for i, p := range percentiles {
		words[i] = strconv.FormatFloat(p, 'f', -1, 64)
	}
	return strings.Join(words, " ")
}

// Settings of what is kept about slow commands.
var (
	SlowlogLogSlowerThan = integer(Row{Name: "slowlog-log-slower-than", Default: "10000",
		Doc: "The microseconds from which a command enters `SLOWLOG`. -1 turns it off."}, -1, math.MaxInt64)
	SlowlogMaxLen = integer(Row{Name: "slowlog-max-len", Default: "128",
		Doc: "The most entries that `SLOWLOG` keeps."}, 0, math.MaxInt64)
	SlowlogEntryMaxArgc = integer(Row{Name: "slowlog-entry-max-argc", Default: "32",
		Doc: "The most arguments that a `SLOWLOG` entry keeps."}, 2, math.MaxInt32)
	SlowlogEntryMaxStringLen = integer(Row{Name: "slowlog-entry-max-string-len", Default: "128",
		Doc: "The most bytes of an argument that a `SLOWLOG` entry keeps."}, 1, math.MaxInt64)
	LatencyMonitorThreshold = integer(Row{Name: "latency-monitor-threshold", Default: "0",
		Doc: "The milliseconds from which a command counts as a spike for `LATENCY LATEST` and `HISTORY`. 0 turns it off."}, 0, math.MaxInt64)
)
