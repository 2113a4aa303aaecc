// Package geo is the arithmetic of Redis's geospatial index, which keeps each
// point in a sorted set under its geohash.
//
// Clients compare digits, so each formula keeps Redis's order of operations, and
// a product is wrapped in float64() where the compiler might fuse it with a sum.
package geo

import "math"

// Point is a place on Earth, in degrees.
type Point struct{ Lon, Lat float64 }

const (
	maxLon = 180
	// maxLat is where the Web Mercator projection ends.
	maxLat = 85.05112878
	// earthRadius is in metres.
	earthRadius = 6372797.560856
	degree      = math.Pi / 180
)

// Valid reports whether the index can hold p.
func (p Point) Valid() bool { return math.Abs(p.Lon) <= maxLon && math.Abs(p.Lat) <= maxLat }

// Score returns the geohash of a valid point.
func (p Point) Score() float64 { return float64(cellAt(p, maxLat, maxDepth).hash()) }

// FromScore returns the middle of the cell that a score stands for. Any score
// gives a valid point, since ZADD can store any.
func FromScore(score float64) Point {
	var hash uint64
	switch {
	case score >= 0 && score < 1<<64:
		hash = uint64(score)
	case score < 0:
		hash = uint64(int64(max(score, math.MinInt64)))
	}
	low, high := cell{x: gather(hash >> 1), y: gather(hash), depth: maxDepth}.corners()
	return Point{Lon: min((low.Lon+high.Lon)/2, maxLon), Lat: min((low.Lat+high.Lat)/2, maxLat)}
}

// AppendGeohash appends the standard 11-letter geohash, whose latitudes reach the
// poles. A score has bits for ten letters, so the last is always 0.
func (p Point) AppendGeohash(dst []byte) []byte {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	hash := cellAt(p, 90, maxDepth).hash()
	for shift := 2*maxDepth - 5; shift >= 0; shift -= 5 {
		dst = append(dst, alphabet[hash>>shift&31])
	}
	return append(dst, '0')
}

func radians(degrees float64) float64 { return float64(degrees * degree) }

// Distance returns the metres between two points, by the haversine formula.
func Distance(a, b Point) float64 {
	across := math.Sin((radians(b.Lon) - radians(a.Lon)) / 2)
	if across == 0 {
		return meridianDistance(a.Lat, b.Lat)
	}
	from, to := radians(a.Lat), radians(b.Lat)
	along := math.Sin((to - from) / 2)
	haversine := float64(along*along) + float64(math.Cos(from)*math.Cos(to)*across*across)
	return 2 * earthRadius * math.Asin(min(math.Sqrt(haversine), 1))
}

func meridianDistance(fromLat, toLat float64) float64 {
	return earthRadius * math.Abs(radians(toLat)-radians(fromLat))
}
