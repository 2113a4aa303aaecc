package config

import (
	"crypto/tls"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// inFolder moves the test to a new folder with these files, as names and contents.
func inFolder(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(files[i]), 0o700))
		require.NoError(t, os.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
}

func loaded(t *testing.T, args ...string) *Config {
	t.Helper()
	c := New()
	require.NoError(t, c.SetArgs(args))
	return c
}

func allLines(c *Config) (lines []string) {
	for _, row := range Rows() {
		lines = append(lines, c.linesOf(row)...)
	}
	return lines
}

const sample = `# It's a comment.
port 7000
bind 127.0.0.1 -::1
masterauth "a \"b\" \x00\xff#"
maxmemory 2GB

save 900 1
save 60 100
client-output-buffer-limit pubsub 1mb 0 0
client-output-buffer-limit replica 2mb 0 0
rename-command FLUSHALL ''
hz 100
`

func TestFileInEveryFormThatUsersSave(t *testing.T) {
	inFolder(t, "clean", sample)
	c := loaded(t, "clean")
	assert.Equal(t, "a \"b\" \x00\xff#", MasterAuth.In(c))
	assert.EqualValues(t, 2<<30, MaxMemory.In(c))
	assert.Equal(t, []SavePoint{{900, 1}, {60, 100}}, Save.In(c))
	assert.Contains(t, c.Text(ClientOutputBufferLimit.Row), "slave 2097152 0 0 pubsub 1048576 0 0")
	assert.Equal(t, []Line{{"clean:11", []string{"FLUSHALL", ""}}}, RenameCommand.In(c))
	assert.Equal(t, []string{"hz"}, c.Ignored())

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"crlf": strings.ReplaceAll(sample, "\n", "\r\n"), "cr": strings.ReplaceAll(sample, "\n", "\r"),
		"bom": "\ufeff" + sample, "utf16": utf16, "unended": strings.TrimSpace(sample),
		"indented": strings.ReplaceAll(sample, "\n", " \t\n\t "), "case": strings.NewReplacer("port", "PORT", "save", "Save").Replace(sample),
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		assert.Equal(t, allLines(c), allLines(loaded(t, name)), name)
	}
}

func TestOptionsFollowTheFile(t *testing.T) {
	inFolder(t, "f", sample)
	c := loaded(t, "f", "--port=1", "--save", "5", "5", "--maxmemory '1k'", "--masterauth", "--dashes")
	assert.EqualValues(t, 1, Port.In(c))
	assert.EqualValues(t, 1000, MaxMemory.In(c))
	assert.Equal(t, "900 1 60 100 5 5", c.Text(Save.Row))
	assert.Equal(t, "--dashes", MasterAuth.In(c))
	assert.Empty(t, Save.In(loaded(t, "f", "--save", "")))
	assert.Empty(t, Save.In(loaded(t, "f", "--save", "--port", "1")))
}

func TestEveryWayToTurnSnapshotsOff(t *testing.T) {
	inFolder(t, "bare", "save 1 1\nsave\n", "quoted", `save '""'`)
	for _, args := range [][]string{{"--save", `""`}, {"--save", "''"}, {`--save ""`}, {"--save="}, {"bare"}, {"quoted"}} {
		assert.Empty(t, Save.In(loaded(t, args...)), args)
	}
	assert.Equal(t, []string{"::1", "127.0.0.1"}, Bind.In(loaded(t, "--bind", `"::1" 127.0.0.1`)))
	assert.Equal(t, `""`, RequirePass.In(loaded(t, "--requirepass", `""`)))
}

