package engine

// ReplyMode is the state of CLIENT REPLY.
type ReplyMode uint8

// The modes. CLIENT REPLY SKIP silences its own reply and the next.
const (
	RepliesOn ReplyMode = iota
	RepliesOff
	skipThisReply
	SkipNextReply
)

// dropSilencedReply takes back the request's reply so far, if it is not wanted.
func (s *Session) dropSilencedReply() {
	if s.replies != RepliesOn {
		s.Out.Truncate(s.replyStart)
	}
}

// silenceReply ends a request whose reply is not wanted.
func (s *Session) silenceReply() {
	s.dropSilencedReply()
	switch s.replies {
	case SkipNextReply:
		s.replies = skipThisReply
	case skipThisReply:
		s.replies = RepliesOn
	}
}

// SetReplyMode implements CLIENT REPLY.
func (s *Session) SetReplyMode(mode ReplyMode) {
	if mode == RepliesOn {
		s.dropSilencedReply()
	}
	if mode != SkipNextReply || s.replies != RepliesOff {
		s.replies = mode
	}
}
