package ledger

import (
	"crypto/hmac"
	"fmt"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file keeps requests to nodes apart across epochs, and brings back the requests that a restore took.

// skipIDs passes over the ids of requests that lost epochs may have given.
func (s RequestStore) skipIDs(offset epochOffset) error {
	return s.db.SkipRequestIDs(func(last int64) int64 { return offset.startOfIDs(last, 0) })
}

// maxReceiptArgs bounds the arguments that a node sends back with a result.
const maxReceiptArgs = 64 << 10

// Receipt returns the receipt for a request that goes out as a call in a cycle, or nil if the request is too
// large.
func (s *State) Receipt(r Request, call int64, cycle txfile.Cycle) *protocol.Receipt {
	if len(r.Args) > maxReceiptArgs {
		return nil
	}
	receipt := &protocol.Receipt{Row: r.ID, Epoch: s.Epoch(), Cycle: cycle}
	receipt.Seal = s.sealReceipt(r.Node, protocol.Call{ID: call, Name: r.Name, Args: r.Args, Receipt: receipt})
	return receipt
}

func (s *State) sealReceipt(node string, c protocol.Call) []byte {
	r := c.Receipt
	const purpose = "satchel call %q %d %q %q %d %x %d"
	seal := s.derive(fmt.Sprintf(purpose, node, c.ID, c.Name, c.Args, r.Row, r.Epoch[:], r.Cycle))
	return seal[:16]
}

// Recall puts back the row of a call that a node has answered, if that call went out in a
// past which the hub has lost. The row is pending until its result is saved.
func (s RequestStore) Recall(state *State, node string, c *protocol.Call) error {
	if c == nil || c.Receipt == nil || c.Receipt.Epoch == state.Epoch() {
		return nil
	}
	parting := state.PartingFrom(c.Receipt.Epoch)
	lost := parting.Shared == 0 || c.Receipt.Cycle > parting.Copy.Cycle
	if !lost || !hmac.Equal(c.Receipt.Seal, state.sealReceipt(node, *c)) {
		return nil
	}
	r := Request{ID: c.Receipt.Row, Node: node, Name: c.Name, Args: c.Args, State: protocol.Pending}
	return s.putBack(r, c.ID)
}

// Salvage copies the requests that an old hub has queued since a parting. A request that has no answer goes out
// again under its call, which a node runs only once.
func (s RequestStore) Salvage(old Ledger, since Parting) error {
	const sql = `SELECT id, node, name, coalesce(args, ''), state, coalesce(result, ''), abs(call) FROM satchel_requests
		WHERE id > ? AND call IS NOT NULL ORDER BY id`
	shared := since.Copy.Request
	if since.Unconfirmed {
		shared = 0 // the copy had been in use when that was noted
	}
	return old.Tx.Query(sql, func(row []any) error {
		r := requestOf(row)
		call := row[6].(int64)
		if r.State == protocol.Pending {
			call = -call
		}
		return s.putBack(r, call)
	}, shared)
}

// putBack adds a request, unless the hub has a request with that call. The request gets a new id if its own is taken.
func (s RequestStore) putBack(r Request, call int64) error {
	state, err := s.CallState(r.Node, call)
	if err != nil {
		return err
	}
	if state != "" {
		return nil
	}
	const columns = "node, name, args, state, result, call"
	const values = "?, ?, nullif(?, ''), ?, nullif(?, ''), ?"
	args := []any{r.Node, r.Name, r.Args, r.State, r.Result, call}
	const withID = "INSERT INTO satchel_requests (" + columns + ", id) VALUES (" + values + ", ?)"
	inserted, err := s.db.Exec(withID+" ON CONFLICT DO NOTHING", append(args, r.ID)...)
	if err != nil {
		return err
	}
	if inserted > 0 {
		return nil
	}
	return s.db.ExecQueued("INSERT INTO satchel_requests ("+columns+") VALUES ("+values+")", args...)
}
