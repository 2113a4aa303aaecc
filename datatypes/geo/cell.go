package geo

// maxDepth is the bits of each coordinate in a score, which a float64 holds exactly.
const maxDepth = 26

// cell is a square in a grid over the map that has 2^depth cells on each side.
// The map's east and north edges fall one past the grid.
type cell struct {
	x, y  uint32
	depth int
}

// cellAt returns the cell that holds p on a map whose latitudes reach latLimit.
func cellAt(p Point, latLimit float64, depth int) cell {
	index := func(degrees, limit float64) uint32 {
		return uint32((degrees + limit) / (2 * limit) * float64(uint32(1)<<depth))
	}
	return cell{x: index(p.Lon, maxLon), y: index(p.Lat, latLimit), depth: depth}
}

// corners returns the south-west and north-east corners.
func (c cell) corners() (low, high Point) {
	edge := func(index uint32, limit float64) float64 {
		return float64(float64(index)/float64(uint32(1)<<c.depth)*(2*limit)) - limit
	}
	return Point{edge(c.x, maxLon), edge(c.y, maxLat)}, Point{edge(c.x+1, maxLon), edge(c.y+1, maxLat)}
}

// moved returns a neighbour, wrapping around the map.
func (c cell) moved(east, north int) cell {
	mask := uint32(1)<<c.depth - 1
	if east != 0 {
		c.x = (c.x + uint32(east)) & mask
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) & mask
	}
	return c
}

// hash interleaves the coordinates, so that the points in a cell have adjacent scores.
func (c cell) hash() uint64 { return spread(c.x)<<1 | spread(c.y) }

// bitRuns[i] selects every other run of 2^i bits.
var bitRuns = [...]uint64{
	0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff,
}

// spread moves bit i to bit 2i.
func spread(n uint32) uint64 {
	bits := uint64(n)
	for i := 4; i >= 0; i-- {
		bits = (bits | bits<<(1<<i)) & bitRuns[i]
	}
	return bits
}

// gather moves bit 2i to bit i, and drops the odd bits.
func gather(bits uint64) uint32 {
	bits &= bitRuns[0]
	for i := range 5 {
		bits = (bits | bits>>(1<<i)) & bitRuns[i+1]
	}
	return uint32(bits)
}
