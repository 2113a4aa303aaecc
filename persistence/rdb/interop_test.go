//go:build interop

package rdb

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "write the servers' snapshots and facts to testdata")

const (
	library  = "#!lua name=lib\nredis.register_function('one', function() return 1 end)"
	integers = "0 12 13 127 128 -1 -128 -129 4095 4096 -4096 -4097 32767 32768 -32769 8388607 8388608 -8388609 " +
		"2147483647 2147483648 -2147483649 9223372036854775807 -9223372036854775808"
)

func repeat(n int, format string) string {
	words := make([]string, n)
	for i := range words {
		words[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(words, " ")
}

// fillBase stores every type in every encoding that VersionActiveTime can hold.
func (p *peer) fillBase() {
	long := strings.Repeat("long", 20)
	// With its header, edge is the longest listpack element of a two-byte size.
	edge := strings.Repeat("e", 16378)
	p.run("SET empty ", "SET int8 -7", "SET int16 300", "SET int32 -70000", "SET int64 5000000000", "SET padded 007",
		"SET binary \x00\xff\r\n", "SET large "+strings.Repeat(long, 500), "PFADD hll a b c",
		"SET expiring v", "PEXPIREAT expiring 4000000000123", "SELECT 1", "SET 42 other", "SELECT 0",
		"RPUSH list a  "+long+" "+integers, "RPUSH list:nodes "+edge+" a "+edge+"e "+edge[:300]+" b "+edge[:5000],
		"SADD set:16 1 -2", "SADD set:32 1 70000", "SADD set:64 "+integers, "SADD set a 1 ", "SADD set:table 1 "+long,
		"ZADD zset 1 a 1.5 2 -inf c inf d 1e300 e -3 f 0.1 g", "ZADD zset:tree 0.1 a inf b -inf 3 2 "+long,
		"HSET hash a 1 2 b c ", "HSET hash:table a 1 2 "+long,
		"XGROUP CREATE stream:empty g $ MKSTREAM", "XADD stream:emptied 5 a b", "XDEL stream:emptied 5",
		"CONFIG SET stream-node-max-entries 4",
		"XADD stream 1-7 a 1 2 x", "XADD stream 1-8 a -5000 2 y", "XADD stream 2-0 b "+long, "XADD stream 3-1 a  2 z",
		"XADD stream 4-1 c 1", "XADD stream 5000000000-0 c 2", "XADD stream 18446744073709551615-1 d 3", "XADD stream:edge 1 a "+edge,
		"XGROUP CREATE stream g 0", "XGROUP CREATE stream 7 2", "XGROUP CREATECONSUMER stream g idle",
		"XREADGROUP GROUP g one COUNT 3 STREAMS stream >", "XREADGROUP GROUP g two COUNT 2 STREAMS stream >",
		"XCLAIM stream g two 0 1-8", "XACK stream g 3-1", "XDEL stream 1-7 4-1")
	if p.has("FUNCTION") {
		p.do("FUNCTION", "LOAD", library)
	}
}

func (p *peer) fillLarge() {
	p.run("CONFIG SET list-compress-depth 1", "RPUSH list:large "+repeat(20000, "item%d"),
		"SADD set:large "+repeat(5000, "%d"), "ZADD zset:large "+repeat(5000, "%[1]d.5 m%[1]d"),
		"HSET hash:large "+repeat(1000, "f%[1]d %[1]d"), "XADD stream:wide 1 "+repeat(40000, "f%[1]d %[1]d"))
}

// fillNewer stores what needs a later version, and returns that version.
func (p *peer) fillNewer() Version {
	version := VersionActiveTime
	if p.has("HPEXPIREAT") {
		for key, val := range map[string]string{"hash:expiry": "3", "hash:expiry:table": strings.Repeat("v", 70)} {
			p.run("HSET "+key+" a 1 b x c "+val, "HPEXPIREAT "+key+" 4000000000000 FIELDS 1 c", "HPEXPIREAT "+key+" 4100000000005 FIELDS 1 b")
		}
		version = VersionFieldExpiry
	}
	if p.has("XNACK") {
		p.run("COPY stream stream:released", "XNACK stream:released g FATAL IDS 1 2-0", "XNACK stream:released g FAIL IDS 1 1-8")
		version = VersionReleased
	}
	return version
}

// requireReads checks p's snapshot and payloads against its replies.
func (p *peer) requireReads() ([]Record, facts) {
	want := p.facts()
	records, err := readAll(p.save(), Options{})
	require.NoError(p.t, err)
	requireFacts(p.t, want, factsOf(records))
	for _, r := range records {
		if r.Kind == KindKey {
			p.do("SELECT", r.DB)
			dumped := r
			dumped.Type, dumped.Value, err = ReadDump([]byte(p.do("DUMP", r.Key).(string)), Options{})
			require.NoError(p.t, err)
			require.Equal(p.t, factsOf([]Record{r}), factsOf([]Record{dumped}))
		}
	}
	p.run("SELECT 0")
	return records, want
}

// requireAccepts checks that a server takes the records, as a file and as payloads.
func requireAccepts(t *testing.T, program string, records []Record, want facts, version Version) {
	for _, compress := range []bool{false, true} {
		file, written := writeAll(t, records, compress)
		require.Equal(t, version, written)
		p := startPeer(t, program, file)
		requireFacts(t, want, p.facts())
		checker := filepath.Join(filepath.Dir(program), strings.Replace(filepath.Base(program), "server", "check-rdb", 1))
		output, err := exec.Command(checker, p.snapshotPath()).CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "Checksum OK")

		p.run("FLUSHALL", "FUNCTION FLUSH")
		e := Encoder{Compress: compress}
		for _, r := range records {
			switch p.do("SELECT", r.DB); r.Kind {
			case KindKey:
				p.do("RESTORE", r.Key, r.ExpireAt, e.AppendDump(nil, r.Type, r.Value), "ABSTTL")
			case KindFunction:
				p.do("FUNCTION", "RESTORE", e.AppendFunctionDump(nil, [][]byte{r.Text}))
			}
		}
		requireFacts(t, want, p.facts())
	}
}

func TestInteropPeers(t *testing.T) {
	redis, valkey := findPeer(t, "redis"), findPeer(t, "valkey")
	for name, program := range map[string]string{"redis": redis, "valkey": valkey} {
		t.Run(name, func(t *testing.T) {
			p := startPeer(t, program, nil)
			p.fillBase()
			p.fillLarge()
			records, want := p.requireReads()
			requireAccepts(t, redis, records, want, VersionActiveTime)
			requireAccepts(t, valkey, records, want, VersionActiveTime)

			version := p.fillNewer()
			records, want = p.requireReads()
			requireAccepts(t, redis, records, want, version)

			sources, err := ReadFunctionDump([]byte(p.do("FUNCTION", "DUMP").(string)), Options{})
			require.NoError(t, err)
			require.Equal(t, [][]byte{[]byte(library)}, sources)
		})
	}
}

// TestInteropSnapshotOfEachPeer also works with servers as old as Redis 6.2, and with
// -record it makes the fixtures.
func TestInteropSnapshotOfEachPeer(t *testing.T) {
	for _, name := range []string{"redis", "valkey"} {
		p := startPeer(t, findPeer(t, name), nil)
		p.fillBase()
		p.fillNewer()
		if _, want := p.requireReads(); *record {
			version := p.client.InfoMap(t.Context(), "server").Item("Server", name+"_version")
			text, err := json.MarshalIndent(want, "", "\t")
			require.NoError(t, err)
			path := filepath.Join("testdata", name+"-"+version)
			require.NoError(t, os.WriteFile(path+".json", append(text, '\n'), 0o644))
			require.NoError(t, os.WriteFile(path+".rdb", p.save(), 0o644))
		}
	}
}

func TestInteropRedisDataThatCannotBeHeld(t *testing.T) {
	p := startPeer(t, findPeer(t, "redis"), nil)
	for command, message := range map[string]string{
		"ARSET k 0 x":           `key "k": the array type is not supported`,
		"VADD k VALUES 1 1 e":   `key "k": module type vectorset is not supported`,
		"XADD k IDMP p i * a b": `key "k": a stream's state for idempotent producers`,
	} {
		p.run("FLUSHALL", command)
		_, err := readAll(p.save(), Options{})
		require.ErrorIs(t, err, ErrUnsupported)
		require.ErrorContains(t, err, message)
	}
}
