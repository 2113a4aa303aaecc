package config

import (
	"maps"
	"regexp"
	"strings"
	"sync"
)

// moduleSettings holds the text given for each setting that a module declares, or may later.
// What a text means is the module's to say.
type moduleSettings struct {
	mu    sync.Mutex
	texts map[string]string // By lower-case name.
}

var moduleSettingName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// IsModuleSetting reports whether name is one that only a module can declare: one with a dot.
func IsModuleSetting(name string) bool {
	return strings.Contains(name, ".") && moduleSettingName.MatchString(name)
}

// ModuleSetting returns the text that was given for a lower-case name.
func (m *moduleSettings) ModuleSetting(name string) (text string, given bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	text, given = m.texts[name]
	return text, given
}

// SetModuleSetting gives the text for a lower-case name.
func (m *moduleSettings) SetModuleSetting(name, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.texts[name] = text
}

// ModuleSettings returns every text that was given.
func (m *moduleSettings) ModuleSettings() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.texts)
}

func (m *moduleSettings) applyModuleSetting(name string, words []string) error {
	switch len(words) {
	case 0:
		return errNoValue
	case 1:
		m.SetModuleSetting(strings.ToLower(name), words[0])
		return nil
	}
	return errOneValue
}

// OwnName returns the one name of a setting that may go by several.
func OwnName(name string) string {
	if row := Lookup(name); row != nil {
		return row.Name
	}
	return strings.ToLower(name)
}
