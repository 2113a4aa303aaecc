package config

import (
	"errors"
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
