package config

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Settings of durability.
var (
	Dir = declare(Row{Name: "dir", Default: ".", Fixed: true, path: true,
		Doc: "The folder that holds the data files."}, parseDir, filepath.Clean)

	DBFilename = fileName(Row{Name: "dbfilename", Default: "dump.rdb",
		Doc: "The name of the snapshot."})
	Save = declare(Row{Name: "save", Default: "3600 1 300 100 60 10000", Words: true, Repeats: true, group: 2,
		Doc: "Pairs of seconds and changes after which a snapshot is saved. With any, shutdown saves one too."}, parseSavePoints, formatSavePoints)
	StopWritesOnBgsaveError = boolean(Row{Name: "stop-writes-on-bgsave-error", Default: "yes",
		Doc: "Whether writes are refused while save points are set and snapshots fail."})
	RDBCompression = boolean(Row{Name: "rdbcompression", Default: "yes",
		Doc: "Whether snapshots compress long strings."})
	RDBKeySaveDelay = integer(Row{Name: "rdb-key-save-delay", Default: "0",
		Doc: "Microseconds that a snapshot waits for each key, for tests."}, 0, math.MaxInt32)

	AppendOnly = boolean(Row{Name: "appendonly", Default: "yes",
		Doc: "Whether every write goes to the append-only file."})
	AppendFsync = choice(Row{Name: "appendfsync", Default: "always",
		Doc: "When the append-only file is synced to disk."}, "always", "everysec", "no")
	AppendDirname = fileName(Row{Name: "appenddirname", Default: "appendonlydir",
		Doc: "The name of the folder that holds the append-only file's parts."})
	AppendFilename = fileName(Row{Name: "appendfilename", Default: "appendonly.aof",
		Doc: "How the names of the append-only file's parts start."})
	AutoAOFRewritePercentage = integer(Row{Name: "auto-aof-rewrite-percentage", Default: "100",
		Doc: "How far the append-only file grows past its base before it is rewritten. 0 is never."}, 0, math.MaxInt32)
	AutoAOFRewriteMinSize = size(Row{Name: "auto-aof-rewrite-min-size", Default: "64mb",
		Doc: "The size below which the append-only file is not rewritten by itself."}, 0, math.MaxInt64)
	AOFLoadTruncated = boolean(Row{Name: "aof-load-truncated", Default: "yes",
		Doc: "Whether an unfinished last write is cut off at start. With no, it stops the start."})
)

// fileName is the name of something in Dir.
func fileName(row Row) Setting[string] {
	row.Fixed, row.path = true, true
	parse := func(s string) (string, error) {
		if s == "." || filepath.Base(s) != s || !filepath.IsLocal(s) {
			return "", errors.New(row.Name + " can't be a path, just a name")
		}
		return s, nil
	}
	return declare(row, parse, func(s string) string { return s })
}

// SavePoint is one pair of the save setting.
type SavePoint struct {
	Seconds, Changes int64
}

func parseSavePoints(s string) (points []SavePoint, _ error) {
	for pair := range slices.Chunk(strings.Fields(s), 2) {
		seconds, err1 := strconv.ParseInt(pair[0], 10, 64)
		changes, err2 := strconv.ParseInt(pair[len(pair)-1], 10, 64)
		if len(pair) != 2 || err1 != nil || err2 != nil || seconds < 1 || changes < 0 {
			return nil, errors.New("Invalid save parameters")
		}
		points = append(points, SavePoint{seconds, changes})
	}
	return points, nil
}

func formatSavePoints(points []SavePoint) string {
	var numbers []string
	for _, p := range points {
		numbers = append(numbers, strconv.FormatInt(p.Seconds, 10), strconv.FormatInt(p.Changes, 10))
	}
	return strings.Join(numbers, " ")
}
