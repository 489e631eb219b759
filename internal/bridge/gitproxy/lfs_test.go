package gitproxy

import "testing"

func TestATicketHasTheCredentialOnlyWhereGitLFSWouldSendIt(t *testing.T) {
	p := &proxy{tickets: newTicketCipher()}
	lfs := target{URL: "https://git.test/shop.git/info/lfs", Header: map[string]string{"Authorization": "Basic ours"}}
	for _, c := range []struct {
		action        target
		authenticated bool
		want          string
	}{
		{action: target{URL: "https://git.test:443/object"}, want: "Basic ours"},
		{action: target{URL: "https://git.test/object"}, authenticated: true},
		{action: target{URL: "http://git.test/object"}},
		{action: target{URL: "https://store.git.test/object"}},
		{action: target{URL: "https://git.test/object", Header: map[string]string{"authorization": "Bearer its"}}, want: "Bearer its"},
	} {
		object := lfsObject{Authenticated: c.authenticated, Actions: map[string]target{"download": c.action}}
		p.replaceActions(&object, lfs, "http://keys/transfer")
		sealed := object.Actions["download"].Header[ticketHeader]
		held, ok := p.tickets.read(sealed)
		if !ok || held.To.URL != c.action.URL || held.To.authorization() != c.want {
			t.Errorf("%+v became %+v", c, held)
		}
		if _, ok := newTicketCipher().read(sealed); ok {
			t.Error("another process could read the ticket")
		}
	}
}
