package host

import "context"

type connectionKey struct{}

// OverConnection returns a context whose commands use the machine's connection of that number. 0 is the usual one.
// Any other is made on first use, through the bastion's connection of the same number, and lasts until Close.
//
// TCP slows down at every lost packet, so on a lossy link several connections carry as many times more than one.
func OverConnection(ctx context.Context, number int) context.Context {
	return context.WithValue(ctx, connectionKey{}, number)
}

// ConnectionOf returns the number that OverConnection gave the context, or 0.
func ConnectionOf(ctx context.Context) int {
	number, _ := ctx.Value(connectionKey{}).(int)
	return number
}

// chosen returns the connection that OverConnection asks for, which is usually s itself.
func (s *SSH) chosen(ctx context.Context) *SSH {
	number := ConnectionOf(ctx)
	if number == 0 {
		return s
	}
	s.extraMu.Lock()
	defer s.extraMu.Unlock()
	if s.extra[number] == nil {
		s.extra[number] = NewSSH(s.link.locate, s.log.With("connection", number))
	}
	return s.extra[number]
}

func (s *SSH) closeExtra() {
	s.extraMu.Lock()
	defer s.extraMu.Unlock()
	for _, extra := range s.extra {
		extra.link.close()
	}
}
