package geo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomPoint(r *rand.Rand) Point {
	return Point{(2*r.Float64() - 1) * maxLon, (2*r.Float64() - 1) * maxLat}
}

func TestKnownPlaces(t *testing.T) {
	palermo, catania := Point{13.361389, 38.115556}.Score(), Point{15.087269, 37.502669}.Score()
	assert.Equal(t, 3479099956230698.0, palermo)
	assert.Equal(t, "sqc8b49rny0", string(FromScore(palermo).AppendGeohash(nil)))
	assert.InDelta(t, 166274.1516, Distance(FromScore(palermo), FromScore(catania)), 0.00005)
}

func TestScoreKeepsAPointWithinHalfAMetre(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	points := []Point{{maxLon, maxLat}, {-maxLon, -maxLat}}
	for range 10_000 {
		points = append(points, randomPoint(r))
	}
	for _, p := range points {
		require.Less(t, Distance(p, FromScore(p.Score())), 0.5, "%v", p)
	}
}

func TestAnyScoreIsAValidPoint(t *testing.T) {
	for _, score := range []float64{0, 0.5, -1, 1 << 53, 1 << 63, 1e300, -1e300, math.Inf(1), math.Inf(-1)} {
		assert.True(t, FromScore(score).Valid(), "%v", score)
	}
}

func TestSpansCoverTheArea(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	held := 0
	for range 5_000 {
		size := math.Pow(10, 7.5*r.Float64())
		area := Area{Center: randomPoint(r), Box: r.IntN(2) == 0, Radius: size, Width: 2 * size * r.Float64(), Height: 2 * size}
		spans := area.AppendSpans(nil)
		for range 50 {
			reach := size / earthRadius / degree
			p := Point{
				Lon: math.Remainder(area.Center.Lon+(2*r.Float64()-1)*reach/math.Cos(radians(area.Center.Lat)), 360),
				Lat: area.Center.Lat + (2*r.Float64()-1)*reach,
			}
			if !p.Valid() {
				continue
			}
			score := p.Score()
			if _, inside := area.Holds(FromScore(score)); inside {
				held++
				covered := slices.ContainsFunc(spans, func(s Span) bool { return s.Min <= score && score < s.Max })
				require.True(t, covered, "%v in %+v", p, area)
			}
		}
	}
	assert.Greater(t, held, 100_000)
}

func TestPolygonHoldsItsInsideOnly(t *testing.T) {
	notched := NewPolygon([]Point{{0, 0}, {4, 0}, {4, 4}, {2, 1}, {0, 4}})
	for p, want := range map[Point]bool{{2, 0.5}: true, {3.8, 3}: true, {2, 2}: false, {-1, 0.5}: false, {5, 0.5}: false} {
		_, inside := notched.Holds(p)
		assert.Equal(t, want, inside, p)
		covered := slices.ContainsFunc(notched.AppendSpans(nil), func(s Span) bool { return s.Min <= p.Score() && p.Score() < s.Max })
		assert.True(t, covered || !want, p)
	}
}
