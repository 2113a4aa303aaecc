package config

import (
	"errors"
	"strconv"
	"strings"
)

// The value is checked as Redis checks it, though no client is ever evicted.
var _ = declare(Row{Name: "maxmemory-clients", Default: "0", Support: Meaningless}, parseSizeOrPercentage, func(s string) string { return s })

func parseSizeOrPercentage(text string) (string, error) {
	digits, isPercentage := strings.CutSuffix(text, "%")
	if percent, err := strconv.ParseUint(digits, 10, 64); isPercentage && err == nil {
		if percent > 100 {
			return "", errors.New("percentage argument must be less or equal to 100")
		}
		return text, nil
	}
	size, err := parseSize(text)
	if err != nil {
		return "", errors.New("argument must be a memory or percent value")
	}
	return strconv.FormatInt(size, 10), nil
}
