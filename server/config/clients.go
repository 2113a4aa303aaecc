package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Settings of what the server sends to clients unasked, or faster than they read.
var (
	ClientOutputBufferLimit = declare(Row{Name: "client-output-buffer-limit", Words: true, group: 4,
		Default: "normal 2gb 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
		Doc: "For each class of client, `normal`, `replica` or `pubsub`: the unread output at which it is closed, " +
			"and a smaller amount at which it is closed after so many seconds. 0 is no limit. Classes left out keep their limits.",
		merge: func(old, given any) any { return old.(*OutputLimits).with(given.(*OutputLimits)) },
	}, parseOutputLimits, (*OutputLimits).String)
	NotifyKeyspaceEvents = declare(Row{Name: "notify-keyspace-events",
		Doc: "Which changes are published, as Redis's letters: `K` or `E` for the kind of channel, and the classes " +
			"`g$lshzxetd` (or `A` for all of those) and `mnoc`."}, parseEvents, Events.String)
	TrackingTableMaxKeys = integer(Row{Name: "tracking-table-max-keys", Default: "1000000",
		Doc: "The most keys that `CLIENT TRACKING` remembers. It invalidates others to make room. 0 is no limit."}, 0, math.MaxInt64)
)

// ClientClass is a kind of client that has its own OutputLimit.
type ClientClass int

// The classes.
const (
	NormalClient ClientClass = iota
	ReplicaClient
	PubSubClient
)

// classNames are as CONFIG GET prints them.
var classNames = [...]string{"normal", "slave", "pubsub"}

// ClientClassNamed finds a class by its name in any letter case.
func ClientClassNamed(name string) (ClientClass, bool) {
	if strings.EqualFold(name, "replica") {
		return ReplicaClient, true
	}
	i := slices.Index(classNames[:], strings.ToLower(name))
	return ClientClass(i), i >= 0
}

// OutputLimit is how many bytes may wait for a client: Hard at any time, and Soft
// for longer than SoftSeconds. A size of zero is no limit.
type OutputLimit struct {
	Hard, Soft, SoftSeconds int64
}

// OutputLimits has a limit for each ClientClass. Only a change can leave one nil.
type OutputLimits [len(classNames)]*OutputLimit

func parseOutputLimits(text string) (*OutputLimits, error) {
	words := strings.Fields(text)
	if len(words)%4 != 0 {
		return nil, errors.New("Wrong number of arguments in buffer limit configuration.")
	}
	limits := new(OutputLimits)
	for group := range slices.Chunk(words, 4) {
		class, ok := ClientClassNamed(group[0])
		if !ok {
			return nil, errors.New("Invalid client class specified in buffer limit configuration.")
		}
		hard, hardErr := parseSize(group[1])
		soft, softErr := parseSize(group[2])
		seconds, err := strconv.ParseInt(group[3], 10, 32)
		if errors.Join(hardErr, softErr, err) != nil || seconds < 0 {
			return nil, errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		limits[class] = &OutputLimit{hard, soft, seconds}
	}
	return limits, nil
}

func (limits *OutputLimits) with(change *OutputLimits) *OutputLimits {
	merged := *limits
	for class, limit := range change {
		if limit != nil {
			merged[class] = limit
		}
	}
	return &merged
}

func (limits *OutputLimits) String() string {
	var groups []string
	for class, limit := range limits {
		groups = append(groups, fmt.Sprintf("%s %d %d %d", classNames[class], limit.Hard, limit.Soft, limit.SoftSeconds))
	}
	return strings.Join(groups, " ")
}

// Events is a set of the letters of notify-keyspace-events.
type Events uint32

// The members of Events, in the order of eventLetters.
const (
	GenericEvents Events = 1 << iota
	StringEvents
	ListEvents
	SetEvents
	HashEvents
	ZSetEvents
	ExpiredEvents
	EvictedEvents
	StreamEvents
	moduleEvents
	NewKeyEvents
	OverwrittenEvents
	TypeChangedEvents
	KeyspaceChannels
	KeyeventChannels
	KeyMissEvents

	eventLetters = "g$lshzxetdnocKEm"
	// usualEvents is the letter A.
	usualEvents = moduleEvents<<1 - 1
)

func parseEvents(text string) (events Events, err error) {
	for _, letter := range text {
		if i := strings.IndexRune(eventLetters, letter); i >= 0 {
			events |= 1 << i
		} else if letter == 'A' {
			events |= usualEvents
		} else if letter != 'a' { // Redis's class for arrays, of which there are none here.
			return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdnoc'.")
		}
	}
	return events, nil
}

func (events Events) String() string {
	var letters []byte
	if events&usualEvents == usualEvents {
		letters, events = []byte("A"), events&^usualEvents
	}
	for i := range eventLetters {
		if events&(1<<i) != 0 {
			letters = append(letters, eventLetters[i])
		}
	}
	return string(letters)
}
