package geo

import (
	"math"
	"slices"
)

// Area is a circle or a box around a valid point, or a polygon.
type Area struct {
	Center Point
	// Box chooses Width and Height over Radius. All are in metres.
	Box                   bool
	Radius, Width, Height float64

	vertices []Point
}

// Holds reports whether p is in the area, and then how far from the center.
func (a *Area) Holds(p Point) (metres float64, inside bool) {
	if a.IsPolygon() {
		return Distance(a.Center, p), a.polygonHolds(p)
	}
	if !a.Box {
		metres = Distance(a.Center, p)
		return metres, metres <= a.Radius
	}
	if meridianDistance(p.Lat, a.Center.Lat) > a.Height/2 || Distance(p, Point{a.Center.Lon, p.Lat}) > a.Width/2 {
		return 0, false
	}
	return Distance(a.Center, p), true
}

// Span is the scores from Min up to, but not including, Max.
type Span struct{ Min, Max float64 }

// searchOrder lists the steps east and north from the center's cell to each cell
// that a search reads. Unsorted results come in this order, as they do in Redis.
var searchOrder = [...][2]int{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// AppendSpans appends up to nine distinct spans that cover the area.
func (a *Area) AppendSpans(spans []Span) []Span {
	low, high := a.bounds()
	if !a.Center.Valid() { // That of a polygon around a pole.
		return append(spans, Span{0, 1 << (2 * maxDepth)})
	}
	middle := cellAt(a.Center, maxLat, a.depth())
	reachLow, _ := middle.moved(-1, -1).corners()
	_, reachHigh := middle.moved(1, 1).corners()
	fallsShort := reachLow.Lon > low.Lon || reachLow.Lat > low.Lat || reachHigh.Lon < high.Lon || reachHigh.Lat < high.Lat
	if fallsShort && middle.depth > 1 {
		middle = cellAt(a.Center, maxLat, middle.depth-1)
	}

	cellLow, cellHigh := middle.corners()
	for _, step := range searchOrder {
		east, north := step[0], step[1]
		outside := east < 0 && cellLow.Lon < low.Lon || east > 0 && cellHigh.Lon > high.Lon ||
			north < 0 && cellLow.Lat < low.Lat || north > 0 && cellHigh.Lat > high.Lat
		if outside && middle.depth > 1 {
			continue
		}
		hash, shift := middle.moved(east, north).hash(), 2*(maxDepth-middle.depth)
		if span := (Span{float64(hash << shift), float64((hash + 1) << shift)}); !slices.Contains(spans, span) {
			spans = append(spans, span)
		}
	}
	return spans
}

// bounds returns the south-west and north-east corners of a rectangle around the area.
func (a *Area) bounds() (low, high Point) {
	if a.IsPolygon() {
		return a.polygonBounds()
	}
	halfWidth, halfHeight := a.Radius, a.Radius
	if a.Box {
		halfWidth, halfHeight = a.Width/2, a.Height/2
	}
	north := halfHeight / earthRadius / degree
	// A metre takes the most longitude on the side nearer to the pole.
	east := halfWidth / earthRadius / math.Cos(radians(math.Abs(a.Center.Lat)+north)) / degree
	return Point{a.Center.Lon - east, a.Center.Lat - north}, Point{a.Center.Lon + east, a.Center.Lat + north}
}

// depth estimates the finest grid in which nine cells cover the area.
func (a *Area) depth() int {
	const halfEquator = 20037726.37
	reach := a.Radius
	if a.Box {
		reach = math.Hypot(a.Width/2, a.Height/2)
	}
	if reach == 0 {
		return maxDepth
	}
	depth := -1
	for ; reach < halfEquator; reach *= 2 {
		depth++
	}
	for _, narrowerFrom := range [...]float64{66, 80} {
		if math.Abs(a.Center.Lat) > narrowerFrom {
			depth--
		}
	}
	return min(max(depth, 1), maxDepth)
}
