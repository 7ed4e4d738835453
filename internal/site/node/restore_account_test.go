package node

import (
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

func TestJoinRuns(t *testing.T) {
	type runs = []protocol.PastReject
	run := func(first, last txfile.TxNumber, state string) protocol.PastReject {
		return protocol.PastReject{First: first, Last: last, State: state}
	}
	one := func(tx txfile.TxNumber, state string) protocol.PastReject { return run(tx, tx, state) }
	tests := []struct {
		name      string
		txs, want runs
	}{
		{"none", nil, nil},
		{"a run", runs{one(1, "open"), one(2, "open"), one(3, "open")}, runs{run(1, 3, "open")}},
		{"a gap", runs{one(1, "open"), one(3, "open")}, runs{one(1, "open"), one(3, "open")}},
		{"two states", runs{one(1, "open"), one(2, "held")}, runs{one(1, "open"), one(2, "held")}},
		{"split ones stay apart", runs{one(1, "split"), one(2, "split")}, runs{one(1, "split"), one(2, "split")}},
		{"too many", runs{one(1, "open"), one(3, "open"), one(5, "held")}, runs{run(1, 3, ""), one(5, "held")}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := joinRuns(test.txs, 2); !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}
