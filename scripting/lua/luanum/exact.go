package luanum

// IsExactInteger reports whether f is a whole number within ±2^53, where doubles have no gaps.
func IsExactInteger(f float64) bool { return f >= -1<<53 && f <= 1<<53 && float64(int64(f)) == f }
