package txfile

// Origin says where a transaction was first committed, if a branch has relayed it.
type Origin struct {
	// Path names the nodes from the file's sender down to the one that committed it, with a slash between each two.
	// The sender's own name is left out.
	Path string `json:"Path"`
	// Incarnation and Tx place the transaction in the history of that node.
	Incarnation Incarnation `json:"Incarnation,omitempty"`
	Tx          TxNumber    `json:"Tx,omitempty"`
	// Unapplied is set if the sender passes the transaction on as it was written, without having applied it.
	// Its Base is then the last of the reader's cycles that its writer had seen the effects of.
	Unapplied bool `json:"Unapplied,omitempty"`
}

// originWidth is the number of values that stand for an Origin in a row: Path, Incarnation, Tx.
const originWidth = 3

func (o *Origin) appendTo(values []Value) []Value {
	return append(values, o.Path, int64(o.Incarnation), int64(o.Tx))
}

// readOrigin reverses appendTo.
func readOrigin(values []Value, m marks) (*Origin, error) {
	path, pathOK := values[0].(string)
	incarnation, incarnationOK := values[1].(int64)
	tx, txOK := values[2].(int64)
	if !pathOK || !incarnationOK || !txOK {
		return nil, errMalformed
	}
	return &Origin{path, Incarnation(incarnation), TxNumber(tx), m&markUnapplied != 0}, nil
}

// Size returns the bytes of the transaction's texts: its label, and the path of any origin.
func (tx *Tx) Size() int {
	if tx.Origin == nil {
		return len(tx.Label)
	}
	return len(tx.Label) + len(tx.Origin.Path)
}

// originMarks returns the marks of a Begin. tx may be nil.
func (tx *Tx) originMarks() marks {
	if tx == nil || tx.Origin == nil {
		return 0
	}
	return markRelayed | markIf(tx.Origin.Unapplied, markUnapplied)
}
