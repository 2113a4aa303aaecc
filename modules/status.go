package modules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Info describes one module for MODULE LIST.
type Info struct {
	Name     string // The file's name without ".lua".
	Version  int    // 1 at first, and one more for each reload that changed it. 0 if it never loaded.
	Origin   Origin
	Path     string
	Commands []string // Its commands, or a library's functions.
	Triggers []string
	Timers   []string
	// Digest sums up the files and the settings' values of the version in use. It is empty if none is.
	Digest string
	Error  string // Why the file's latest content is not in use, or empty.
}

// status is what a Manager tells without waiting for a round.
type status struct {
	list     []Info
	digest   string
	settings []*setting
}

// List describes the modules, in order of name. It does not wait for a reload.
func (m *Manager) List() []Info { return slices.Clone(m.status.Load().list) }

// Digest sums up the modules in use. It is the same on servers that run the same
// sources with the same settings, whatever their origin.
func (m *Manager) Digest() string { return m.status.Load().digest }

func (m *Manager) updateStatus() {
	var next status
	var digests []string
	for _, id := range sortedIDs(m.modules) {
		mod := m.modules[id]
		if id.origin == Standard && mod.live == nil && mod.err == nil {
			continue // Another has replaced it.
		}
		info := Info{Name: id.name, Version: mod.number, Origin: id.origin, Path: cmp.Or(mod.live, mod.latest).file}
		if v := mod.live; v != nil {
			info.Commands, info.Digest = v.names(), v.digest()
			for _, trigger := range v.triggers {
				info.Triggers = append(info.Triggers, trigger.Name)
			}
			for _, timer := range v.timers {
				info.Timers = append(info.Timers, timer.Name)
			}
			next.settings, digests = append(next.settings, v.settings...), append(digests, info.Digest)
		}
		if mod.err != nil {
			info.Error = mod.err.Error()
		}
		next.list = append(next.list, info)
	}
	slices.Sort(digests)
	next.digest = digestOf(digests...)
	m.status.Store(&next)
}

func (v *version) digest() string {
	parts := []string{v.sourceDigest}
	for _, s := range v.settings {
		parts = append(parts, s.Name, s.text())
	}
	return digestOf(parts...)
}

// digestSources sums up what v has read. Lua reads CRLF as LF, even inside a string.
func (v *version) digestSources() string {
	var parts []string
	for _, name := range v.sourceNames() {
		parts = append(parts, name.path, strings.ReplaceAll(v.sources[name].code, "\r\n", "\n"))
	}
	return digestOf(parts...)
}

func digestOf(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
