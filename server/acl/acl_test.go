package acl

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newUsers() *Users {
	commands := []string{"get", "set", "select", "config", "config|get", "config|set"}
	return NewUsers(Options{
		Lookup:      func(name string) (bool, bool) { return slices.Contains(commands, name), name == "config" },
		AllChannels: func() bool { return false },
	})
}

func load(us *Users, file string) error {
	definitions, err := ReadFile("users.acl", strings.NewReader(file))
	if err != nil {
		return err
	}
	return us.Replace(definitions, "")
}

const sample = "# Staff\nuser ann on >pässword ~a* %R~b* &news +@read -get (+set ~s*)\n\nuser default off\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := newUsers()
	require.NoError(t, load(clean, sample))
	require.NotNil(t, clean.Authenticate("ann", "pässword"))

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, file := range map[string]string{
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"),
		"BOM": "\ufeff" + sample, "UTF-16": string(wide), "no last newline": strings.TrimSpace(sample),
		"tabs":     strings.NewReplacer(" ", " \t", "\n", " \n  ").Replace(sample),
		"capitals": strings.NewReplacer("user", "USER", "on", "On", "@read", "@READ", "get", "GET").Replace(sample),
	} {
		us := newUsers()
		require.NoError(t, load(us, file), name)
		assert.Equal(t, string(clean.File()), string(us.File()), name)
	}
}

func TestFaultyFileChangesNothingAndQuotesNoPassword(t *testing.T) {
	for file, want := range map[string]string{
		"user bob on\n>secret":         "users.acl:2 should start with user keyword",
		"user bob\r\nuser bob":         "users.acl:2: Duplicate user 'bob' found.",
		"user bob on >my secret":       "users.acl:1: Syntax error (rule 3 after the name).",
		"user\u00a0bob on":             "has the invisible character U+00A0",
		"user bob on <secret":          "users.acl:1: The password you are trying to remove",
		"user bob (>secret":            "users.acl:1: Unmatched parenthesis",
		"user bob (+gte >secret)":      "users.acl:1: Error in applying operation '(+gte >(redacted)'",
		"user bob -gte\nuser cy +@red": "'-gte': Unknown command or category name in ACL. users.acl:2:",
	} {
		us := newUsers()
		require.NoError(t, load(us, sample))
		before := us.File()
		err := load(us, file)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, before, us.File())
	}
}

func TestRulesThatAFileCouldNotHoldAreRefused(t *testing.T) {
	for _, rule := range []string{"+select|0\nuser evil on", "~a\tb", "&a\x00", "(~a) +get)"} {
		assert.ErrorContains(t, newUsers().Set("ann", []string{rule}), "Syntax error", rule)
	}
	assert.ErrorIs(t, newUsers().Set("", nil), errEmptyName)
}

func TestAccountsOutlastReloadsButNotDeletion(t *testing.T) {
	us := newUsers()
	require.NoError(t, load(us, "user ann on nopass +@all ~* &*"))
	ann := us.Find("ann")
	assert.True(t, ann.User().Unrestricted())
	require.NoError(t, load(us, "user ann on nopass +get"))
	assert.Same(t, ann, us.Find("ann"))
	assert.False(t, ann.User().Unrestricted())

	require.NoError(t, load(us, ""))
	require.NoError(t, load(us, "user ann on nopass +get"))
	assert.True(t, ann.Deleted())
	assert.Equal(t, DeniedCommand, ann.User().Check(&Request{Command: &Command{Name: "get"}}).Reason)
}

func TestLastRuleThatCoversACommandDecides(t *testing.T) {
	configSet := &Request{Command: &Command{Name: "config|set", Parent: "config", Categories: CategoriesNamed("admin")}}
	select1 := &Request{Command: &Command{Name: "select", Categories: CategoriesNamed("fast")}, Args: bytes.Fields([]byte("select 1"))}
	for rules, want := range map[string][2]bool{
		"+@all -config":                 {false, true},
		"+config -config|set +@admin":   {true, false},
		"+config|set -config +select|0": {false, false},
		"-@admin +config +select|1":     {true, true},
		"+select|1 -@fast":              {false, false},
		"+@all -@all (+config|set)":     {true, false},
	} {
		us := newUsers()
		require.NoError(t, us.Set("ann", strings.Fields(rules)))
		ann := us.Find("ann").User()
		assert.Equal(t, want, [2]bool{ann.Check(configSet) == Denial{}, ann.Check(select1) == Denial{}}, rules)
	}
}

func TestLogGroupsRecentRefusals(t *testing.T) {
	var log Log
	now, a, b := time.Unix(0, 0), Refusal{Reason: DeniedKey, Object: "a"}, Refusal{Reason: DeniedKey, Object: "b"}
	log.Add(a, "first", now, 2)
	log.Add(b, "", now, 2)
	log.Add(a, "second", now.Add(time.Minute), 2)
	assert.Equal(t, []Entry{{a, 0, 2, now, now.Add(time.Minute), "second"}}, log.Latest(1))
	log.Add(a, "", now.Add(time.Hour), 2)
	latest := log.Latest(10)
	require.Len(t, latest, 2)
	assert.Equal(t, []int64{2, 0}, []int64{latest[0].ID, latest[1].ID})
	assert.EqualValues(t, 4, log.Count(DeniedKey))
}

// What loads must be saved in a form that loads to the same.
func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Add("\ufeffuser a %RW~* %R~b +select|0 ( ) (&* -config|get +config) reset on\r\nuser b) nopass ~) #" + hashOf(""))
	f.Fuzz(func(t *testing.T, file string) {
		first, second := newUsers(), newUsers()
		if load(first, file) != nil {
			assert.Equal(t, second.File(), first.File())
			return
		}
		require.NoError(t, load(second, string(first.File())))
		assert.Equal(t, string(first.File()), string(second.File()))
	})
}
