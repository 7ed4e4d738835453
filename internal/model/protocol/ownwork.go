package protocol

import "github.com/satchel/satchel/txfile"

// OwnWork says that a file leaves out the rows that are as the node's own transactions wrote them. Package ownwork
// makes such a reference, and expands it.
type OwnWork struct {
	// Txs are the transactions, in order. The file is the first to bring their verdicts.
	Txs []TxRange `json:"Txs"`
	// Digest is that of the transactions' inserts and updates.
	Digest uint32 `json:"Sum"`
	// Except marks the rows that the reference does not stand for. Rows count in the order of their first writes.
	Except Bitmap `json:"Except,omitempty"`
	// Amendments counts the changes in the file that only have the columns in which such a row differs.
	Amendments int `json:"Amended,omitempty"`
}

// TxRange is the first and the last of some consecutive transactions.
type TxRange [2]txfile.TxNumber
