package ledger

import (
	"testing"
	"time"
)

func TestAPauseForAnApplicantEndsWithItUnlessAnOperatorPaused(t *testing.T) {
	const inherited, unknown = 7, 8
	apply := func(n *Node) { n.AddApplicant(unknown, time.Time{}) }
	drop := func(n *Node) { n.DropApplicant(unknown) }
	rekey := func(n *Node) { n.Activate(9) }
	for _, c := range []struct {
		name  string
		steps []func(*Node)
		want  string
	}{
		{"an unknown key calls", []func(*Node){apply}, Paused},
		{"it calls when the node's key is newer than the restore", []func(*Node){rekey, apply}, Active},
		{"it is dropped", []func(*Node){apply, drop}, Active},
		{"it is refused", []func(*Node){apply, (*Node).RefuseApplicants}, Active},
		{"it is dropped after an operator's pause", []func(*Node){apply, (*Node).Pause, drop}, Paused},
		{"it is dropped after a revocation", []func(*Node){apply, (*Node).MarkRevoked, drop}, Revoked},
		{"it calls again after the node is resumed", []func(*Node){apply, (*Node).Resume, apply}, Active},
	} {
		n := &Node{State: Active, KeyID: inherited, InheritedKey: inherited}
		for _, step := range c.steps {
			step(n)
		}
		if n.State != c.want {
			t.Errorf("%s: the node is %s, want %s", c.name, n.State, c.want)
		}
	}
}