func TestUnusedSettingsTakeWhatRedisTakes(t *testing.T) {
	inFolder(t, "f", "gopher-enabled no\nwatchdog-period 0\nkey-load-delay 0\nuse-exit-on-panic no\naof-disable-auto-gc no\n"+
		"tls-ciphers DEFAULT:!MEDIUM\ntls-protocols \"TLSv1.1 TLSv1.2\"\nsupervised upstart\nactivedefrag YES\n"+
		"list-max-ziplist-size -2\nhash-max-ziplist-value 1kb\noom-score-adj-values -5 0 5\n")
	c := loaded(t, "f")
	var log strings.Builder
	c.Warn(slog.New(slog.NewTextHandler(&log, nil)), Rows()...)
	assert.Regexp(t, `^.*not applied" setting=tls-ciphers .*\n.*not offered.*\n$`, log.String())
	settings, err := c.commonTLS(TLSCertFile, TLSKeyFile)
	require.NoError(t, err)
	assert.EqualValues(t, tls.VersionTLS12, settings.MinVersion)

	for name, bad := range map[string]string{
		"activedefrag": "maybe", "hz": "-1", "tcp-backlog": "1k", "active-expire-effort": "11", "repl-diskless-load": "often",
		"oom-score-adj-values": "1 2", "hash-max-listpack-value": "big", "syslog-facility": "local9", "tls-protocols": "TLSv1.1",
		"aof-timestamp-enabled": "2", "cluster-announce-client-ipv4": "junk",
	} {
		assert.Error(t, New().Set(name, bad), name)
	}
	for entry := range strings.FieldsSeq(allowedValues) {
		name, _, _ := strings.Cut(entry, "=")
		assert.NotNil(t, Lookup(name), name)
	}
}

func TestDefaultsYieldToTheFileAndAreNotWritten(t *testing.T) {
	inFolder(t, "f", "bind 127.0.0.2\n")
	c := New()
	require.NoError(t, c.SetDefaults("--bind * -::* --timeout 7"))
	require.NoError(t, c.SetArgs([]string{"f"}))
	assert.Equal(t, []string{"127.0.0.2"}, Bind.In(c))
	assert.EqualValues(t, 7, Timeout.In(c))
	require.NoError(t, c.Rewrite())
	text, err := readText("f")
	require.NoError(t, err)
	assert.Equal(t, "bind 127.0.0.2\n", text)
}

