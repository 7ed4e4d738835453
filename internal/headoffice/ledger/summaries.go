package ledger

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/model/protocol"
)

func summaryName(branch string) string { return "summary " + branch }

// Summary returns the last summary that a branch has reported. Its times are by this hub's clock.
func (s MemoStore) Summary(branch string) (summary protocol.Summary, err error) {
	memo, err := s.Get(summaryName(branch))
	if err != nil || memo == "" {
		return summary, err
	}
	err = json.Unmarshal([]byte(memo), &summary)
	return summary, err
}

// SaveSummary stores what Summary returns.
func (s MemoStore) SaveSummary(branch string, summary protocol.Summary) error {
	return s.Set(summaryName(branch), encode(summary))
}

// RecordRole records whether the node is a branch.
func (i *Incarnation) RecordRole(isBranch bool) {
	i.IsBranch = isBranch
	if !isBranch {
		i.Asked = nil
	}
}
