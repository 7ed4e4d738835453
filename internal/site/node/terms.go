package node

import "github.com/satchel/satchel/internal/model/schema"

// termsDocument names the hub's terms among the node's store.Documents. Only the hub half of a branch reads them.
const termsDocument = "terms"

// keepTerms stores the hub's terms, unless they are nil.
func (n *Node) keepTerms(terms *schema.Terms) error {
	if terms == nil {
		return nil
	}
	return n.writeDocument(termsDocument, terms)
}