func TestOverwriteKeepsTheFile(t *testing.T) {
	inFolder(t, "f", "port 1\n")
	require.NoError(t, os.Link("f", "mounted"))
	for _, want := range []string{"port 1\ntimeout 2\n", "hz 1\n"} {
		require.NoError(t, overwriteFile("mounted", want, false))
		text, err := readText("f")
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
}

func TestIncludesAndPathsStartFromDir(t *testing.T) {
	inFolder(t, "f", "port 1\ndir data\ninclude conf.d/*.conf\ninclude none/*\ntimeout 3\nlogfile log",
		"data/conf.d/a.conf", "port 2\ntimeout 2", "data/conf.d/b.conf", "port 3")
	c := loaded(t, "f")
	assert.EqualValues(t, 3, Port.In(c))
	assert.EqualValues(t, 3, Timeout.In(c))
	want, err := filepath.Abs("data/log")
	require.NoError(t, err)
	assert.Equal(t, want, c.Resolve(LogFile))
}

func TestBadLineIsPlacedAndKeepsItsSecret(t *testing.T) {
	for line, want := range map[string]string{
		"nosuch hunter2":            `"nosuch": unknown setting`,
		"masterauth=hunter2":        `"masterauth=...": unknown setting`,
		"masterauth\u00a0hunter2":   "no-break space",
		"masterauth hunter2 x":      "takes one value",
		`masterauth "hunter2`:       "unbalanced quotes",
		"tls-key-file-pass hunter2": "does not support",
		"import-mode yes":           "supports only 'no'",
		"loadmodule /x.so arg":      "does not support",
		"port":                      "needs a value",
		"port 1 # mine":             "a comment needs a line of its own",
		"hz many":                   "hz",
		"include missing":           "no such file",
		"include f":                 "includes itself",
		"include inner":             `inner:1: "port"`,
		"p\x00o\x00r\x00t\x00":      "UTF-16",
	} {
		inFolder(t, "f", "# First.\r\n"+line, "inner", "port x")
		err := New().Load("f")
		require.ErrorContains(t, err, "f:2: ", line)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestClientsCannotChooseAPath(t *testing.T) {
	c := New()
	for _, row := range Rows() {
		if strings.HasSuffix(row.Name, "file") || strings.HasSuffix(row.Name, "dir") || strings.HasSuffix(row.Name, "filename") ||
			strings.HasSuffix(row.Name, "dirname") || row == UnixSocket.Row {
			_, err := c.Update(Change{row, "other"})
			assert.Error(t, err, row.Name)
		}
	}
}

func update(t *testing.T, c *Config, name, text string) {
	t.Helper()
	_, err := c.Update(Change{Lookup(name), text})
	require.NoError(t, err)
}

func rewritten(t *testing.T, c *Config) string {
	t.Helper()
	require.NoError(t, c.Rewrite())
	text, err := os.ReadFile(c.File())
	require.NoError(t, err)
	assert.Equal(t, allLines(c), allLines(loaded(t, c.File())))
	return string(text)
}

func TestRewriteChangesOnlyWhatDiffers(t *testing.T) {
	inFolder(t, "real", "# Top\r\nMAXMEMORY 1gb\r\nsave 1 1\r\n\r\n# Old name\r\nlua-time-limit 1\r\nsave 2 2\r\nreplicaof a 1\r\n")
	require.NoError(t, os.Symlink("real", "link"))
	c := loaded(t, "link", "--appendonly", "yes")
	update(t, c, "save", "3 3 4 4")
	update(t, c, "busy-reply-threshold", "2")
	update(t, c, "masterauth", "x\nport 1")
	c.SetPrimary(Primary{})

	want := strings.Join([]string{"# Top", "MAXMEMORY 1gb", "save 3 3", "save 4 4", "", "# Old name", "busy-reply-threshold 2",
		rewriteMark, "appendonly yes", `masterauth "x\x0aport 1"`, ""}, "\r\n")
	assert.Equal(t, want, rewritten(t, c))
	assert.Equal(t, want, rewritten(t, c))
	info, err := os.Lstat("real")
	require.NoError(t, err)
	assert.EqualValues(t, len(want), info.Size())
	assert.EqualValues(t, 0o640, info.Mode(), "others can no longer read the password")
}

func TestRewriteOverridesIncludedFiles(t *testing.T) {
	inFolder(t, "f", "timeout 1\ninclude more\n", "more", "timeout 2\nsave 1 1\nrename-command a b\nmaxmemory 1\n")
	c := loaded(t, "f")
	update(t, c, "timeout", "3")
	update(t, c, "save", "2 2")
	RenameCommand.RewriteWith(c, func() [][]string { return [][]string{{"a", "c d"}} })
	assert.Equal(t, "include more\n"+rewriteMark+"\nrename-command \"\"\nrename-command a \"c d\"\nsave \"\"\nsave 2 2\ntimeout 3\n", rewritten(t, c))
}

func TestRewriteLeavesABrokenFileAlone(t *testing.T) {
	assert.ErrorIs(t, New().Rewrite(), ErrNoFile)
	inFolder(t, "f", "port 1")
	c := loaded(t, "f")
	require.NoError(t, os.WriteFile("f", []byte("half an edit"), 0o600))
	assert.ErrorContains(t, c.Rewrite(), "f:1")
	require.NoError(t, os.Remove("f"))
	assert.Contains(t, rewritten(t, c), "port 1\n")
}

func TestDurabilityFollowsTheSettings(t *testing.T) {
	for args, want := range map[string]string{
		"":                              "loses no acknowledged write",
		"--appendfsync everysec":        "the last second",
		"--appendfsync no":              "not yet flushed",
		"--appendonly no":               "up to 3600 seconds",
		"--appendonly no --save 60 100": "fewer than 100",
		"--appendonly no --save":        "loses every write (",
	} {
		assert.Contains(t, loaded(t, strings.Fields(args)...).Durability(), want)
	}
}

// Whatever loads must load to the same again from the lines that Rewrite would write.
func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Add("bind \"a\\nb\" ''\rlocale-collate ' x  y'\nrename-command 'a \"\"'\nunixsocketperm 070\nreplicaof h 1\ntls-protocols TLSv1.3")
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range splitLines(text) {
			if words, _ := wordsOf(line); len(words) > 0 && strings.EqualFold(words[0], "include") {
				t.Skip("it might read any file")
			}
		}
		first, second := New(), New()
		if (&loader{config: first}).loadText("first", text) != nil {
			return
		}
		require.NoError(t, (&loader{config: second}).loadText("second", strings.Join(allLines(first), "\n")))
		require.Equal(t, allLines(first), allLines(second))
	})
}
