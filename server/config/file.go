package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileSize stops a data file or a device that was named by mistake.
	maxFileSize = 64 << 20
	// maxFiles bounds includes, which can multiply even without a cycle.
	maxFiles = 10_000
)

// Load applies a file in the format of redis.conf, and remembers it for Rewrite.
func (c *Config) Load(path string) (err error) {
	if c.file, err = absolute(path); err != nil {
		return err
	}
	return (&loader{config: c}).loadFile(path)
}

func (c *Config) loadStdin() (err error) {
	const name = "standard input"
	if c.stdin, err = decodeText(name, os.Stdin); err != nil {
		return err
	}
	return (&loader{config: c}).loadText(name, c.stdin)
}

// Stdin returns the text that was read from standard input, if any.
func (c *Config) Stdin() string { return c.stdin }

// File returns the absolute path that was loaded, or "".
func (c *Config) File() string { return c.file }

// Resolve returns the path that a setting names. As in Redis, a relative one
// starts from dir. An empty one stays empty.
func (c *Config) Resolve(setting Setting[string]) string { return c.resolve(setting.In(c)) }

func (c *Config) resolve(path string) string {
	if path != "" && !filepath.IsAbs(path) {
		path = strings.TrimSuffix(Dir.In(c), "/") + "/" + path
	}
	path, _ = followParents(path) // If it leads nowhere, using it says so.
	return path
}

// loader reads a file and those that it includes.
type loader struct {
	config *Config
	// open are the files being read, outermost first.
	open  []os.FileInfo
	files int
	// included, if set, hears of each setting that an included file gives.
	included func(name string)
}

func (l *loader) loadFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(l.open, func(outer os.FileInfo) bool { return os.SameFile(outer, info) }) {
		return fmt.Errorf("%s includes itself", path)
	}
	if l.files++; l.files > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	l.open = append(l.open, info)
	defer func() { l.open = l.open[:len(l.open)-1] }()
	return l.loadText(path, text)
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return decodeText(path, file)
}

// decodeText follows a byte-order mark. Without one, it leaves the bytes alone.
func decodeText(name string, file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		err = fmt.Errorf("%s: a config file may have at most %d MB", name, maxFileSize>>20)
	}
	return string(text), err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(lineEnds.Replace(text), "\n"), "\n")
}

// wordsOf returns none for a blank line or a comment.
func wordsOf(line string) ([]string, error) {
	if strings.ContainsRune(line, 0) {
		return nil, errors.New("this is not text, or is UTF-16 with no byte-order mark: save it as UTF-8")
	}
	// Files that were joined have a byte-order mark in the middle.
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if strings.HasPrefix(line, "#") {
		return nil, nil
	}
	return split(line)
}

func (l *loader) loadText(path, text string) error {
	for i, line := range splitLines(text) {
		place := path + ":" + strconv.Itoa(i+1)
		words, err := wordsOf(line)
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		if len(words) == 0 {
			continue
		}
		if err := l.take(words[0], Line{place, words[1:]}); err != nil {
			return err
		}
	}
	return nil
}

// take applies one line. Its error has the place and the name, and no value.
func (l *loader) take(name string, line Line) error {
	var err error
	if strings.EqualFold(name, "include") {
		err = l.include(line.Words)
	} else if err = l.config.apply(name, line); err == nil && l.included != nil && len(l.open) > 1 {
		l.included(OwnName(name))
	}
	if err == nil {
		return nil
	}
	if len(line.Words) > 1 && slices.ContainsFunc(line.Words[1:], func(word string) bool { return strings.HasPrefix(word, "#") }) {
		err = fmt.Errorf("%w (a comment needs a line of its own)", err)
	}
	return fmt.Errorf("%s: %s: %w", line.Place, nameForError(name), err)
}

var plainName = regexp.MustCompile(`^[\w.-]{0,64}`)

// nameForError leaves out what may be a value, as in "requirepass=secret".
func nameForError(name string) string {
	plain := plainName.FindString(name)
	if plain != name {
		plain += string([]rune(name[len(plain):])[0]) + "..."
	}
	return strconv.QuoteToGraphic(strings.ReplaceAll(plain, "\u00a0", "<no-break space>"))
}

func (l *loader) include(words []string) error {
	if len(words) != 1 {
		return errOneValue
	}
	paths := []string{l.config.resolve(words[0])}
	if strings.ContainsAny(words[0], "*?[") {
		var err error
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return err
		}
	}
	for _, path := range paths {
		if err := l.loadFile(path); err != nil {
			return err
		}
	}
	return nil
}
