package codec

// losslessOptions are the defaults under OpenLossless.
var losslessOptions = func() options {
	o := defaultOptions
	o[numberPrecision], o[markArrays] = fullPrecision, on
	return o
}()

// Scope keeps the cjson settings of the programs that take turns in one state apart.
// What a run sets ends with that run. What a program's top level sets is saved, and
// each of its runs starts from that.
type Scope struct {
	module   *jsonModule
	base     SavedSettings
	topLevel bool
}

// SavedSettings do not change. The zero value has the defaults.
type SavedSettings struct{ options *options }

func (s SavedSettings) get() options {
	if s.options == nil {
		return losslessOptions
	}
	return *s.options
}

// BeginTopLevel comes before a program's top level, which starts from the defaults.
func (s *Scope) BeginTopLevel() { s.base, s.topLevel = SavedSettings{}, true }

// Save returns the settings of the top level that has just run. It comes before the state's Reset.
func (s *Scope) Save() SavedSettings {
	if !s.module.loaded {
		return SavedSettings{}
	}
	return SavedSettings{new(s.module.options)}
}

// BeginRun comes before any other run.
func (s *Scope) BeginRun(saved SavedSettings) { s.base, s.topLevel = saved, false }
