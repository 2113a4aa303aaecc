package geo

import "math"

// NewPolygon returns the area within valid vertices. Its edges are straight on a
// map of longitude and latitude, and its center is the vertices' mean on the globe.
func NewPolygon(vertices []Point) Area {
	var x, y, z float64
	for _, v := range vertices {
		lon, lat := radians(v.Lon), radians(v.Lat)
		x += float64(math.Cos(lat) * math.Cos(lon))
		y += float64(math.Cos(lat) * math.Sin(lon))
		z += math.Sin(lat)
	}
	lat := math.Atan2(z, math.Sqrt(float64(x*x)+float64(y*y))) / degree
	a := Area{Center: Point{math.Atan2(y, x) / degree, lat}, vertices: vertices}
	low, high := a.polygonBounds()
	for _, corner := range [...]Point{low, high, {low.Lon, high.Lat}, {high.Lon, low.Lat}} {
		a.Radius = max(a.Radius, Distance(a.Center, corner))
	}
	return a
}

// IsPolygon reports whether NewPolygon made the area.
func (a *Area) IsPolygon() bool { return a.vertices != nil }

func (a *Area) polygonBounds() (low, high Point) {
	low, high = a.vertices[0], a.vertices[0]
	for _, v := range a.vertices {
		low, high = Point{min(low.Lon, v.Lon), min(low.Lat, v.Lat)}, Point{max(high.Lon, v.Lon), max(high.Lat, v.Lat)}
	}
	return low, high
}

// polygonHolds reports whether an odd number of edges lie due east of p.
func (a *Area) polygonHolds(p Point) (inside bool) {
	previous := a.vertices[len(a.vertices)-1]
	for _, v := range a.vertices {
		if (v.Lat > p.Lat) != (previous.Lat > p.Lat) && p.Lon < (previous.Lon-v.Lon)*(p.Lat-v.Lat)/(previous.Lat-v.Lat)+v.Lon {
			inside = !inside
		}
		previous = v
	}
	return inside
}
