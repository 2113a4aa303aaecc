package modules

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"moonbase/scripting"
)

// SettingStore keeps the text that has been given for each setting, declared or not.
type SettingStore interface {
	ModuleSetting(name string) (text string, given bool)
	SetModuleSetting(name, text string)
}

// setting is one version of a module's setting.
type setting struct {
	Arg   // Its name is in lower case.
	value *scripting.Setting
	// declaration tells two apart, unless they come from one call in a file that two modules require.
	declaration string
}

// declareSetting checks the table given to redis.register_setting.
func declareSetting(declaration scripting.Declaration) (*setting, error) {
	s := &setting{value: declaration.Setting, declaration: fmt.Sprint(declaration.Caller, declaration.Fields)}
	f := readFields(declaration.Fields)
	if s.Name = strings.ToLower(f.name(validName, nameRule)); !strings.Contains(s.Name, ".") {
		f.failf("'name' must hold a dot, as in gateway.limit")
	}
	s.Summary, _ = field[string](f, "summary", "a string")
	s.declareType(f, String, Integer, Double, Boolean)
	s.declareLimits(f)
	var value scripting.Argument
	if preset, given := field[any](f, "default", "a value"); given {
		var err error
		if value, err = s.constant(preset); err != nil {
			f.failf("'default' %w", err)
		}
	}
	if err := f.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", subject("setting", s.Name), err)
	}
	s.absent = []scripting.Argument{value}
	s.value.Store(value)
	return s, nil
}

// parse returns the value that text stands for. Its error completes "the setting ...", and leaves out the text.
func (s *setting) parse(text string) (value scripting.Argument, err error) {
	if bad, ok := errors.AsType[*argError](s.convert(&value, []byte(text))); ok {
		return value, errors.New(bad.problem)
	}
	return value, nil
}

// valueIn returns the value that store gives the setting.
func (s *setting) valueIn(store SettingStore) (scripting.Argument, error) {
	if store != nil {
		if text, given := store.ModuleSetting(s.Name); given {
			return s.parse(text)
		}
	}
	return s.absent[0], nil
}

// text is the present value as CONFIG GET prints it.
func (s *setting) text() string {
	switch value := s.value.Load(); {
	case value.Kind == scripting.TrueArgument:
		return "yes"
	case value.Kind == scripting.FalseArgument:
		return "no"
	case value.Kind != scripting.NumberArgument:
		return string(value.Text)
	case s.Type == Integer && math.Abs(value.Number) <= maxInteger:
		return fmt.Sprint(int64(value.Number))
	default:
		return formatNumber(value.Number)
	}
}

// checkSettings returns the reason why v cannot work with what the store holds.
func (v *version) checkSettings(store SettingStore) error {
	for _, s := range v.settings {
		if _, err := s.valueIn(store); err != nil {
			return v.errorAt(v.lines[claim{"setting", s.Name}], fmt.Sprintf("the value given for the setting '%s' %v", s.Name, err))
		}
	}
	return nil
}

// loadSettings gives the settings in use their values.
func (m *Manager) loadSettings() {
	for _, v := range m.inUse() {
		for _, s := range v.settings {
			value, _ := s.valueIn(m.options.Settings) // Both settle and SetSettings have checked it.
			s.value.Store(value)
		}
	}
}

// Settings returns the present value of each setting that a module in use declares, by its lower-case name.
func (m *Manager) Settings() map[string]string {
	texts := map[string]string{}
	for _, s := range m.status.Load().settings {
		texts[s.Name] = s.text()
	}
	return texts
}

// SettingChange is a new value for the setting with a lower-case name.
type SettingChange struct{ Name, Text string }

// CheckSetting returns the reason why a module's declaration does not allow a change.
func (m *Manager) CheckSetting(change SettingChange) error {
	settings := m.status.Load().settings
	if i := slices.IndexFunc(settings, func(s *setting) bool { return s.Name == change.Name }); i >= 0 {
		if _, err := settings[i].parse(change.Text); err != nil {
			return fmt.Errorf("argument %w", err)
		}
	}
	return nil
}

// SetSettings makes all of the changes, or none. A module that a bad value has kept out of use may then load.
func (m *Manager) SetSettings(changes []SettingChange) error {
	if len(changes) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range changes {
		if err := m.CheckSetting(change); err != nil {
			return err
		}
	}
	for _, change := range changes {
		m.options.Settings.SetModuleSetting(change.Name, change.Text)
	}
	m.applyQuietly()
	return nil
}
