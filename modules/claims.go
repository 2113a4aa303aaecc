package modules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"moonbase/scripting"
)

// claim is a name that only one module can hold.
type claim struct{ kind, name string }

// claims returns the names that v needs, each with the line that asks for it.
// A nil version has none.
func (v *version) claims() map[claim]int {
	if v == nil {
		return nil
	}
	return v.lines
}

func libraryClaims(library *scripting.Library) map[claim]int {
	lines := map[claim]int{{"library", library.Name}: 1}
	for _, function := range library.Functions {
		lines[claim{"function", strings.ToLower(function.Name)}] = function.Line
	}
	return lines
}

// settle takes the candidate version of each module, and returns those to use. Where a candidate
// cannot be used it falls back, and returns the reason. Names are judged on the outcome as a
// whole, so a command can move from one file to another in a single reload.
func (m *Manager) settle(candidates map[moduleID]*version) (wanted map[moduleID]*version, refused map[moduleID]error) {
	candidates, refused = maps.Clone(candidates), map[moduleID]error{}
	for {
		wanted = withoutReplaced(candidates)
		id, err := m.firstClash(wanted)
		if err == nil {
			id, err = m.firstSplit(wanted)
		}
		if err == nil {
			return wanted, refused
		}
		candidates[id], refused[id] = m.fallback(id), err
	}
}

// fallback returns what a module runs while its latest version cannot. A deployed one runs
// nothing, as that is all that a restart could bring back.
func (m *Manager) fallback(id moduleID) *version {
	if id.origin == Deployed {
		return nil
	}
	return m.modules[id].live
}

// withoutReplaced leaves out each standard module whose namesake registers one of its commands.
func withoutReplaced(candidates map[moduleID]*version) map[moduleID]*version {
	wanted := maps.Clone(candidates)
	for id, v := range candidates {
		standard := moduleID{id.name, Standard}
		for c := range candidates[standard].claims() {
			if _, both := v.claims()[c]; both && id != standard && c.kind == "command" {
				wanted[standard] = nil
			}
		}
	}
	return wanted
}

// firstClash finds a module that must give way, or that a setting does not suit. A name stays with
// the module that has it, and a new one goes by Origin. Deployed modules always come last, so
// that a restart changes nothing.
func (m *Manager) firstClash(wanted map[moduleID]*version) (moduleID, error) {
	taken := map[claim]string{}
	for _, library := range m.options.Runtime.Functions.List() {
		if library.Path == "" {
			for c := range libraryClaims(library) {
				taken[c] = "a library from FUNCTION LOAD"
			}
		}
	}
	holders := map[claim]*version{}
	var newcomers []moduleID
	for _, id := range sortedIDs(wanted) {
		v, live := wanted[id], m.fallback(id)
		for c := range v.claims() {
			if _, held := live.claims()[c]; held && (v == live || c.kind != "setting") {
				holders[c] = v
			}
		}
		if v != live && v != nil {
			newcomers = append(newcomers, id)
		}
	}
	slices.SortStableFunc(newcomers, func(a, b moduleID) int { return cmp.Compare(a.origin, b.origin) })

	for _, id := range newcomers {
		v := wanted[id]
		lines := v.claims()
		for _, c := range slices.SortedFunc(maps.Keys(lines), func(a, b claim) int {
			return cmp.Or(lines[a]-lines[b], cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
		}) {
			by := taken[c]
			if holder := holders[c]; holder != nil && holder != v && !v.shares(holder, c) {
				by = holder.file
			} else if c.kind == "command" && m.options.IsBuiltin(c.name) {
				by = "a built-in command"
			}
			if by != "" {
				return id, v.errorAt(lines[c], fmt.Sprintf("the %s name '%s' is taken by %s", c.kind, c.name, by))
			}
			holders[c] = v
		}
		if err := v.checkSettings(m.options.Settings); err != nil {
			return id, err
		}
	}
	return moduleID{}, nil
}

// shares reports whether c is a setting that v and other have from a file that both require.
func (v *version) shares(other *version, c claim) bool {
	return c.kind == "setting" && slices.ContainsFunc(v.settings, func(s *setting) bool {
		return s.Name == c.name && slices.ContainsFunc(other.settings, func(o *setting) bool { return o.declaration == s.declaration })
	})
}

// heldBack is why a module waits for another with which it shares a changed file.
type heldBack struct{ error }

// firstSplit finds a module of the folder that would run a changed file, while another goes on with the earlier one.
func (m *Manager) firstSplit(wanted map[moduleID]*version) (moduleID, error) {
	ids := slices.DeleteFunc(sortedIDs(wanted), func(id moduleID) bool { return id.origin != Folder || wanted[id] == nil })
	staying := map[string]*version{} // By the path of each file that it has read.
	earlier := map[string]source{}
	for _, id := range ids {
		if v := wanted[id]; v == m.fallback(id) {
			for name, src := range v.sources {
				staying[name.path], earlier[name.path] = v, src
			}
		}
	}
	for _, id := range ids {
		v := wanted[id]
		for _, name := range v.sourceNames() {
			if other := staying[name.path]; other != nil && v != m.fallback(id) && earlier[name.path] != v.sources[name] {
				return id, heldBack{v.errorAt(1, fmt.Sprintf("it shares the changed %s with %s, which cannot reload", name.path, other.file))}
			}
		}
	}
	return moduleID{}, nil
}
